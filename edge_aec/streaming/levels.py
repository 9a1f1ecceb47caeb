"""Gives each event its level: the RMS of its loudest frame, in dBFS."""

import math
from array import array
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from edge_aec.events import Event
from edge_aec.features import Floats, Geometry

_SILENCE = 1e-12  # the power of -120 dBFS
_MEMORY_SECONDS = 300  # the furthest that a start looks back towards its onset
_WAITING_FRAMES = 64
_MOST_DC = 1000  # times the rest of the power; beyond it, subtracting the two is too inexact


@dataclass(slots=True)
class _Loudest:
    """What an open event needs of the frames that have been forgotten."""

    since: int  # the end of its first frame
    power: float = _SILENCE


class LevelMeter:
    """Measures whole frames, so that the cutting of the input cannot change a level.

    Samples wait in a buffer until it is full or an event needs them. A live step then costs
    one copy, where measuring it would cost several calls of NumPy.
    """

    def __init__(self, geometry: Geometry) -> None:
        self._rate = geometry.sample_rate
        self._frame = geometry.frame
        self._memory = _MEMORY_SECONDS * self._rate
        self._waiting = np.empty(_WAITING_FRAMES * self._frame, np.float32)
        self._averaging = np.full((self._frame, 1), 1 / self._frame, np.float32)
        self._filled = 0
        self._now = 0  # the sample at which the waiting ones end
        self._ends = array("q")  # of the measured frames, in samples
        self._powers = array("f")
        self._open: dict[int, _Loudest] = {}

    def record(self, samples: Floats, end: int) -> None:
        """Take whole frames of audio, which end at this sample of the detector's clock."""
        start = end - len(samples)
        if start != self._now or self._filled + len(samples) > len(self._waiting):
            self._measure_waiting()
            self._forget(start - self._memory)
        self._now = end
        if len(samples) > len(self._waiting):
            self._measure(samples)
        else:
            self._waiting[self._filled : self._filled + len(samples)] = samples
            self._filled += len(samples)

    def with_levels(self, events: list[Event]) -> list[Event]:
        """Give levels to events that the audio so far has decided."""
        if not events:
            return events
        self._measure_waiting()
        return [replace(event, level=self._level(event)) for event in events]

    def _level(self, event: Event) -> float:
        if event.offset is None:
            until = round(event.emitted_at * self._rate)
            # The frame that ends at the onset counts, since a knock can be placed a frame late.
            since = max(round(event.onset * self._rate), until - self._memory)
            loudest = self._open[event.id] = _Loudest(since)
        else:
            until = round(event.offset * self._rate)
            loudest = self._open.pop(event.id)
        return round(10 * math.log10(self._power(loudest, until)), 1)

    def _power(self, loudest: _Loudest, until: int) -> float:
        first = bisect_left(self._ends, loudest.since)
        last = bisect_left(self._ends, until + self._frame)
        return max(loudest.power, max(self._powers[first:last], default=0))

    def _measure_waiting(self) -> None:
        if self._filled:
            self._measure(self._waiting[: self._filled])
            self._filled = 0

    def _measure(self, samples: Floats) -> None:
        """Note each frame's power, without its DC. A dot product rounds alike in every row."""
        frames = samples.reshape(-1, 1, self._frame)
        direct = np.square(frames @ self._averaging).ravel()
        powers = (frames @ frames.transpose(0, 2, 1)).ravel() * self._averaging[0] - direct
        if len(drowned := (direct > _MOST_DC * powers).nonzero()[0]):
            powers[drowned] = frames[drowned, 0].var(axis=1)
        self._powers.frombytes(powers.tobytes())
        self._ends.extend(range(self._now - len(samples) + self._frame, self._now + 1, self._frame))

    def _forget(self, before: int) -> None:
        """Drop the frames that end before a sample, once there are many."""
        if self._ends and self._ends[0] < before - self._memory:
            for loudest in self._open.values():
                loudest.power = self._power(loudest, before)
            count = bisect_left(self._ends, before)
            del self._ends[:count], self._powers[:count]
