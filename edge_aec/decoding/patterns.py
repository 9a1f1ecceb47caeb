"""Recognises the standard alarm patterns from their timing, at any pitch, without the network.

One group of pulses proves nothing, since a microwave beeps three times too. An alarm is two
groups of one pitch and level, a cycle apart.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.features import FeatureSpec, Floats

PatternName = Literal["t3", "t4"]


class Timing(NamedTuple):
    """One group of an alarm's pulses. The lengths are in seconds."""

    pulses: int
    on: float
    off: float
    pause: float

    @property
    def cycle(self) -> float:
        return self.pulses * (self.on + self.off) - self.off + self.pause


T3 = Timing(3, 0.5, 0.5, 1.5)
T4 = Timing(4, 0.1, 0.1, 5.0)
TIMINGS: dict[PatternName, Timing] = {"t3": T3, "t4": T4}

_LOW_HZ = 400
_HIGH_HZ = 4400
_FRAME = 0.01  # seconds; the next five are counts of frames
_HISTORY = 512
_SEARCH_EVERY = 64
_RECENT = 192  # a group that is about to be found has its last pulse among these
_LOUDEST = 80  # of those frames, the loudest vote for a band,
_FEWEST_VOTES = 16  # which needs this many
_TEMPOS = (0.9, 0.95, 1.0, 1.05, 1.1)
_CYCLE_TOLERANCE = 0.14
_FOLLOW_SECONDS = 70  # a carbon monoxide alarm slows to one group a minute
_LEAD = 1.0  # seconds that must be quiet before a group,
_TAIL = 0.4  # and after it

_DB = float(np.log(10) / 10)  # the features are natural logarithms
_RANGE = 30 * _DB  # silence is very deep on a log scale, and would outweigh the pulses' shape
# A pulse must stand above the bands beside it, above its own band around the group, and above
# the loudest band there and the pause before. A note in music seldom does all three.
_TONAL = 11 * _DB
_ABOVE_QUIET = {T3: 7 * _DB, T4: 12 * _DB}
_ABOVE_ALL = 7 * _DB
_DEPTH = {T3: 5 * _DB, T4: 0.7 * _DB}  # a room's echo nearly fills a gap of 0.1 s
_EXTRA_PULSE = 3 * _DB  # anything this near their level, just before or after, is one too many
_UNEVEN = 7 * _DB  # between the pulses of a group
_DRIFT = 6 * _DB  # between groups


class PatternMatch(NamedTuple):
    step: int  # among the steps just pushed
    node: int
    age: float  # seconds from the alarm's first pulse to the end of that step


class _Group(NamedTuple):
    began: float
    band: int
    level: float
    confirmed: bool = False


class _Templates(NamedTuple):
    """A template for each tempo and position. Its parts are stretches of the history."""

    first: NDArray[np.intp]  # (parts, templates)
    last: NDArray[np.intp]
    pulses: slice  # of the parts
    quiet: slice  # the last parts, around the group
    below: Floats  # (parts, 1): how far each part that is no pulse must lie below the pulses
    ages: list[float]  # seconds from the first pulse to the newest frame

    def means(self, levels: Floats, which: int | slice = slice(None)) -> Floats:
        sums = levels.cumsum()
        first = self.first[:, which]
        last = self.last[:, which]
        return np.asarray((sums.take(last) - sums.take(first)) / (last - first))


