"""Runs every source and every sink, each on its own thread, until it is stopped."""

import logging
import threading
import time
from collections.abc import Sequence

from edge_aec.events import Event
from edge_aec.service import systemd
from edge_aec.service.sinks.base import Sink, StdoutSink
from edge_aec.service.source_worker import SourceWorker

_TICK_SECONDS = 2
HUNG_SECONDS = 30
_EARS_SECONDS, _SINKS_SECONDS = 2, 5  # allowed for stopping; a signal's grace is longer than both
log = logging.getLogger(__name__)


class Daemon:
    """With `must_open`, a source that fails before it is ever heard is not tried again."""

    def __init__(
        self, ears: Sequence[SourceWorker], sinks: Sequence[Sink], must_open: bool = False
    ) -> None:
        self.ears, self.sinks, self._must_open = ears, sinks, must_open
        self._crashed, self._overflowing = False, set[str]()
        for ear in ears:
            ear.publish = self.publish

    def publish(self, events: list[Event]) -> None:
        for sink in self.sinks:
            sink.backlog.add(events)
            sink.backlog.wake()

    def run(self, stop: threading.Event, duration: float | None = None) -> int:
        """The exit code. It ends when `stop` is set, or when no source has more to give."""

        def listen(ear: SourceWorker) -> None:
            try:
                ear.run(stop, duration, self._must_open)
            except BaseException:
                self._crashed = True
                raise

        threads = [threading.Thread(target=listen, args=[x], daemon=True) for x in self.ears]
        for thread in (*(sink.thread for sink in self.sinks), *threads):
            thread.start()
        systemd.notify("READY=1")
        while not stop.is_set() and (alive := [x for x in threads if x.is_alive()]):
            alive[0].join(_TICK_SECONDS)
            if not self._is_sound():
                break
            listening = (x for x, y in zip(self.ears, threads, strict=True) if y.is_alive())
            if all(time.monotonic() - ear.beat < HUNG_SECONDS for ear in listening):
                systemd.notify("WATCHDOG=1")
        systemd.notify("STOPPING=1")
        asked = stop.is_set()
        stop.set()
        _join(threads, _EARS_SECONDS)
        for sink in self.sinks:
            sink.close()
        _join([sink.thread for sink in self.sinks], _SINKS_SECONDS)
        late = [sink for sink in self.sinks if sink.backlog]
        for sink in late:
            log.error(
                "%s: %d lines were not delivered before the end", sink.name, len(sink.backlog)
            )
        return int(
            self._crashed or (bool(late) and not asked) or any(ear.failed for ear in self.ears)
        )

    def _is_sound(self) -> bool:
        """A thread that has died of a bug ends the process, so that systemd starts it afresh."""
        for sink in self.sinks:
            self._crashed |= not sink.thread.is_alive()
            if sink.backlog.dropped and sink.name not in self._overflowing:
                self._overflowing.add(sink.name)
                log.warning("%s: it is too far behind, so its oldest events are dropped", sink.name)
        unread = all(isinstance(sink, StdoutSink) and sink.failure for sink in self.sinks)
        return not (self._crashed or unread)


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
