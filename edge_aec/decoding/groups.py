"""Finds one group of an alarm's pulses in a spectrogram, and rates how clear it is.

A template gives each band's peak in each part of each pulse. A steady tone is in the same band
throughout, a sweep in another for each part, and a horn in many, so one search serves all three.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.decoding.spectrogram import FRAME, FRAMES, HOP, Spectrogram
from edge_aec.features import Floats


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


class Rating(NamedTuple):
    peaks: Floats  # the level that every pulse reaches in each band
    bands: NDArray[np.bool_]  # those that carry the sound
    clarity: float  # in dB; about 60 for an alarm in a quiet room


class Group:
    """Pulses in the right rhythm. Talk is full of those, so a group is rated only on demand."""

    def __init__(
        self, began: float, levels: Floats, band: int, rate: Callable[[], Rating | None]
    ) -> None:
        self.began = began
        self._levels = levels
        self._band = band  # the loudest of those that fit
        self._rate = rate

    @cached_property
    def rating(self) -> Rating | None:
        return self._rate()

    def repeats(self, other: "Group") -> bool:
        """Tell whether this has the other's loudest band, and its level there."""
        band = self._band
        return band == other._band and abs(self._levels[band] - other._levels[band]) < 1.5

    def resembles(self, other: "Group") -> bool:
        """Tell whether either has about the other's level in the other's loudest band."""
        return any(
            abs(self._levels.item(band) - other._levels.item(band)) < 8
            for band in (self._band, other._band)
        )


class _Search(NamedTuple):
    """How to search for one timing. Times are in seconds, and levels in dB."""

    parts: int  # of a pulse, each of which must sound
    block: int  # frames that count as one
    shift: int  # frames between two positions of the template
    quiet: tuple[float, ...]  # times before the group at which it is compared with the room
    lead: float  # how long before the group its bands should be free
    depth: float  # how far the pulses must stand above the gaps,
    rise: float  # and above the room


_SEARCHES = {
    T3: _Search(3, 4, 4, (0.85, 0.6, 0.3), 1.1, 6, 9),
    T4: _Search(1, 1, 2, (0.9, 0.65, 0.4), 3.0, 2, 12),  # an echo nearly fills a gap of 0.1 s
}
_TEMPOS = (0.92, 1.0, 1.08)
_TAIL = 0.4  # seconds after a group that belong to its template
_RANGE = 20  # dB; a fainter band is an edge's click, not the sound
_HIGHEST_VOICE_HZ = 1500
_CLIPPED_SECONDS = (0.6, 1.5)  # T4's group, and as much of its echo as is clipped too
_CLIPPED_CLARITY = 36.0


class _Templates(NamedTuple):
    """A template for each tempo and position."""

    rows: NDArray[np.intp]  # (parts, templates), of the table that `find_group` builds
    gaps: slice  # of the parts; the pulses come before, and the room after
    frames: NDArray[np.intp]  # (templates, pulses, frames): each pulse with a margin
    ages: list[float]  # seconds from the first pulse to the end of the spectrogram
    first: int  # the earliest frame that any of them needs


def find_group(spectrogram: Spectrogram, timing: Timing) -> Group | None:
    """Return the group that ended during the last hop, if there is one."""
    search = _SEARCHES[timing]
    fit = _templates(timing)
    parts = _table(spectrogram.levels[fit.first :], search.block).take(fit.rows, 0)
    pulses = np.minimum.reduce(
        parts[: fit.gaps.start].reshape(timing.pulses, search.parts, *parts.shape[1:])
    )
    gaps = np.maximum.reduce(parts[fit.gaps])
    around = parts[fit.gaps.stop :]
    room = np.add.reduce(around) / len(around)
    floor = np.maximum(gaps + search.depth, room + search.rise)
    margins = pulses - np.maximum(floor, pulses.max() - _RANGE, out=floor)
    # Summed over the bands, so that the best template is the one that covers a whole sweep.
    np.maximum(margins, 0, out=margins)
    worst = np.minimum.reduce(np.einsum("ptb->pt", margins))
    best = int(worst.argmax())
    if not worst[best]:
        return None
    sounding = np.where(margins[:, best] > 0, pulses[:, best], -np.inf)
    found = (spectrogram.levels, timing, best, sounding, gaps[best], around[:, best])
    began = spectrogram.now - fit.ages[best]
    band = int(sounding.argmax()) % sounding.shape[1]
    levels = np.maximum.reduce(pulses[:, best])
    return Group(began, levels, band, partial(_rate, spectrogram, *found))


def find_clipped_t4(spectrogram: Spectrogram) -> Group | None:
    """Return a lone burst at full scale: T4 so loud that its echo is clipped in the gaps too."""
    levels = spectrogram.levels
    clipping = spectrogram.full_scale - 2
    tail = round(_TAIL / FRAME)
    if levels[-tail - HOP : -tail].max() < clipping:
        return None
    frames = np.flatnonzero(levels.max(axis=1) >= clipping)
    shortest, longest = _CLIPPED_SECONDS
    if frames[-1] >= FRAMES - tail or not shortest <= (frames[-1] - frames[0]) * FRAME <= longest:
        return None
    peaks = np.median(levels[frames], axis=0)
    if peaks.max() < clipping or spectrogram.hertz[peaks.argmax()] < _HIGHEST_VOICE_HZ:
        return None
    rating = Rating(peaks, peaks >= clipping, _CLIPPED_CLARITY)
    return Group(spectrogram.time_of(int(frames[0])), peaks, int(peaks.argmax()), lambda: rating)


