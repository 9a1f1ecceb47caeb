"""What training needs of a teacher, and where a teacher's windows lie in time."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edge_aec.features import Floats
from edge_aec.ontology import Tree

Mask = NDArray[np.bool_]
Encodings = NDArray[np.uint8]  # (windows, width)

HOP_FRAMES = 6  # frames from one window to the next: 0.48 s


class Teacher(Protocol):
    """A model that labels audio for the student.

    Window `k` is two hops long and centred on frame `k * HOP_FRAMES`. Audio of `n` hops, the last
    of which may be partial, has `n + 1` windows, so every frame lies in exactly two.
    Encoding is the costly part, and its result is cached; the rest is cheap.
    """

    @property
    def digest(self) -> str:
        """Changes whenever `encode` would give another result."""

    @property
    def width(self) -> int:
        """Bytes in the encoding of one window."""

    @property
    def covers(self) -> Mask:
        """The nodes that it has an opinion on."""

    def encode(self, samples: Floats) -> Encodings:
        """Listen to 16 kHz audio of any level."""

    def node_scores(self, encodings: Encodings) -> Floats:
        """Give the probability of each node in the windows of one recording."""

    def embedding(self, encodings: Encodings) -> Floats:
        """Give a vector for each window, for a probe to read."""

    def distillation_targets(self, encodings: Encodings) -> Floats:
        """Give what the student's distillation head should predict for each window."""


def at_frames(window_scores: Floats, frames: NDArray[np.int64]) -> Floats:
    """Interpolate scores of shape (windows, nodes) at the middle of each frame."""
    place = np.clip((frames + 0.5) / HOP_FRAMES, 0, len(window_scores) - 1)
    before = place.astype(int)
    after = np.minimum(before + 1, len(window_scores) - 1)
    share = (place % 1).astype(np.float32)[:, None]
    return window_scores[before] * (1 - share) + window_scores[after] * share


def raise_ancestors(scores: Floats, tree: Tree) -> Floats:
    """Give each node the highest score at or below it. `scores` is (rows, nodes)."""
    above, below = np.nonzero(tree.on_path.T)
    return np.maximum.reduceat(scores[:, below], above.searchsorted(np.arange(len(tree))), axis=1)
