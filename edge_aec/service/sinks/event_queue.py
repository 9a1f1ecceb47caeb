"""The bounded queue of events in front of a sink."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from edge_aec.events import Event

LIMIT = 2000
ALARM = "alarm"


class EventQueue:
    """A queue that never blocks. When full it drops its oldest whole event, and alarms last.

    An end whose start has been taken is never dropped; there are at most as many as open events.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._lines = OrderedDict[int, Event]()
        self._starts: dict[tuple[str, int], int] = {}  # the places of those that have no end yet
        # For each whole event in the queue: the place of its end, by that of its start.
        self._whole_alarms = OrderedDict[int, int]()
        self._whole_others = OrderedDict[int, int]()
        self._count = 0
        self._woken = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._lines)

    def add(self, events: Iterable[Event]) -> None:
        with self._changed:
            for event in events:
                self._count += 1
                self._lines[self._count] = event
                if event.kind == "start":
                    self._starts[event.source, event.id] = self._count
                elif start := self._starts.pop((event.source, event.id), None):
                    self._whole_like(event)[start] = self._count
            while len(self._lines) > LIMIT and (self._whole_others or self._whole_alarms):
                for place in (self._whole_others or self._whole_alarms).popitem(last=False):
                    del self._lines[place]
                self.dropped += 1
            self._changed.notify()

    def _whole_like(self, event: Event) -> OrderedDict[int, int]:
        return self._whole_alarms if event.is_a(ALARM) else self._whole_others

    def take(self) -> Event | None:
        with self._changed:
            if not self._lines:
                return None
            place, event = self._lines.popitem(last=False)
            self._starts.pop((event.source, event.id), None)
            self._whole_like(event).pop(place, None)
            return event

    def take_all(self) -> list[Event]:
        with self._changed:
            return list(iter(self.take, None))

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify()

    def wait(self, seconds: float | None, for_events: bool = True) -> None:
        """Wait until it holds an event or is woken."""
        with self._changed:
            self._changed.wait_for(lambda: self._woken or (for_events and self._lines), seconds)
            self._woken = False
