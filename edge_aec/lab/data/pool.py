"""Draws clips at random, each in proportion to its weight."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from edge_aec.lab.data.cache import CachedClip

Weights = NDArray[np.float64]


class ClipPool:
    def __init__(self, clips: Sequence[CachedClip], weights: ArrayLike) -> None:
        self.clips = clips
        self._cumulative = np.cumsum(weights)

    def draw(self, rng: Generator) -> CachedClip:
        return self.clips[int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1]))]


def group_sizes(keys: Sequence[Hashable]) -> Weights:
    """For each key, count how often it occurs."""
    counts = Counter(keys)
    return np.array([counts[key] for key in keys], float)


def in_shares(*parts: tuple[Weights, float]) -> Weights:
    """Sum weights so that each part that is not empty has its share."""
    scaled = [
        weights * max(share, 1e-9) / weights.sum() for weights, share in parts if weights.any()
    ]
    return np.asarray(np.sum(scaled, axis=0))
