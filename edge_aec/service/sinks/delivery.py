"""Sinks whose recipient is elsewhere, and must prove that it has each line.

A new kind derives from `RequestSink` and implements `request`. It then has alarms first, retries,
a time limit, the outbox and its faults.
"""

import math
import queue
import threading
import time

from edge_aec.errors import EdgeAecError
from edge_aec.events import Event
from edge_aec.service.faults import crashed
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_queue import ALARM, LIMIT
from edge_aec.utils.retry import RetryPolicy

RETRY = RetryPolicy(first_pause=1, longest_pause=15)
OFFER_AGAIN = RetryPolicy(first_pause=1, longest_pause=60)
TIMEOUT = RetryPolicy(first_pause=10, longest_pause=60)  # only an alarm gets more than the first
_MOST_REQUESTS = 16  # that have been given up, and still hang


class UnreachableError(EdgeAecError):
    """The recipient takes nothing now, so every line waits."""


class RefusedError(EdgeAecError):
    """The recipient does not take this line. An alarm is offered again, and others are skipped."""


class DeliverySink(Sink):
    """Keeps each alarm until `send` has returned for it, over restarts too.

    `recipient` names it in the outbox, so it must hold no secret and stay the same between runs.
    """

    def __init__(self, name: str, recipient: str) -> None:
        super().__init__(name)
        self.recipient = recipient
        self.outbox = Outbox()
        self.held: list[Event] = []  # refused alarms, which must not block later ones
        self._sending: list[Event] = []
        self._skipped = 0
        self._offer_at = 0.0
        self._offer_pauses = OFFER_AGAIN.pauses()

    @property
    def undelivered(self) -> int:
        return len(self.queue) + len(self._sending) + len(self.held) + self._skipped

    def restore(self, outbox: Outbox, orphans: list[Event]) -> None:
        """Start with what the last run left: its undelivered alarms, and ends of other events."""
        self.outbox = outbox
        self.queue.add([*outbox.owed_to(self.recipient), *orphans])

    def send(self, event: Event) -> None:
        """Return once the recipient has a line, or raise `UnreachableError` or `RefusedError`."""
        raise NotImplementedError

    def is_outdated(self, event: Event) -> bool:
        """Tell whether a line that has waited need not be sent any more."""
        return False

    def on_delivered(self, event: Event) -> None:
        self.outbox.settle(self.recipient, event)

    def on_refused(self, fault: str) -> None:
        self.fault_log.fail(fault)

    def offer_again(self) -> None:
        """Put the refused alarms back in the queue."""
        while self.held:
            self.queue.put_back(self.held.pop())

    def seconds_to_offer(self) -> float:
        return max(0, self._offer_at - time.monotonic()) if self.held else math.inf

    def drain(self) -> None:
        """Send what waits now. On `UnreachableError`, the line is back in the queue."""
        if not self.seconds_to_offer():
            self.offer_again()
        for _ in range(len(self.queue)):
            if (event := self.queue.take()) and not self.is_outdated(event):
                self._sending = [event]
                try:
                    self._attempt(event)
                finally:
                    self._sending = []
        if not self.held:
            self._offer_pauses = OFFER_AGAIN.pauses()

    def _attempt(self, event: Event) -> None:
        if event.kind == "end" and any(identity(x) == identity(event) for x in self.held):
            self._hold(event)  # it must not arrive before its start
            return
        try:
            self.send(self.clock.dated(event))
        except UnreachableError:
            self.queue.put_back(event)
            raise
        except Exception as error:
            self._hold(event)
            if isinstance(error, RefusedError):
                self.on_refused(str(error))
            else:
                self.fault_log.fail(crashed(self.name, error))
        else:
            self.on_delivered(event)

    def _hold(self, event: Event) -> None:
        if not event.is_a(ALARM):
            self._skipped += 1
            return
        if not self.held:
            self._offer_at = time.monotonic() + next(self._offer_pauses)
        self.held.append(event)
        if len(self.held) > LIMIT:
            del self.held[0]
            self._skipped += 1


class RequestSink(DeliverySink):
    """Delivers each line by one blocking call, which is given up if it takes too long."""

    def __init__(self, name: str, recipient: str) -> None:
        super().__init__(name, recipient)
        self._timeouts = TIMEOUT.pauses()
        self._room = threading.Semaphore(_MOST_REQUESTS)
        self._new_alarm = threading.Event()

    def request(self, event: Event, timeout: float) -> None:
        """Do what `send` promises, on a thread of its own."""
        raise NotImplementedError

    def accept(self, events: list[Event]) -> None:
        super().accept(events)
        if any(event.is_a(ALARM) for event in events):
            self._new_alarm.set()

    def close(self) -> None:
        super().close()
        self._new_alarm.set()

    def run(self) -> None:
        pauses = RETRY.pauses()
        while not self.closing.is_set() or self.queue:
            self.queue.wait(self.seconds_to_offer() if self.held else None)
            self._new_alarm.clear()
            is_last_try = self.closing.is_set()
            try:
                self.drain()
                pauses = RETRY.pauses()
            except UnreachableError as error:
                self.fault_log.fail(str(error))
                if is_last_try:
                    return
                self._new_alarm.wait(next(pauses))

    def send(self, event: Event) -> None:
        timeout = next(self._timeouts) if event.is_a(ALARM) else TIMEOUT.first_pause
        outcome = queue.SimpleQueue[Exception | None]()

        def call() -> None:
            try:
                self.request(event, timeout)
                outcome.put(None)
            except Exception as error:
                outcome.put(error)
            finally:
                self._room.release()

        if self._room.acquire(blocking=False):
            threading.Thread(target=call, daemon=True).start()
        try:
            error = outcome.get(timeout=timeout)
        except queue.Empty:
            raise UnreachableError(f"{self.name}: timed out; it is tried again") from None
        if error:
            raise error
        self._timeouts = TIMEOUT.pauses()
        if not self.held:
            self.fault_log.recover(f"{self.name}: it answers again")


def identity(event: Event) -> tuple[str, int, str, float]:
    """Return what a start shares with its end. Ids alone repeat from one run to the next."""
    return event.source, event.id, event.label, event.onset
