"""The last few seconds of the features, in the form that the pattern searches share."""

import numpy as np

from edge_aec.features import FeatureSpec, Floats

FRAME = 0.02  # seconds; a frame here is the higher of two feature frames
FRAMES = 256
HOP = 32  # frames between searches
_RECENT = slice(-80, -20)  # frames that hold the last pulse of whatever a search may find
_STANDS_OUT = 10  # dB
_AVERAGE = np.full(FRAMES, 1 / FRAMES, np.float32)
_LOW_HZ = 400
_HIGH_HZ = 4400
_DB = np.float32(10 / np.log(10))  # the features are natural logarithms


class Spectrogram:
    """Holds `levels` as (frames, bands), in dB, at the pitches that alarms have."""

    def __init__(self, spec: FeatureSpec) -> None:
        self._bins = slice(*spec.centres().searchsorted([_LOW_HZ, _HIGH_HZ]).tolist())
        self.hertz = spec.centres()[self._bins]
        self.full_scale = float(10 * np.log10(3 * spec.window / 32))  # a sine's, after Hann
        self._silence = 10 * np.log10(spec.floor)
        bands = np.arange(len(self.hertz))
        beside = np.isin(np.abs(bands[:, None] - bands), (3, 4))
        # A frame times a row of this tells how far that band stands above those beside it.
        self.contrast = (np.eye(len(bands)) - beside / beside.sum(1, keepdims=True)).astype("f4")
        self.levels = np.empty((FRAMES, len(bands)), np.float32)
        self.now = 0.0  # seconds, at the end of `levels`
        self._new: list[Floats] = []
        self.reset()

    def reset(self) -> None:
        self.levels.fill(self._silence)
        self._new.clear()

    def add(self, features: Floats) -> bool:
        """Take a step of features, and tell whether a search is due."""
        self._new.append(features)
        if len(self._new) * len(features) < 2 * HOP:
            return False
        new = np.concatenate(self._new)[:, self._bins]
        self._new.clear()
        frames = np.maximum(new[::2], new[1::2])
        frames *= _DB
        self.levels = np.concatenate([self.levels[len(frames) :], frames])
        self.now += len(frames) * FRAME
        return True

    def is_steady(self) -> bool:
        """Tell whether nothing has lately stood out, so that no search could succeed."""
        rises = np.maximum.reduce(self.levels[_RECENT]) - _AVERAGE @ self.levels
        return bool(rises.max() < _STANDS_OUT)

    def time_of(self, frame: int) -> float:
        return self.now - (FRAMES - frame) * FRAME
