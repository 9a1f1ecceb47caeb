"""The bounded queue of events in front of a sink."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

from edge_aec.events import Event

LIMIT = 2000
ALARM = "alarm"
OVERTAKE_SECONDS = 1.0  # a sink that is less far behind than this gets everything in order


class _Line(NamedTuple):
    event: Event
    since: float


class _Lane:
    """The alarms, or the other events. A place is a line's number in the order of arrival."""

    def __init__(self) -> None:
        self.lines = OrderedDict[int, _Line]()
        self.whole = OrderedDict[int, int]()  # the place of each end, by that of its waiting start

    def first(self) -> tuple[int, _Line]:
        return next(iter(self.lines.items()))


class EventQueue:
    """A queue that never blocks, in which alarms overtake other events.

    When full it drops its oldest whole event, and alarms last. An end whose start has been taken
    is never dropped; there are at most as many as open events.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self.is_overflowing = False  # it has dropped an event since it was last empty
        self._alarms = _Lane()
        self._others = _Lane()
        self._starts: dict[tuple[str, int], int] = {}  # the places of those that have no end yet
        self._last_place = 0
        self._first_place = 0
        self._taken_since = 0.0
        self._woken = False
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._alarms.lines) + len(self._others.lines)

    def add(self, events: Iterable[Event]) -> None:
        with self._changed:
            for event in events:
                self._last_place += 1
                lane = self._lane_of(event)
                lane.lines[self._last_place] = _Line(event, time.monotonic())
                if event.kind == "start":
                    self._starts[event.source, event.id] = self._last_place
                elif start := self._starts.pop((event.source, event.id), None):
                    lane.whole[start] = self._last_place
            while len(self) > LIMIT and (self._others.whole or self._alarms.whole):
                lane = self._others if self._others.whole else self._alarms
                for place in lane.whole.popitem(last=False):
                    del lane.lines[place]
                self.dropped += 1
                self.is_overflowing = True
            self._changed.notify()

    def take(self) -> Event | None:
        """Take the oldest line or, if that has had to wait, the oldest alarm."""
        with self._changed:
            is_behind = self.waited_seconds() >= OVERTAKE_SECONDS
            return self._pop(self._alarms) if is_behind and self._alarms.lines else self._oldest()

    def take_all(self) -> list[Event]:
        """Take every line, in the order of arrival."""
        with self._changed:
            return list(iter(self._oldest, None))

    def put_back(self, event: Event) -> None:
        """Return a line that was taken to the front. Alarms can still overtake it."""
        with self._changed:
            self._first_place -= 1
            lines = self._lane_of(event).lines
            lines[self._first_place] = _Line(event, self._taken_since)
            lines.move_to_end(self._first_place, last=False)

    def waited_seconds(self) -> float:
        """Return how long the oldest line has waited."""
        with self._changed:
            waits = (time.monotonic() - lane.first()[1].since for lane in self._busy_lanes())
            return max(waits, default=0)

    def wake(self) -> None:
        with self._changed:
            self._woken = True
            self._changed.notify()

    def wait(self, seconds: float | None) -> None:
        """Wait until it holds an event or is woken."""
        with self._changed:
            self._changed.wait_for(lambda: self._woken or len(self), seconds)
            self._woken = False

    def _lane_of(self, event: Event) -> _Lane:
        return self._alarms if event.is_a(ALARM) else self._others

    def _busy_lanes(self) -> list[_Lane]:
        return [lane for lane in (self._alarms, self._others) if lane.lines]

    def _oldest(self) -> Event | None:
        lanes = self._busy_lanes()
        return self._pop(min(lanes, key=lambda lane: lane.first()[0])) if lanes else None

    def _pop(self, lane: _Lane) -> Event:
        place, (event, self._taken_since) = lane.lines.popitem(last=False)
        if self._starts.get((event.source, event.id)) == place:
            del self._starts[event.source, event.id]
        lane.whole.pop(place, None)
        if not self:
            self.is_overflowing = False
        return event
