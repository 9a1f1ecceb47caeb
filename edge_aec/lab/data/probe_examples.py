"""Chooses the windows of the training clips that the teacher's probe is fitted to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.label_masks import LabelMasks
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.teachers.base import Mask, Teacher
from edge_aec.lab.teachers.probe import ProbedTeacher, ProbeExample
from edge_aec.ontology import Tree

_MOST_LABELLED = 150  # clips of one label and source
_MOST_UNLABELLED = 500  # clips of one source
_WINDOWS = 3  # the clearest of each clip
_SMALLEST_MISTAKE = 0.05  # a score for a sound that the clip lacks


def with_probe(
    teacher: Teacher, clips: Sequence[CachedClip], tree: Tree, recipe: DataRecipe
) -> Teacher:
    """Correct the teacher from the weak labels, if the recipe asks for that and there are any.

    The probe is fitted twice, the second time also to the windows that mislead the first.
    """
    masks = LabelMasks(clips, tree, recipe.focus)
    nodes = masks.labelled & teacher.covers
    weak = [clip for clip in clips if clip.job.events is None]
    if not (recipe.teacher_correction and weak and nodes.any()):
        return teacher
    examples = [_example(clip, teacher, tree, masks) for clip in _balanced(weak)]
    first = ProbedTeacher(teacher, tree, examples, nodes, strength=1)
    examples += _hard_negatives(weak, first, masks, tree.mask(recipe.focus))
    return ProbedTeacher(teacher, tree, examples, nodes, recipe.teacher_correction)


def _hard_negatives(
    clips: Sequence[CachedClip], teacher: Teacher, masks: LabelMasks, focus: Mask
) -> Iterator[ProbeExample]:
    """From each labelled clip, take the window that scores highest for a focus sound it lacks."""
    for clip in clips:
        lacks = masks.weak(clip.job.source, clip.labels).absent & focus
        if lacks.any():
            errors = teacher.node_scores(clip.encodings)[:, lacks].max(axis=1)
            if errors.max() > _SMALLEST_MISTAKE:
                window = clip.encodings[[errors.argmax()]]
                yield ProbeExample(window, np.zeros(len(lacks), np.float32), lacks.astype("f4"))


def _balanced(clips: Sequence[CachedClip]) -> Iterator[CachedClip]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.job.source, clip.labels].append(clip)
    rng = np.random.default_rng(0)
    for (_, labels), group in groups.items():
        most = _MOST_LABELLED if labels else _MOST_UNLABELLED
        yield from (group[i] for i in rng.permutation(len(group))[:most])


def _example(clip: CachedClip, teacher: Teacher, tree: Tree, masks: LabelMasks) -> ProbeExample:
    """An unlabelled clip keeps the teacher's scores, or any odd sound would be given a class."""
    scores = teacher.node_scores(clip.encodings)
    if not clip.labels:
        windows = np.argsort(-scores.max(axis=1))[:_WINDOWS]
        target = scores[windows].mean(axis=0)
        return ProbeExample(clip.encodings[windows], target, np.ones_like(target))
    windows = np.argsort(-scores[:, tree.index(clip.labels[0])])[:_WINDOWS]
    present, absent = masks.weak(clip.job.source, clip.labels)
    known = present | absent
    return ProbeExample(clip.encodings[windows], present.astype("f4"), known.astype("f4"))
