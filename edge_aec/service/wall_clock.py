"""The time of day, on a machine whose clock may be wrong and may jump.

A Pi has no battery, so it starts in the past until NTP answers. The daemon therefore holds its
events in *steady* time, which is the clock as it was at the start and never jumps with it, and
adds the `correction` learnt since whenever it stores or sends one. Times are in milliseconds.
"""

import logging
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from edge_aec.events import Event

SETTLE_MS = 600_000  # how long an unlikely time must hold before it is believed
_SMALLEST_JUMP_MS = 2000
_DAY = 86_400_000
_MONTH = 30 * _DAY
# No time before 2020 is right, and none before this file was installed.
_EARLIEST = 1000 * max(1_577_836_800, os.path.getmtime(__file__))
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # it runs on during sleep
log = logging.getLogger(__name__)


def _uptime() -> int:
    return round(1000 * time.clock_gettime(_UPTIME))


class WallClock:
    def __init__(self) -> None:
        self.correction = 0
        self._started = _uptime()
        # Two differences from the uptime: that of steady time, and that of the system's clock.
        self._steady_offset = round(1000 * time.time()) - self._started
        self._system_offset = self._steady_offset
        self._jumped_at = self._started
        self._is_final = False
        self._dated: set[Event] = set()
        self._lock = threading.Lock()

    def steady(self) -> int:
        return _uptime() + self._steady_offset

    def now(self) -> int:
        return self.steady() + self.correction

    @property
    def may_correct(self) -> bool:
        """Whether the dates of this run's events can still change."""
        return not self._is_final and _uptime() - self._started < _MONTH

    def steadied(self, events: list[Event]) -> list[Event]:
        """Put events that the system's clock has just dated into steady time."""
        self.check()
        return [_shifted(event, self._steady_offset - self._system_offset) for event in events]

    def dated(self, event: Event) -> Event:
        """Give an event in steady time its time of day."""
        return event if event in self._dated else _shifted(event, self.correction)

    def leave_alone(self, events: Iterable[Event]) -> None:
        """Note events that an earlier run dated, to which this run's correction does not apply."""
        self._dated.update(events)

    def check(self) -> None:
        """Look for a jump of the system's clock."""
        with self._lock:
            uptime = _uptime()
            offset = round(1000 * time.time()) - uptime
            if _uptime() - uptime > _SMALLEST_JUMP_MS / 10:
                return  # this thread was paused between the two readings
            believed = self._steady_offset + self.correction
            if abs(offset - believed) <= _SMALLEST_JUMP_MS:
                self._system_offset = believed
                return
            if abs(offset - self._system_offset) > _SMALLEST_JUMP_MS:
                self._system_offset = offset
                self._jumped_at = uptime
                log.warning("the system's clock has jumped by %+.0f s", (offset - believed) / 1000)
            self._follow(self._system_offset - believed, uptime)

    def _follow(self, jump: int, uptime: int) -> None:
        """Believe a jump, unless it is unlikely and may yet be taken back."""
        was_plausible = self.now() >= _EARLIEST
        is_long_run = uptime - self._started > _DAY
        is_impossible = was_plausible and self.now() + jump < _EARLIEST
        is_unlikely = is_impossible or (was_plausible and (is_long_run or jump > _MONTH))
        if is_unlikely and uptime - self._jumped_at < SETTLE_MS:
            return
        # A short jump in a long run is drift or a paused virtual machine: the past was right.
        if is_impossible or (is_long_run and abs(jump) < _DAY):
            self._is_final = True
        if self.may_correct:
            self.correction += jump
        else:
            self._steady_offset += jump


def milliseconds(iso: str) -> int:
    return round(1000 * datetime.fromisoformat(iso).timestamp())


def _shifted(event: Event, shift: int) -> Event:
    if not (shift and event.time):
        return event
    moment = datetime.fromisoformat(event.time) + timedelta(milliseconds=shift)
    return replace(event, time=moment.astimezone().isoformat("T", "milliseconds"))
