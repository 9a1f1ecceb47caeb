"""Runs every source and every sink, each on its own thread, until it is stopped."""

import logging
import threading
import time
from collections.abc import Sequence

from edge_aec.events import Event
from edge_aec.service import systemd
from edge_aec.service.sinks.base import Sink, StdoutSink
from edge_aec.service.source_status import SourceState
from edge_aec.service.source_worker import SourceWorker

_TICK_SECONDS = 2
HUNG_SECONDS = 30
# The time allowed for stopping. A signal's grace is longer than both together.
_WORKERS_SECONDS = 2
_SINKS_SECONDS = 5
log = logging.getLogger(__name__)


class Daemon:
    """Runs the source workers and the sinks.

    With `must_open`, a source that fails before it is ever heard is not tried again.
    """

    def __init__(
        self, workers: Sequence[SourceWorker], sinks: Sequence[Sink], must_open: bool = False
    ) -> None:
        self.workers = workers
        self.sinks = sinks
        self._must_open = must_open
        self._crashed = False
        self._overflowing = set[str]()
        for worker in workers:
            worker.publish = self.publish

    def publish(self, events: list[Event]) -> None:
        for sink in self.sinks:
            sink.queue.add(events)
            sink.queue.wake()

    def run(self, stop: threading.Event, duration: float | None = None) -> int:
        """Run until `stop` is set or no source has more to give, and return the exit code."""

        def listen(worker: SourceWorker) -> None:
            try:
                worker.run(stop, duration, self._must_open)
            except BaseException:
                self._crashed = True
                raise

        threads = [threading.Thread(target=listen, args=[x], daemon=True) for x in self.workers]
        for thread in (*(sink.thread for sink in self.sinks), *threads):
            thread.start()
        systemd.notify("READY=1")
        while not stop.is_set() and (alive := [x for x in threads if x.is_alive()]):
            alive[0].join(_TICK_SECONDS)
            if not self._is_healthy():
                break
            listening = (x for x, y in zip(self.workers, threads, strict=True) if y.is_alive())
            if all(time.monotonic() - worker.heartbeat < HUNG_SECONDS for worker in listening):
                systemd.notify("WATCHDOG=1")
        systemd.notify("STOPPING=1")
        asked = stop.is_set()
        stop.set()
        _join(threads, _WORKERS_SECONDS)
        for sink in self.sinks:
            sink.close()
        _join([sink.thread for sink in self.sinks], _SINKS_SECONDS)
        late = [sink for sink in self.sinks if sink.queue]
        for sink in late:
            log.error("%s: %d lines were not delivered before the end", sink.name, len(sink.queue))
        source_failed = any(x.status.state is SourceState.FAILED for x in self.workers)
        return 1 if self._crashed or source_failed or (late and not asked) else 0

    def _is_healthy(self) -> bool:
        """Check the threads, and tell whether to go on.

        A thread that has died of a bug ends the process, so that systemd starts it afresh.
        """
        for sink in self.sinks:
            if not sink.thread.is_alive():
                self._crashed = True
            if sink.queue.dropped and sink.name not in self._overflowing:
                self._overflowing.add(sink.name)
                log.warning("%s: it is too far behind, so its oldest events are dropped", sink.name)
        unread = all(isinstance(sink, StdoutSink) and sink.failure for sink in self.sinks)
        return not (self._crashed or unread)


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
