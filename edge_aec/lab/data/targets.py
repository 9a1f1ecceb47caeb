"""Frame targets for one take, from its labels, its loudness and the teacher."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from edge_aec.benchmark import yamnet
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.render import FRAME, LEAD, SYNTHETIC
from edge_aec.lab.teachers.probe import ProbeExample, TeacherProbe
from edge_aec.ontology import Tree

Mask = NDArray[np.bool_]
TEACHER_HOP = yamnet.HOP // FRAME
_FIRST_CENTRE = (yamnet.WINDOW / 2 - LEAD) / FRAME
_MOST_OF_A_KIND = 150  # takes of one label and source that the correction is fitted to
_MOST_UNLABELLED = 500  # of one source


def activity(power: Floats) -> Floats:
    """How far each frame is part of the sound, and not a pause or the noise behind it."""
    level = 10 * np.log10(power / power.max() + 1e-9)
    nearby = maximum_filter1d(level, 13, mode="nearest")
    floor = np.sort(level)[len(level) // 7]
    threshold = np.maximum(np.maximum(nearby - 24, -40), np.minimum(floor + 5, nearby - 12))
    return np.asarray(np.clip((level - threshold) / 6 + 0.5, 0, 1), np.float32)


def trailing_max(values: Floats, length: int) -> Floats:
    """The highest of each row and the `length - 1` rows before it."""
    held = values.copy()
    for age in range(1, length):
        np.maximum(held[age:], values[:-age], out=held[age:])
    return held


class Targets:
    def __init__(
        self,
        sounds: Sequence[CachedClip],
        tree: Tree,
        recipe: DataRecipe,
        teacher: yamnet.Yamnet | None,
    ) -> None:
        self.tree, self.recipe, self.teacher = tree, recipe, teacher
        self._focus, self._beds = tree.mask(recipe.focus), tree.mask(recipe.beds)
        self._labelled: dict[str, set[str]] = defaultdict(set)
        for sound in sounds:
            self._labelled[sound.order.source].update(sound.order.labels)
        self._labels = set[str]().union(*self._labelled.values())
        self._labelled[SYNTHETIC] = set(tree.labels)
        self.knowledge = cache(self._knowledge)
        # For each node, the teacher's classes that mean it or something below it.
        column = {name: i for i, name in enumerate(teacher.classes if teacher else [])}
        own = [
            [column[x] for x in (node.audioset_id, *node.also) if x in column and node.distil]
            for node in tree.nodes
        ]
        below = [[c for i in np.flatnonzero(row) for c in own[i]] for row in tree.on_path.T]
        self._taught = np.array([bool(columns) for columns in below])
        self._columns = np.array([c for columns in below for c in columns], int)
        self._starts = np.cumsum([0, *(len(columns) for columns in below if columns)])[:-1]
        self._below = np.nonzero(tree.on_path.T)  # each node, with each node at or below it
        self._correction: TeacherProbe | None = None
        if teacher and recipe.teacher_correction and self._labels:
            self._correction = self._fit_correction(sounds)

    def _fit_correction(self, sounds: Sequence[CachedClip]) -> TeacherProbe:
        """Unlabelled takes keep the teacher's scores, or any odd sound would be given a class."""
        kinds, rng, examples = defaultdict(list), np.random.default_rng(0), []
        for sound in sounds:
            if sound.order.events is None:
                kinds[sound.order.source, sound.order.labels].append(sound)
        for (source, labels), own in kinds.items():
            present, absent = self.knowledge(source, labels)
            most = _MOST_OF_A_KIND if labels else _MOST_UNLABELLED
            for sound in (own[i] for i in rng.permutation(len(own))[:most]):
                heard = self.heard(sound)
                clearest = heard[:, self.tree.index(labels[0])] if labels else heard.max(axis=1)
                windows = np.argsort(-clearest)[:3]
                target, weight = heard[windows].mean(axis=0), np.ones(len(self.tree), "f4")
                if labels:
                    target, weight = present.astype("f4"), (present | absent).astype("f4")
                examples.append(
                    ProbeExample(sound.teacher[windows], heard[windows], target, weight)
                )
        return TeacherProbe(examples, self.labelled & self._taught, self.recipe.teacher_correction)

    @property
    def labelled(self) -> Mask:
        """The nodes that some take has a label for, and their ancestors."""
        return self.tree.with_ancestors(self.tree.mask(self._labels))

    def _knowledge(self, source: str, labels: tuple[str, ...]) -> tuple[Mask, Mask]:
        """(present, absent). What is neither is unknown.

        A labelled clip lacks the focus sounds and whatever else its source has labels for.
        """
        tree = self.tree
        given = tree.mask(labels)
        present = tree.with_ancestors(given)
        if not labels:
            return present, present
        related = present | tree.with_descendants(given | (present & self._focus))
        others = (tree.mask(self._labelled[source]) | self._focus) & ~related
        return present, tree.with_descendants(others)

    def timed(self, sound: CachedClip, frames: NDArray[np.int64]) -> tuple[Mask, Mask]:
        """(present, absent) in each frame of a take with strong labels.

        Outside its events it lacks the sounds that its source has labels for, and no others.
        """
        tree, order = self.tree, sound.order
        starts = (sound.origin + frames) * (FRAME / SAMPLE_RATE)
        ends, given = starts + FRAME / SAMPLE_RATE, np.zeros((len(frames), len(tree)), "f4")
        for onset, offset, label in order.events or ():
            if onset < ends.max() and offset > starts.min():
                given[(ends > onset + 1e-6) & (starts < offset - 1e-6), tree.index(label)] = 1
        above = tree.on_path.astype(np.float32)
        present = given @ above > 0
        others = tree.mask(self._labelled[order.source]) & ~present & ~(given @ above.T > 0)
        return present, others @ above.T > 0

    def heard(self, sound: CachedClip) -> Floats:
        """The teacher's probabilities: (windows, nodes)."""
        scores = np.zeros((max(1, len(sound.teacher)), len(self.tree)), np.float32)
        if self.teacher and self._taught.any():
            codes = sound.teacher[:, self._columns].view(np.int8)
            best = np.maximum.reduceat(codes, self._starts, axis=1)
            scores[:, self._taught] = self.teacher.probability[best.view(np.uint8)]
        if self._correction:
            above, below = self._below
            scores = self._correction(sound.teacher, scores)[:, below]
            scores = np.maximum.reduceat(
                scores, above.searchsorted(np.arange(len(self.tree))), axis=1
            )
        return scores

    def __call__(self, sound: CachedClip, frames: NDArray[np.int64]) -> tuple[Floats, Mask]:
        """Targets (frames, nodes) for while the take sounds, and which of them are unknown."""
        order = sound.order
        labels = order.labels if order.events is None else ()
        present, absent = self.knowledge(order.source, labels)
        scores = self.heard(sound)
        # Overlapping windows are shifted views of one sound; their best steadies each.
        scores = (scores + maximum_filter1d(scores, 3, axis=0, mode="nearest")) / 2
        if labels:
            scores = self._correct(scores, sound, absent)
        place = np.clip((frames + 0.5 - _FIRST_CENTRE) / TEACHER_HOP, 0, len(scores) - 1)
        before, part = place.astype(int), (place % 1).astype(np.float32)[:, None]
        after = np.minimum(before + 1, len(scores) - 1)
        scores = scores[before] * (1 - part) + scores[after] * part
        if order.events is not None:
            present, absent = self.timed(sound, frames)
            scores = np.maximum(scores * ~absent, present)
        return scores, ~(present | absent | self._taught | (self._focus & bool(self.teacher)))

    def _correct(self, heard: Floats, sound: CachedClip, absent: Mask) -> Floats:
        synthetic = sound.order.source == SYNTHETIC
        vetoed = absent if synthetic else absent & ~self._beds  # talk hides behind any label
        scores = heard * np.where(vetoed, 1 - self.recipe.label_veto, 1).astype(np.float32)
        for label in sound.order.labels:
            node = self.tree.index(label)
            target: Floats = np.ones(1, np.float32)
            if self._taught[node] and not synthetic:
                # The label says that it is in the clip; the teacher says where, and how surely.
                peak, trust = heard[:, node].max(), self.recipe.label_trust
                where = np.minimum(1, 1.25 * (heard[:, node] / peak) ** 0.35)
                target = where * (trust + (1 - trust) * min(1, 2 * peak))
            path = self.tree.on_path[node]
            scores[:, path] = np.maximum(scores[:, path], target[:, None])
        return scores
