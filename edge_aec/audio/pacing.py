"""Chooses how often a microphone is read. docs/speed.md gives the rules and their reasons.

The pace decides only how soon audio is scored. All of it is scored, with the same result.
"""

from collections import deque

import numpy as np

from edge_aec.features import SAMPLE_RATE, Floats

WAKE_SECONDS = 0.48  # after a sleep the caches are cold, so waking costs more than the arithmetic
RESAMPLER_LAG = 0.04  # seconds, at most, from 44.1 or 48 kHz
_MEMORY_STEPS = 12
_ONSET = 2.0  # times the power of the loudest of those steps
_STIR = 1.4  # times the power of the quietest
_HURRIED_STEPS = 4  # after that of an onset, within which a sudden sound is usually named
_PROBE_RATE = 8_000  # a level needs only some of the samples


class Pacer:
    """Reads a step at a time after an onset, and holds every other block back in a steady room.

    With `wake_seconds` it keeps to that interval instead. No block outlasts `longest_seconds`.
    """

    def __init__(
        self, rate: int, step_seconds: float, wake_seconds: float = 0, longest_seconds: float = 1
    ) -> None:
        self.step = round(step_seconds * rate)  # in frames, as are all lengths here
        usual_seconds = wake_seconds or min(WAKE_SECONDS, longest_seconds)
        self.usual = self.step * max(1, round(usual_seconds / step_seconds))
        self.wanted = self.usual  # of the next block
        # The resampler holds back the end of each block. With a first block that is this much
        # short, that is the start of the next step, and no step waits a whole block for its end.
        self.trim = 0 if rate == SAMPLE_RATE else max(0, self.step - round(RESAMPLER_LAG * rate))
        self._is_fixed = wake_seconds > 0
        self._may_hold = not self._is_fixed and 2 * self.usual <= longest_seconds * rate
        self.longest = 2 * self.usual if self._may_hold else self.usual  # that is scored at once
        self._stride = 2 * (rate // _PROBE_RATE // 2) + 1
        self._powers = deque[float](maxlen=_MEMORY_STEPS)
        self._since_onset = _HURRIED_STEPS
        self._since_stir = 0
        self._is_holding = False

    def hear(self, frames: Floats) -> bool:
        """Take a block of whole steps, set `wanted`, and tell whether scoring it can wait."""
        if self._is_fixed:
            return False
        powers = self._powers
        for power in self._step_powers(frames):
            is_onset = power > _ONSET * max(powers, default=power)
            is_stir = power > _STIR * min(powers, default=power)
            self._since_onset = 0 if is_onset else self._since_onset + 1
            self._since_stir = 0 if is_stir else self._since_stir + 1
            powers.append(power)
        self.wanted = self.step if self._since_onset < _HURRIED_STEPS else self.usual
        is_steady = self._since_stir >= _MEMORY_STEPS
        self._is_holding = is_steady and self._may_hold and not self._is_holding
        return self._is_holding

    def _step_powers(self, frames: Floats) -> list[float]:
        """Return each step's power in all channels together, without DC and rumble."""
        channels = frames.shape[1]
        stride = self._stride if channels % self._stride else 1  # or it would skip channels
        probe = frames.reshape(-1, self.step * channels)[:, ::stride]
        slopes = np.subtract(probe[:, channels:], probe[:, :-channels])
        return [float(row.dot(row)) for row in slopes]
