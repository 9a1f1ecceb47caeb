"""Judges the audio itself, since a dead driver can go on delivering blocks."""

import math
from collections import deque

import numpy as np

from edge_aec.audio.source import STALL_SECONDS, Block

FLOOR_DB = -120.0
_STRIDE = 7  # some of the samples will do


class SignalMonitor:
    """`silent` and `repeating` are the seconds for which the audio has been so."""

    def __init__(self) -> None:
        self.silent = self.repeating = 0.0
        self._powers = deque([0.0], maxlen=64)
        self._recent: deque[int] = deque(maxlen=8)

    def take(self, block: Block) -> None:
        probe, seconds = block.samples.ravel()[::_STRIDE], len(block.samples) / block.rate
        fingerprint, centred = hash(probe.tobytes()), probe - probe[0]
        # Taking off one sample first keeps a DC offset from swamping float32.
        power = float(centred.dot(centred)) / len(probe) - (float(centred.sum()) / len(probe)) ** 2
        self._powers.append(power)
        flat = not np.count_nonzero(centred)
        self.silent = self.silent + seconds if flat else 0.0
        self.repeating = (
            self.repeating + seconds if fingerprint in self._recent and not flat else 0.0
        )
        self._recent.append(fingerprint)

    def forget_blocks(self) -> None:
        """Start afresh after a gap: a sound that is played again later is no stuck buffer."""
        self.repeating = 0.0
        self._recent.clear()

    def level(self, blocks: int = 64) -> float:
        """dBFS over the last blocks: by default, about ten seconds."""
        powers = list(self._powers.copy())[-blocks:]
        return 10 * math.log10(max(10 ** (FLOOR_DB / 10), sum(powers) / len(powers)))

    @property
    def stuck(self) -> bool:
        return self.repeating >= STALL_SECONDS
