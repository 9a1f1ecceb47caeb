"""Recognises the standard alarm patterns from their timing, at any pitch, without the network.

One group of pulses proves nothing, since a microwave beeps three times too. An alarm is two clear
groups a cycle apart, or three that are less clear.
"""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from edge_aec.decoding.chirps import ChirpTracker
from edge_aec.decoding.groups import T3, T4, Group, Timing, find_clipped_t4, find_group
from edge_aec.decoding.spectrogram import Spectrogram
from edge_aec.features import FeatureSpec, Floats

__all__ = ["T3", "T4", "TIMINGS", "AlarmPatternDetector", "PatternMatch", "PatternName", "Timing"]

PatternName = Literal["t3", "t4", "chirp"]
TIMINGS: dict[PatternName, Timing] = {"t3": T3, "t4": T4}

_CLARITY = {T3: (47, 39), T4: (41, 31)}  # that two groups need, and that three need
_CYCLE_TOLERANCE = 0.14
_FOLLOW_SECONDS = 70  # a carbon monoxide alarm slows to one group a minute


class PatternMatch(NamedTuple):
    step: int  # among the steps just pushed
    node: int
    age: float  # seconds from the alarm's first pulse to the end of that step


class _Link(NamedTuple):
    """A group, and its best pairing with one a cycle before."""

    group: Group
    clarity: float  # of the pair
    began: float  # of the pair
    confirmed: bool


class _GroupTracker:
    """Remembers the recent groups of one timing, and links each to those before it."""

    def __init__(self, spectrogram: Spectrogram, timing: Timing) -> None:
        self._spectrogram = spectrogram
        self._timing = timing
        self._links: list[_Link] = []

    def reset(self) -> None:
        self._links.clear()

    def search(self) -> float | None:
        """Return when the alarm began, if a group has just confirmed or continued one."""
        timing = self._timing
        found = [find_group(self._spectrogram, timing)]
        if timing is T4:
            found.append(find_clipped_t4(self._spectrogram))
        times = [self._link(group) for group in found if group]
        return min((time for time in times if time is not None), default=None)

    def _link(self, group: Group) -> float | None:
        of_two, of_three = _CLARITY[self._timing]
        cycle = self._timing.cycle
        self._links = [
            old
            for old in self._links
            if group.began - old.group.began < (_FOLLOW_SECONDS if old.confirmed else 1.2 * cycle)
        ]
        best = (-math.inf, group.began)
        times = []
        for old in self._links:
            cycles = (group.began - old.group.began) / cycle
            in_time = abs(cycles - 1) < _CYCLE_TOLERANCE
            if not (in_time or (old.confirmed and cycles > 0.5)):
                continue
            clarity = _clarity(old.group, group)
            if old.confirmed and clarity >= of_three:
                times.append(group.began)
            elif in_time and (old.clarity + clarity) / 2 >= of_three:
                times.append(old.began)
            elif in_time and clarity >= of_two:
                times.append(old.group.began)
            if in_time:
                best = max(best, (clarity, old.group.began))
        if times and self._has_twin_in_pause(group):
            times.clear()
        self._links.append(_Link(group, *best, bool(times)))
        return min(times, default=None)

    def _has_twin_in_pause(self, group: Group) -> bool:
        """Tell whether the group repeats twice as often as an alarm's would."""
        return any(
            0.3 < (group.began - old.group.began) / self._timing.cycle < 0.7
            and group.repeats(old.group)
            for old in self._links
        )


class AlarmPatternDetector:
    """Finds alarm patterns in features. `nodes` gives the node that each reports as."""

    def __init__(self, spec: FeatureSpec, nodes: Mapping[PatternName, int]) -> None:
        spectrogram = Spectrogram(spec)
        self._spectrogram = spectrogram
        self._trackers: list[tuple[int, _GroupTracker | ChirpTracker]] = [
            (node, _GroupTracker(spectrogram, TIMINGS[name]))
            if name in TIMINGS
            else (node, ChirpTracker(spectrogram))
            for name, node in nodes.items()
        ]

    def reset(self) -> None:
        self._spectrogram.reset()
        for _, tracker in self._trackers:
            tracker.reset()

    def push(self, features: Floats) -> list[PatternMatch]:
        """Take features of shape (steps, frames, bins), and return the alarms found in them."""
        found = []
        for step in range(len(features) if self._trackers else 0):
            if self._spectrogram.add(features[step]) and not self._spectrogram.is_steady():
                for node, tracker in self._trackers:
                    if (began := tracker.search()) is not None:
                        found.append(PatternMatch(step, node, self._spectrogram.now - began))
        return found


def _clarity(old: Group, new: Group) -> float:
    """Return two groups' mean clarity, less the dB between their spectra."""
    if not (old.resembles(new) and (first := old.rating) and (second := new.rating)):
        return -math.inf
    difference = np.abs(first.peaks - second.peaks)[first.bands | second.bands].mean()
    return (first.clarity + second.clarity) / 2 - float(difference)
