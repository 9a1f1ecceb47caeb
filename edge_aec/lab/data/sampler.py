"""How often each clip is drawn, so that rare sounds and small sources are not drowned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.pool import ClipPool, Weights, group_sizes, in_shares
from edge_aec.lab.data.recipe import SceneRecipe
from edge_aec.lab.data.render import SYNTHETIC
from edge_aec.lab.data.targets import Targets

_FOUND_BY_TEACHER = "found by the teacher"  # the source of an unlabelled clip with a focus sound
_SHORTEST_BACKGROUND = 50  # frames
_LONGEST_COUNTED = 60  # frames; a longer clip weighs no more


class _ClipClass(NamedTuple):
    label: str  # empty if it has none
    source: str
    is_focus: bool


class Sampler:
    """Holds a pool of foreground clips and one of backgrounds."""

    def __init__(self, clips: Sequence[CachedClip], targets: Targets, recipe: SceneRecipe) -> None:
        classes = [_classify(clip, targets) for clip in clips]
        labels = np.array([x.label for x in classes])
        frames = np.array([len(clip.audio) for clip in clips], float)
        counted = np.minimum(frames, _LONGEST_COUNTED)
        weights = _balanced(classes, counted, recipe.synthesized)

        is_focus = np.array([x.is_focus for x in classes])
        is_bed = np.isin(labels, targets.recipe.beds)
        is_unlabelled = labels == ""
        is_other = ~(is_focus | is_bed | is_unlabelled)
        rest = 1 - recipe.focus
        foreground = in_shares(
            (np.where(is_focus, weights, 0), recipe.focus),
            (np.where(is_other, weights, 0), 0.47 * rest),
            (np.where(is_bed, weights, 0), 0.2 * rest),
            (np.where(is_unlabelled, weights, 0), 0.33 * rest),
        )
        is_ambience = (frames >= _SHORTEST_BACKGROUND) & ~is_focus & ~is_bed
        is_recorded = np.array([x.source != SYNTHETIC for x in classes])
        background = in_shares(
            *((np.where(labels == bed, weights * frames, 0), 1) for bed in targets.recipe.beds),
            (np.where(is_ambience & is_recorded, frames, 0), 1.3),
            (frames, 1e-6),  # for data that has nothing better
        )
        self.foreground = ClipPool(clips, foreground)
        self.background = ClipPool(clips, background)


def _classify(clip: CachedClip, targets: Targets) -> _ClipClass:
    """Name a clip by its first focus sound, or else by its first label."""
    tree, focus = targets.tree, targets.recipe.focus
    if labels := clip.labels:
        found = [step for label in labels for step in tree.paths[label] if step in focus]
        return _ClipClass((found or labels)[0], clip.job.source, bool(found))
    peaks = targets.window_targets(clip).max(axis=0)
    if found := [label for label in focus if peaks[tree.index(label)] > 0.5]:
        return _ClipClass(found[0], _FOUND_BY_TEACHER, True)
    return _ClipClass("", clip.job.source, False)


def _balanced(classes: Sequence[_ClipClass], frames: Weights, synthesized: float) -> Weights:
    """Within a label, a source weighs as the square root of its size, and so does each label.

    The focus labels weigh nearly the same.
    """
    labels = [x.label for x in classes]
    by_source = {_FOUND_BY_TEACHER: 0.2, SYNTHETIC: synthesized}
    weights = (frames / group_sizes(classes)) ** 0.5 * [by_source.get(x.source, 1) for x in classes]
    _, label_of = np.unique(labels, return_inverse=True)
    weights /= np.bincount(label_of, weights)[label_of]
    return weights * group_sizes(labels) ** np.where([x.is_focus for x in classes], 0.25, 0.5)
