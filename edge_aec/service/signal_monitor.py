"""Judges the audio itself, since a dead driver can go on delivering blocks.

docs/design.md says which layer catches which fault.
"""

import math
from collections import deque

import numpy as np

from edge_aec.audio.source import STALL_SECONDS, Block
from edge_aec.features import Floats

FLOOR_DB = -120.0
FAINT_DB = -92.0  # under one step of 16-bit audio, and under the hiss of a working microphone
_FAINT_POWER = 10 ** (FAINT_DB / 10)
LEVEL_BLOCKS = 64  # about ten seconds
_BLOCK_SECONDS = 0.16  # a longer block counts as several
STRIDE = 7  # some of the samples will do


class SignalMonitor:
    """Measures the level, and for how long the audio has been silent, faint or repeating."""

    def __init__(self) -> None:
        self.silent_seconds = 0.0
        self.faint_seconds = 0.0
        self.repeating_seconds = 0.0
        self._powers = deque([0.0], maxlen=LEVEL_BLOCKS)
        self._recent: deque[int] = deque(maxlen=8)  # fingerprints of blocks

    def update(self, block: Block, probe: Floats) -> None:
        """Measure the next block. `probe` is a sample of what the detector gets of it."""
        seconds = len(block.samples) / block.rate
        centred = probe - probe[0]  # keeps a DC offset from swamping float32
        power = float(centred.dot(centred)) / len(probe) - (float(centred.sum()) / len(probe)) ** 2
        self._powers.extend([power] * max(1, round(seconds / _BLOCK_SECONDS)))
        fingerprint = hash(block.samples.ravel()[::STRIDE].tobytes())
        is_flat = not np.count_nonzero(centred)
        is_repeat = fingerprint in self._recent and not is_flat
        self.silent_seconds = self.silent_seconds + seconds if is_flat else 0.0
        self.faint_seconds = self.faint_seconds + seconds if power < _FAINT_POWER else 0.0
        self.repeating_seconds = self.repeating_seconds + seconds if is_repeat else 0.0
        self._recent.append(fingerprint)

    def forget_blocks(self) -> None:
        """Start afresh after a gap: a sound that is played again later is no stuck buffer."""
        self.repeating_seconds = 0.0
        self._recent.clear()

    def level(self, blocks: int = LEVEL_BLOCKS) -> float:
        """Return the dBFS of the last blocks."""
        powers = list(self._powers.copy())[-blocks:]
        return 10 * math.log10(max(10 ** (FLOOR_DB / 10), sum(powers) / len(powers)))

    @property
    def stuck(self) -> bool:
        return self.repeating_seconds >= STALL_SECONDS
