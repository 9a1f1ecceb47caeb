"""The bounded queue of events in front of a sink."""

import threading
from collections import OrderedDict
from collections.abc import Iterable

from edge_aec.events import Event

LIMIT = 2000
ALARM = "alarm"


class EventQueue:
    """Adding never waits. When full it forgets its oldest whole event, and alarms last.

    An end whose start has been taken is never dropped; there are at most as many as open events.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._lines = OrderedDict[int, Event]()
        self._starts: dict[tuple[str, int], int] = {}  # the places of those that have no end yet
        # The place of each end, by that of its start: of other sounds, then of alarms.
        self._whole = OrderedDict[int, int](), OrderedDict[int, int]()
        self._count, self._woken = 0, False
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
                    self._whole[event.is_a(ALARM)][start] = self._count
            while len(self._lines) > LIMIT and any(self._whole):
                for place in (self._whole[0] or self._whole[1]).popitem(last=False):
                    del self._lines[place]
                self.dropped += 1
            self._changed.notify()

    def take(self) -> Event | None:
        with self._changed:
            if not self._lines:
                return None
            place, event = self._lines.popitem(last=False)
            self._starts.pop((event.source, event.id), None)
            self._whole[event.is_a(ALARM)].pop(place, None)
            return event

    def take_all(self) -> list[Event]:
        with self._changed:
            return list(iter(self.take, None))

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify()

    def wait(self, seconds: float | None, for_events: bool = True) -> None:
        """Until it holds an event or is woken."""
        with self._changed:
            self._changed.wait_for(lambda: self._woken or (for_events and self._lines), seconds)
            self._woken = False
