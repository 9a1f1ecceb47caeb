"""Scores taught sounds: how near the last steps' traits lie to each one's prototypes."""

import math
from collections.abc import Sequence

import numpy as np

from edge_aec.features import Floats
from edge_aec.lessons import Background, Lessons, Sound
from edge_aec.ontology import Tree
from edge_aec.runtime.graph import Graph, Outputs, Stream

LONGEST_SPAN = 6
_SPECTRUM_WEIGHT = 6
_SOFTNESS = 0.05  # this much similarity multiplies a score's odds by e


def traits(embedding: Floats, features: Floats) -> Floats:
    """Each step's embedding and the shape of its spectrum.

    The network was trained to overlook pitch, which is all that tells many chimes apart.
    """
    levels = features.sum(axis=1) * np.float32(0.5 / features.shape[1])
    shape = unit(np.exp(levels - levels.max(axis=1, keepdims=True)))
    return np.concatenate([embedding, _SPECTRUM_WEIGHT * shape], axis=1)


class Space:
    """The traits, stretched so that everyday sound varies alike in every direction."""

    def __init__(self, background: Background) -> None:
        self._mean, self._whitening = background.mean.values(), background.whitening.values()

    def whiten(self, steps: Floats) -> Floats:
        """Step by step, so that the cutting of the input cannot change one bit."""
        return ((steps - self._mean)[:, None] @ self._whitening)[:, 0]


def unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.square(vectors).sum(axis=-1, keepdims=True) + np.float32(1e-12))


def windows(steps: Floats, span: int) -> Floats:
    """The direction of each `span` whitened steps in a row."""
    count = max(0, len(steps) - span + 1)
    return unit(sum((steps[k : k + count] for k in range(1, span)), steps[:count]))


def similarity(directions: Floats, prototypes: Floats) -> Floats:
    """Of each window to its nearest prototype: 1 at best, and -1 if there is none."""
    if not len(prototypes):
        return np.full(len(directions), -1, np.float32)
    return (directions[:, None] @ prototypes.T).max(axis=(1, 2))


class _Matcher:
    def __init__(self, sound: Sound, tree: Tree) -> None:
        self.sound, self.node = sound, tree.index(sound.label)
        self.ancestors = [tree.index(label) for label in tree.paths[sound.label][-2::-1]]
        self.branch = np.flatnonzero(tree.on_path[:, self.node])
        self._prototypes = sound.prototypes.values()
        self._own, self._counter = sound.own_moments.values(), sound.counter_moments.values()

    def likeness(self, steps: Floats) -> Floats:
        """0.5 at the threshold: to the sound or, for a built-in one, to its counter-examples."""
        directions = windows(steps[LONGEST_SPAN - self.sound.span :], self.sound.span)
        margin = similarity(directions, self._prototypes if self.sound.examples else self._counter)
        if self.sound.examples and len(self._counter):
            nearer = similarity(directions, self._counter) - similarity(directions, self._own)
            margin = np.where(nearer > 0, np.minimum(margin, self.sound.threshold) - 0.1, margin)
        odds = [math.exp((x - self.sound.threshold) / _SOFTNESS) for x in margin.tolist()]
        return np.array([x / (1 + x) for x in odds], np.float32)


class Taught:
    """Holds no state, so threads can share it. `built_in` are the labels of the graph's outputs."""

    def __init__(self, lessons: Lessons, tree: Tree, built_in: Sequence[str]) -> None:
        self.lessons, self.space = lessons, Space(lessons.background)
        columns = {label: column for column, label in enumerate(built_in)}
        self._columns = np.array([columns.get(label, 0) for label in tree.labels])
        # Counter-examples come first, and then parents before their children.
        matchers = (_Matcher(sound, tree) for sound in lessons.sounds)
        self._matchers = sorted(matchers, key=lambda x: (bool(x.sound.examples), x.node))

    def stream(self, graph: Graph) -> Stream:
        return _Stream(self, graph.stream(embedding=True))

    def rescore(self, outputs: Outputs, steps: Floats) -> Outputs:
        """`steps` are whitened, and begin with the LONGEST_SPAN - 1 before these outputs."""
        scores = np.concatenate([outputs.fine, outputs.coarse[:, None]], 1).take(self._columns, 2)
        for matcher in self._matchers:
            likeness, own = matcher.likeness(steps)[:, None], scores[..., matcher.node]
            if matcher.sound.examples:
                own[:] = likeness
                for node in matcher.ancestors:
                    np.maximum(scores[..., node], likeness, out=scores[..., node])
            else:  # or a mistaken bark would still be a dog
                scores[..., matcher.ancestors] -= (own * likeness)[..., None]
                scores[..., matcher.branch] *= 1 - likeness[..., None]
                np.maximum(scores, 0, out=scores)
        return Outputs(scores[:, :-1], scores[:, -1], outputs.embedding)


class _Stream:
    def __init__(self, taught: Taught, network: Stream) -> None:
        self._taught, self._network = taught, network
        size = taught.lessons.background.mean.columns
        self._past = self._start = np.zeros((LONGEST_SPAN - 1, size), np.float32)

    def __call__(self, features: Floats) -> Outputs:
        outputs = self._network(features)
        new = self._taught.space.whiten(traits(outputs.embedding, features))
        steps = np.concatenate([self._past, new])
        self._past = steps[1 - LONGEST_SPAN :]
        return self._taught.rescore(outputs, steps)

    def reset(self) -> None:
        self._network.reset()
        self._past = self._start