def _table(levels: Floats, block: int) -> Floats:
    """Return each band's peak in a window at every block, and then its lower of two blocks."""
    peaks = np.maximum(levels[:-1], levels[1:])
    if block == 1:
        peaks = np.maximum(peaks[:-2], peaks[2:])
    else:
        levels = np.maximum(peaks[::block], peaks[2::block])
        peaks = np.maximum(levels[:-1], levels[1:])
    return np.concatenate([peaks, np.minimum(levels[:-1], levels[1:])])


def _rate(
    spectrogram: Spectrogram,
    levels: Floats,
    timing: Timing,
    template: int,
    sounding: Floats,
    gaps: Floats,
    around: Floats,
) -> Rating | None:
    """Add up what tells a machine's pulses from notes, calls and words in the same rhythm.

    `levels` are the spectrogram's when the group was found, and `sounding` has each part's level
    in the bands that fit the template. Each term has a ceiling, so that a silent room cannot make
    up for uneven pulses. The weights are rounded from a logistic regression of synthesized alarms
    against 20 hours of music, talk and animals.
    """
    frames = _templates(timing).frames[template]
    pulses = levels.take(frames.T, 0)
    own_peaks = pulses.max(axis=0)
    peaks = own_peaks.min(axis=0)
    fitting = np.where(sounding.max(axis=0) > -np.inf, peaks, -np.inf)
    band = int(fitting.argmax())
    level = float(peaks[band])
    loudest = level - _mean(own_peaks.max(axis=1))
    own_peaks.sort(axis=0)
    if loudest < -10:
        return None
    bands = fitting >= level - 6
    audible = bands | ((peaks >= level - _RANGE) & (peaks > around.max(axis=0) + 10))
    # Something else may fall on one of four pulses without making the group uneven.
    uneven = _mean((own_peaks[2] - peaks)[audible])
    margin = len(frames[0]) // 5 + 1
    held = pulses[margin:-margin].reshape(-1, len(peaks))
    in_bands = np.where(bands, held, -np.inf)
    tonal = float(np.vdot(held, spectrogram.contrast[in_bands.argmax(axis=1)])) / len(held)
    filled = _mean((in_bands - peaks).max(axis=1))
    first = int(frames[0, 0])
    lead = levels[first - round(_SEARCHES[timing].lead / FRAME) : first - 2]
    before = np.sort((lead[:, bands] - peaks[bands]).max(axis=1))
    if np.count_nonzero(np.abs(before) < 1.5) > len(before) / 7:  # more pulses, in the pause
        return None
    clarity = (
        min(_mean((peaks - gaps)[bands]), 25)
        + min(level - _mean(around.max(axis=1)), 12)
        + min(-float(before[-len(before) // 10]), 15)
        + min(tonal, 20)
        + loudest
        + 2 * min(filled, 0)
        - 3 * uneven
    )
    if timing is T3 and spectrogram.hertz[band] < _HIGHEST_VOICE_HZ and not _sweeps(sounding):
        clarity -= 10 * min(max(_wobble(held, band) - 0.6, 0), 1)
    return Rating(peaks, bands, clarity)


def _mean(values: Floats) -> float:
    return float(np.add.reduce(values)) / len(values)


def _sweeps(sounding: Floats) -> bool:
    moves = np.diff(sounding.argmax(axis=1))
    return bool(moves.min() >= 2 or moves.max() <= -2)


def _wobble(frames: Floats, band: int) -> float:
    """Measure in dB how the pitch wavers between two bands, as a singer's does."""
    beside = [other for other in (band - 1, band + 1) if other >= 0]
    ratio = frames[:, band] - frames[:, max(beside, key=lambda other: frames[:, other].sum())]
    ratio.sort()
    return _mean(np.abs(ratio - ratio[len(ratio) // 2]))


@cache
def _templates(timing: Timing) -> _Templates:
    search = _SEARCHES[timing]
    block = search.block * FRAME
    window = 4 if search.block == 1 else 2  # blocks, as in `_table`
    length = (_TEMPOS[-1] * (timing.cycle - timing.pause) + 1 + _TAIL) / FRAME + HOP
    blocks = round(length / search.block) + 1
    width = round(timing.on / FRAME) + (3 if timing is T4 else 4)
    rows = []
    frames = []
    ages = []
    for tempo in _TEMPOS:
        on = tempo * timing.on
        off = tempo * timing.off
        starts = np.arange(timing.pulses) * (on + off)
        end = float(starts[-1]) + on
        pulses = np.add.outer(starts, on * (np.arange(search.parts) + 0.5) / search.parts).ravel()
        gaps = starts[:-1] + on + 0.62 * off  # late in the gap, when the echo has fallen
        # Where one more pulse would be. After T3, that place is before the next group.
        if timing is T4:
            empty = [-off - on / 2, end + off + on / 2]
        else:
            empty = []
            gaps = np.append(gaps, -off - on / 2)
        room = [*np.negative(search.quiet), end + _TAIL - window * block / 2]
        peaks = len(pulses) + len(empty) + len(room)
        centres = np.concatenate([pulses, gaps, empty, room])
        is_gap = np.repeat([False, True, False], [len(pulses), len(gaps), peaks - len(pulses)])
        for shift in range(0, HOP, search.shift):
            age = end + _TAIL + shift * FRAME
            places = (blocks + (centres - age) / block - np.where(is_gap, 1, window / 2)).round()
            rows.append(np.where(is_gap, places + blocks - window + 1, places))
            firsts = FRAMES + (starts + on / 2 - age) / FRAME - width / 2
            frames.append(firsts.round()[:, None] + np.arange(width))
            ages.append(age)
    return _Templates(
        np.array(rows, np.intp).T.copy(),
        slice(len(pulses), len(centres) - len(room)),
        np.array(frames, np.intp),
        ages,
        FRAMES - blocks * search.block,
    )
