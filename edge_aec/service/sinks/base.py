"""What every receiver of events shares: a queue and a thread, so that none holds up a source."""

import logging
import threading
from collections.abc import Callable

from edge_aec.events import Event
from edge_aec.service.sinks.event_queue import EventQueue

log = logging.getLogger(__name__)


class FaultLog:
    """Logs a fault when it begins, changes or ends, not each time that it is met."""

    def __init__(self) -> None:
        self.fault: str | None = None

    def fail(self, fault: str) -> None:
        if fault != self.fault:
            log.error("%s", fault)
        self.fault = fault

    def recover(self, message: str) -> None:
        if self.fault:
            log.info("%s", message)
        self.fault = None


class Sink:
    def __init__(self, name: str) -> None:
        self.name = name
        self.queue = EventQueue()
        self.closing = threading.Event()
        self.fault_log = FaultLog()
        self.thread = threading.Thread(target=self.run, name=f"edge-aec {name}", daemon=True)

    def run(self) -> None:
        while not self.closing.is_set() or self.queue:
            self.queue.wait(None)
            if events := self.queue.take_all():
                self.deliver(events)

    def deliver(self, events: list[Event]) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Ask it to deliver what it holds, and then to end its thread."""
        self.closing.set()
        self.queue.wake()


class StdoutSink(Sink):
    def __init__(self, write: Callable[[list[Event]], None]) -> None:
        super().__init__("stdout")
        self._write = write
        self.failure: OSError | None = None

    def deliver(self, events: list[Event]) -> None:
        try:
            self._write(events)
        except OSError as error:
            self.failure = error