class AlarmPatternDetector:
    """Finds alarm patterns in features. `nodes` gives the node that each reports as."""

    def __init__(self, spec: FeatureSpec, nodes: Mapping[PatternName, int]) -> None:
        self._nodes = nodes
        self._silence = np.log(spec.floor)
        low, high = spec.centres().searchsorted([_LOW_HZ, _HIGH_HZ]).tolist()
        self._bands = slice(low, high)
        distance = np.abs(np.arange(low, high)[:, None] - np.arange(spec.bins))
        own = np.where(distance == 0, 1.0, 0.0)
        beside = np.where(np.isin(distance, (3, 4)), 1.0, 0.0)
        self._contrast = (own - beside / beside.sum(1, keepdims=True)).astype("f4")
        self._history = np.empty((_HISTORY, spec.bins), np.float32)
        self._new: list[Floats] = []
        self._groups: dict[PatternName, list[_Group]] = {name: [] for name in nodes}
        self._now = 0.0
        self.reset()

    def reset(self) -> None:
        self._history.fill(self._silence)
        self._new.clear()
        for groups in self._groups.values():
            groups.clear()

    def push(self, features: Floats) -> list[PatternMatch]:
        """Take features of shape (steps, frames, bins), and return the alarms found in them."""
        found = []
        for step in range(len(features) if self._nodes else 0):
            self._new.append(features[step])
            if (count := len(self._new) * features.shape[1]) >= _SEARCH_EVERY:
                self._history = np.concatenate([self._history[count:], *self._new])
                self._new.clear()
                self._now += count * _FRAME
                for band in self._tonal_bands():
                    found += [PatternMatch(step, *alarm) for alarm in self._alarms(band)]
        return found

    def _tonal_bands(self) -> list[int]:
        """Return the two bands, at most, that have lately been both the loudest and a tone."""
        recent = self._history[-_RECENT::2]  # the frames overlap, so every other one will do
        bands = recent[:, self._bands].argmax(axis=1)
        peaks = recent[np.arange(len(recent)), self._bands.start + bands]
        voters = peaks.argsort()[-_LOUDEST // 2 :]
        tonal = np.einsum("fb,fb->f", recent[voters], self._contrast[bands[voters]]) > _TONAL
        votes = 2 * np.bincount(bands[voters], tonal)
        return [band for band in votes.argsort()[-2:].tolist() if votes[band] >= _FEWEST_VOTES]

    def _alarms(self, band: int) -> Iterator[tuple[int, float]]:
        levels = self._history[:, self._bands.start + band]
        levels = np.maximum(levels, levels[-_RECENT:].max() - _RANGE)
        for name, node in self._nodes.items():
            timing = TIMINGS[name]
            groups = self._groups[name]
            if (group := self._group(timing, band, levels)) is None:
                continue
            groups[:] = [old for old in groups if self._now - old.began < _FOLLOW_SECONDS]
            earlier = next((old for old in groups if _follows(old, group, timing)), None)
            groups.append(group._replace(confirmed=earlier is not None))
            if earlier:
                yield node, self._now - (group if earlier.confirmed else earlier).began

    def _group(self, timing: Timing, band: int, levels: Floats) -> _Group | None:
        fit = _templates(timing)
        parts = fit.means(levels)
        margin = parts[fit.pulses].min(axis=0) - (parts + fit.below).max(axis=0)
        best = int(margin.argmax())
        pulses = parts[fit.pulses, best]
        if margin[best] < 0 or np.ptp(pulses) > _UNEVEN:
            return None
        contrast = fit.means(self._history @ self._contrast[band], best)[fit.pulses].min()
        around = fit.means(self._history[:, self._bands].max(axis=1), best)[fit.quiet].mean()
        pause = levels[: -round((fit.ages[best] + 0.2) / _FRAME)][
            -round(timing.pause / 2 / _FRAME) :
        ]
        level = float(pulses.mean())
        if contrast < _TONAL or level - max(around, np.percentile(pause, 90)) < _ABOVE_ALL:
            return None
        first = fit.first[0, best]
        last = fit.last[fit.pulses, best][-1]
        reach = round(timing.off / _FRAME)
        extra = levels[first - 2 * reach : first - reach], levels[last + reach :][: reach + 3]
        if np.sort(np.concatenate(extra))[-4] > level - _EXTRA_PULSE:
            return None
        return _Group(self._now - fit.ages[best], band, level)


def _follows(old: _Group, new: _Group, timing: Timing) -> bool:
    if abs(old.band - new.band) > 1 or abs(old.level - new.level) > _DRIFT:
        return False
    cycles = (new.began - old.began) / timing.cycle
    return abs(cycles - 1) < _CYCLE_TOLERANCE or (old.confirmed and cycles > 0.5)


@cache
def _templates(timing: Timing) -> _Templates:
    spans = []
    ages = []
    stride = 2 if timing is T4 else 8
    # Each part keeps clear of its edges, which a room blurs. A long pulse must hold its level.
    cuts = (0.3, 0.9) if timing is T4 else (0.25, 0.55, 0.85)
    for tempo in _TEMPOS:
        on = tempo * timing.on
        off = tempo * timing.off
        starts = np.arange(timing.pulses) * (on + off)
        end = float(starts[-1]) + on
        pulses = [(start + a * on, start + b * on) for start in starts for a, b in pairwise(cuts)]
        gaps = [(start + on + 0.45 * off, start + on + 0.85 * off) for start in starts[:-1]]
        quiet = [(-_LEAD, -_LEAD / 2), (-_LEAD / 2, -0.1), (end + 0.7 * _TAIL, end + _TAIL)]
        for shift in range(0, _SEARCH_EVERY, stride):
            ages.append(end + _TAIL + shift * _FRAME)
            spans.append(np.array(pulses + gaps + quiet) - ages[-1])
    first, last = np.ascontiguousarray((np.array(spans).T / _FRAME).round(), np.intp) + _HISTORY - 1
    depths = np.array([-np.inf, _DEPTH[timing], _ABOVE_QUIET[timing]], np.float32)
    below = depths.repeat([len(pulses), len(gaps), len(quiet)])[:, None]
    return _Templates(first, last, slice(len(pulses)), slice(-len(quiet), None), below, ages)
