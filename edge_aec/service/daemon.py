"""Runs every source and every sink, each on its own thread, until it is stopped."""

import logging
import threading
import time
from collections.abc import Sequence

from edge_aec.events import Event
from edge_aec.service import systemd
from edge_aec.service.faults import Faults
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks.base import Sink, StdoutSink
from edge_aec.service.source_status import HUNG_SECONDS, SourceState
from edge_aec.service.source_worker import SourceWorker
from edge_aec.service.wall_clock import WallClock

_TICK_SECONDS = 2
# The time allowed for stopping. A signal's grace is longer than all together.
_WORKERS_SECONDS = 2
_SINKS_SECONDS = 5
_OUTBOX_SECONDS = 2
log = logging.getLogger(__name__)


class Daemon:
    """Runs the source workers and the sinks.

    With `must_open`, a source that fails before it is ever heard is not tried again.
    """

    def __init__(
        self,
        workers: Sequence[SourceWorker],
        sinks: Sequence[Sink],
        outbox: Outbox,
        clock: WallClock,
        faults: Faults,
        must_open: bool = False,
    ) -> None:
        self.workers = workers
        self.sinks = sinks
        self.faults = faults
        self._outbox = outbox
        self._clock = clock
        self._must_open = must_open
        self._crashed = False
        self._stdout_log = faults.add("stdout")
        for sink in (outbox, *sinks):
            sink.clock = clock
            faults.add(sink.name, sink.fault_log)
            faults.add(sink.name, sink.backlog_log)
            if isinstance(sink, StdoutSink):  # an alarm that is printed can no longer be lost
                sink.before_writing = outbox.wait_until_saved
        outbox.live_sources = {worker.name for worker in workers if worker.live}
        for worker in workers:
            worker.publish = self.publish
            worker.coverage.clock = clock

    def publish(self, events: list[Event]) -> None:
        events = self._clock.steadied(events)
        for sink in (self._outbox, *self.sinks):
            sink.accept(events)

    def run(self, stop: threading.Event, duration: float | None = None) -> int:
        """Run until `stop` is set or no source has more to give, and return the exit code."""

        def listen(worker: SourceWorker) -> None:
            try:
                worker.run(stop, duration, self._must_open)
            except BaseException:
                self._crashed = True
                raise

        threads = [threading.Thread(target=listen, args=[x], daemon=True) for x in self.workers]
        for thread in (self._outbox.thread, *(sink.thread for sink in self.sinks), *threads):
            thread.start()
        systemd.notify("READY=1")
        correction = 0
        while not stop.is_set() and (alive := [x for x in threads if x.is_alive()]):
            alive[0].join(_TICK_SECONDS)
            correction = self._check_clock(correction)
            if not self._may_go_on():
                break
            listening = (x for x, y in zip(self.workers, threads, strict=True) if y.is_alive())
            if all(time.monotonic() - worker.heartbeat < HUNG_SECONDS for worker in listening):
                systemd.notify("WATCHDOG=1")
        systemd.notify("STOPPING=1")
        asked = stop.is_set()
        stop.set()
        _join(threads, _WORKERS_SECONDS)
        self._check_clock(correction)
        for sinks, seconds in (self.sinks, _SINKS_SECONDS), ([self._outbox], _OUTBOX_SECONDS):
            for sink in sinks:
                sink.close()
            _join([sink.thread for sink in sinks], seconds)
        late = [sink for sink in self.sinks if sink.undelivered]
        for sink in late:
            log.error("%s: %d lines were not delivered", sink.name, sink.undelivered)
        source_failed = any(x.status.state is SourceState.FAILED for x in self.workers)
        return 1 if self._crashed or source_failed or (late and not asked) else 0

    def _check_clock(self, known: int) -> int:
        """Tell the sinks if the clock's correction is no longer the known one, and return it."""
        self._clock.check()
        if (correction := self._clock.correction) != known:
            for sink in (self._outbox, *self.sinks):
                sink.redate()
        return correction

    def _may_go_on(self) -> bool:
        """Check the sinks, and tell whether to go on.

        A source's thread that has died of a bug ends the process, so that systemd starts it afresh.
        """
        for sink in self.sinks:
            sink.tick()
            sink.check_backlog()
            if isinstance(sink, StdoutSink) and sink.failure:
                if len(self.sinks) == 1:
                    return False
                self._stdout_log.fail(f"stdout: {sink.failure.strerror}; check where it leads")
        return not self._crashed


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
