"""Frame targets for one clip, from its labels and from what the teacher hears in it alone."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from edge_aec.features import Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.label_masks import LabelMasks
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.render import SYNTHETIC
from edge_aec.lab.teachers.base import Mask, Teacher, at_frames
from edge_aec.ontology import Tree


class Targets:
    """Each clip's targets are worked out once, when they are first asked for."""

    def __init__(
        self, clips: Sequence[CachedClip], tree: Tree, recipe: DataRecipe, teacher: Teacher | None
    ) -> None:
        self.tree = tree
        self.recipe = recipe
        self.teacher = teacher
        self.masks = LabelMasks(clips, tree, recipe.focus)
        self._beds = tree.mask(recipe.beds)
        self.teacher_covers = teacher.covers if teacher else np.zeros(len(tree), bool)
        # With a teacher, a focus sound that it does not know is taken to be rare enough to be off.
        self._known_without_label = self.teacher_covers | tree.mask(recipe.focus if teacher else ())
        # The nodes that the teacher labels when it hears a finished soundscape.
        self.teacher_labels = self.teacher_covers & ~tree.mask(recipe.from_labels)
        self.window_targets = cache(self._window_targets)

    def __call__(self, clip: CachedClip, frames: NDArray[np.int64]) -> tuple[Floats, Mask]:
        """Give targets (frames, nodes) for while the clip sounds, and which are unknown."""
        scores = at_frames(self.window_targets(clip).astype(np.float32), frames)
        if clip.job.events is None:
            present, absent = self.masks.weak(clip.job.source, clip.job.labels)
        else:
            present, absent = self.masks.strong(clip, frames)
            scores = np.maximum(np.where(absent, 0, scores), present)
        return scores, ~(present | absent | self._known_without_label)

    def teacher_scores(self, clip: CachedClip) -> Floats:
        """Give the teacher's probabilities, (windows, nodes); without one, a row of zeros."""
        if self.teacher is None:
            return np.zeros((1, len(self.tree)), np.float32)
        return self.teacher.node_scores(clip.encodings)

    def _window_targets(self, clip: CachedClip) -> NDArray[np.float16]:
        scores = self.teacher_scores(clip)
        # Overlapping windows are shifted views of one sound; their best steadies each.
        scores = (scores + maximum_filter1d(scores, 3, axis=0, mode="nearest")) / 2
        if clip.job.events is None and clip.job.labels:
            scores = self._with_weak_labels(scores, clip)
        return scores.astype(np.float16)

    def _with_weak_labels(self, teacher_scores: Floats, clip: CachedClip) -> Floats:
        """Lower what the clip is known to lack, and raise what it is labelled as."""
        synthetic = clip.job.source == SYNTHETIC
        absent = self.masks.weak(clip.job.source, clip.job.labels).absent
        vetoed = absent if synthetic else absent & ~self._beds  # talk hides behind any label
        scores = teacher_scores * np.where(vetoed, 1 - self.recipe.label_veto, 1).astype("f4")
        trust = self.recipe.label_trust
        for label in clip.job.labels:
            node = self.tree.index(label)
            target: Floats = np.ones(1, np.float32)
            if self.teacher_covers[node] and not synthetic:
                # The label says that it is in the clip; the teacher says where, and how surely.
                peak = teacher_scores[:, node].max(initial=1e-12)
                where = np.minimum(1, 1.25 * (teacher_scores[:, node] / peak) ** 0.35)
                target = np.float32(trust + (1 - trust) * min(1, 2 * peak)) * where
            path = self.tree.on_path[node]
            scores[:, path] = np.maximum(scores[:, path], target[:, None])
        return scores
