"""What the labels of a clip say about each node: present, absent or unknown."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.render import SYNTHETIC
from edge_aec.lab.frames import FRAME
from edge_aec.lab.teachers.base import Mask
from edge_aec.ontology import Tree


class Presence(NamedTuple):
    """A node that is neither present nor absent is unknown."""

    present: Mask
    absent: Mask


class LabelMasks:
    """A source's labels also tell what its other clips lack."""

    def __init__(self, clips: Sequence[CachedClip], tree: Tree, focus: Sequence[str]) -> None:
        self._tree = tree
        self._focus = tree.mask(focus)
        self._by_source: dict[str, set[str]] = defaultdict(set)
        for clip in clips:
            self._by_source[clip.job.source].update(clip.job.labels)
        # The nodes that some clip has a label for, and their ancestors.
        self.labelled = tree.with_ancestors(tree.mask(set[str]().union(*self._by_source.values())))
        self._by_source[SYNTHETIC] = set(tree.labels)
        self.weak = cache(self._weak)

    def _weak(self, source: str, labels: tuple[str, ...]) -> Presence:
        """A labelled clip lacks the focus sounds and whatever else its source has labels for."""
        tree = self._tree
        given = tree.mask(labels)
        present = tree.with_ancestors(given)
        if not labels:
            return Presence(present, absent=np.zeros_like(present))
        related = present | tree.with_descendants(given | (present & self._focus))
        others = (tree.mask(self._by_source[source]) | self._focus) & ~related
        return Presence(present, tree.with_descendants(others))

    def strong(self, clip: CachedClip, frames: NDArray[np.int64]) -> Presence:
        """Give masks of shape (frames, nodes) for a clip with strong labels.

        Outside its events it lacks the sounds that its source has labels for, and no others.
        """
        tree = self._tree
        starts = (clip.origin + frames) * (FRAME / SAMPLE_RATE)
        ends = starts + FRAME / SAMPLE_RATE
        given = np.zeros((len(frames), len(tree)), np.float32)
        for onset, offset, label in clip.job.events or ():
            if onset < ends.max() and offset > starts.min():
                given[(ends > onset + 1e-6) & (starts < offset - 1e-6), tree.index(label)] = 1
        above = tree.on_path.astype(np.float32)
        present = given @ above > 0
        others = tree.mask(self._by_source[clip.job.source]) & ~present & ~(given @ above.T > 0)
        return Presence(present, others @ above.T > 0)
