"""Recognises an alarm's low-battery signal: one short, high chirp at a steady period."""

from typing import NamedTuple

import numpy as np

from edge_aec.decoding.spectrogram import FRAME, FRAMES, HOP, Spectrogram

SHORTEST_PERIOD = 25  # seconds
LONGEST_PERIOD = 65
_JITTER = 0.3  # seconds by which two periods may differ
_LONGEST_CHIRP = 0.4  # seconds, with its echo
_LOWEST_HZ = 2500
_AROUND = 40  # frames on each side in which no other beep may lie
_RISE = 15  # dB above the band's usual level,
_TONAL = 14  # and above the bands beside it
_PITCH_DRIFT = 0.15  # bands, about 20 Hz
_LEVEL_DRIFT = 6  # dB


class _Chirp(NamedTuple):
    time: float
    pitch: float  # in bands
    level: float
    period: float = 0.0  # known once it belongs to a series


class ChirpTracker:
    """Remembers the chirps of the last few minutes, and looks for three at equal intervals."""

    def __init__(self, spectrogram: Spectrogram) -> None:
        self._spectrogram = spectrogram
        self._lowest = int(spectrogram.hertz.searchsorted(_LOWEST_HZ))
        self._chirps: list[_Chirp] = []

    def reset(self) -> None:
        self._chirps.clear()

    def search(self) -> float | None:
        """Return when the series began, if a chirp has just completed or continued one."""
        chirp = self._chirp()
        if chirp is None or (self._chirps and chirp.time - self._chirps[-1].time < 0.5):
            return None
        self._chirps = [x for x in self._chirps if chirp.time - x.time < 2 * LONGEST_PERIOD + 1]
        # Only the latest count, or a bird that calls all day would have three that fit.
        alike = [old for old in self._chirps if _alike(old, chirp)][-2:]
        began, period = _series(alike, chirp)
        self._chirps.append(chirp._replace(period=period))
        return began

    def _chirp(self) -> _Chirp | None:
        """Return the chirp that lies `_AROUND` frames before the last hop, if there is one."""
        spectrogram = self._spectrogram
        first = FRAMES - 2 * _AROUND - HOP
        frames = spectrogram.levels[first:]
        high = frames[:, self._lowest :]
        rises = high[_AROUND:-_AROUND] - np.add.reduce(high) / len(high)
        frame, band = divmod(int(rises.argmax()), high.shape[1])
        if rises.item(frame, band) < _RISE:
            return None
        frame += _AROUND
        band = self._lowest + int(high[frame].argmax())
        tonal = frames @ spectrogram.contrast[band]
        if tonal[frame] < _TONAL or not self._lowest < band < frames.shape[1] - 1:
            return None
        level = float(frames[frame : frame + 10, band].max())
        loud = np.flatnonzero((frames[:, band] > level - 10) & (tonal > _TONAL / 2))
        if not len(loud) or (loud[-1] - loud[0] + 1) * FRAME > _LONGEST_CHIRP:
            return None
        if np.ptp(high[loud].argmax(axis=1)) > 1:  # a bird's call glides
            return None
        power = (10 ** (frames[loud, band - 1 : band + 2] / 10)).sum(axis=0)
        pitch = band + float((power[2] - power[0]) / power.sum())
        return _Chirp(spectrogram.time_of(first + int(loud[0])), pitch, level)


def _alike(old: _Chirp, new: _Chirp) -> bool:
    return abs(old.pitch - new.pitch) < _PITCH_DRIFT and abs(old.level - new.level) < _LEVEL_DRIFT


def _series(earlier: list[_Chirp], chirp: _Chirp) -> tuple[float | None, float]:
    """Return the start and the period of the series that `chirp` is in, or None and 0."""
    for old in reversed(earlier):
        for count in (1, 2):  # noise may have hidden one
            period = (chirp.time - old.time) / count
            if old.period and abs(period - old.period) < _JITTER:
                return chirp.time, period
    if len(earlier) == 2:
        first, second = earlier
        period = chirp.time - second.time
        is_steady = abs(second.time - first.time - period) < _JITTER
        if is_steady and SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
            return first.time, period
    return None, 0.0
