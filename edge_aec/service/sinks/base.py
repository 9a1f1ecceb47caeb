"""What every receiver of events shares: a queue and a thread, so that none holds up a source."""

import threading
from collections.abc import Callable

from edge_aec.events import Event
from edge_aec.service.faults import FaultLog, crashed
from edge_aec.service.sinks.event_queue import EventQueue
from edge_aec.service.wall_clock import WallClock
from edge_aec.utils.retry import RetryPolicy

RESTART = RetryPolicy(first_pause=1, longest_pause=30)
_LATE_SECONDS = 60


class Sink:
    """A receiver of events. If `run` crashes, that is a fault, and it is run again.

    The queue holds events in steady time, which `clock.dated` turns into the time of day.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.queue = EventQueue()
        self.closing = threading.Event()
        self.clock = WallClock()  # the daemon puts its own here
        self.fault_log = FaultLog()
        self.backlog_log = FaultLog()
        self.thread = threading.Thread(target=self._supervise, name=f"edge-aec {name}", daemon=True)

    @property
    def undelivered(self) -> int:
        """How many lines have not reached their recipient."""
        return len(self.queue)

    @property
    def fault(self) -> str | None:
        return self.fault_log.fault or self.backlog_log.fault

    def accept(self, events: list[Event]) -> None:
        """Take events on a source's thread, without blocking."""
        self.queue.add(events)
        self.queue.wake()

    def tick(self) -> None:
        """Do what depends on time alone. The daemon calls this every few seconds."""

    def redate(self) -> None:
        """Note that the clock's correction has changed."""
        self.queue.wake()

    def run(self) -> None:
        while not self.closing.is_set() or self.queue:
            self.queue.wait(None)
            if events := self.queue.take_all():
                self.deliver(list(map(self.clock.dated, events)))
                self.fault_log.recover(f"{self.name}: it works again")

    def deliver(self, events: list[Event]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Ask it to deliver what it holds, and then to end its thread."""
        self.closing.set()
        self.queue.wake()

    def check_backlog(self) -> None:
        """Make it a fault if it hangs or falls behind, whatever it says of itself."""
        if self.queue.is_overflowing:
            self.backlog_log.fail(f"{self.name}: it is so far behind that events are dropped")
        elif self.queue.waited_seconds() > _LATE_SECONDS and not self.fault_log.fault:
            self.backlog_log.fail(f"{self.name}: events have waited over a minute; check it")
        elif not self.queue:
            self.backlog_log.recover(f"{self.name}: it has caught up")

    def _supervise(self) -> None:
        for pause in RESTART.pauses():
            is_last_try = self.closing.is_set()
            try:
                self.run()
                return
            except Exception as error:
                self.fault_log.fail(crashed(self.name, error))
            if is_last_try:
                return
            self.closing.wait(pause)


class StdoutSink(Sink):
    def __init__(self, write: Callable[[list[Event]], None]) -> None:
        super().__init__("stdout")
        self._write = write
        self.failure: OSError | None = None
        self.before_writing: Callable[[], None] = lambda: None

    def deliver(self, events: list[Event]) -> None:
        self.before_writing()
        try:
            self._write(events)
        except OSError as error:
            self.failure = error
