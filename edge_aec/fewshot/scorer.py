"""Scores taught sounds by how near the last steps lie to their prototypes."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from edge_aec.features import Floats
from edge_aec.fewshot.format import (
    TRAINED_SPAN,
    BackgroundStats,
    CustomClass,
    CustomClasses,
    Matrix,
    TrainedClass,
)
from edge_aec.model.backend import Backend, BackendSession, Outputs
from edge_aec.ontology import Tree

LONGEST_SPAN = 6
_SPECTRUM_WEIGHT = 6
_SOFTNESS = 0.05  # this much similarity multiplies a score's odds by e


def embedding_features(embedding: Floats, features: Floats) -> Floats:
    """Return each step's embedding and the shape of its spectrum.

    The network was trained to overlook pitch, which is all that tells many chimes apart.
    """
    # The offset keeps the squares of digital silence well above what `unit` variants for nothing.
    shape = unit(np.exp(np.add.reduce(features, 1) * (0.5 / features.shape[1]) + 8))
    return np.concatenate([embedding, _SPECTRUM_WEIGHT * shape], axis=1)


class Whitener:
    """Stretches embedding features so that everyday sound varies alike in every direction."""

    def __init__(self, background: BackgroundStats) -> None:
        self._mean = background.mean.values()
        self._whitening = background.whitening.values()

    def whiten(self, steps: Floats) -> Floats:
        """Whiten step by step, so that the cutting of the input cannot change one bit."""
        return ((steps - self._mean)[:, None] @ self._whitening)[:, 0]


def unit(vectors: Floats) -> Floats:
    squares: Floats = np.add.reduce(vectors * vectors, -1, keepdims=True, initial=1e-12)
    return np.divide(vectors, np.sqrt(squares))


def windows(steps: Floats, span: int) -> Floats:
    """Return the direction of each `span` whitened steps in a row."""
    steps = np.ascontiguousarray(steps)
    count = max(0, len(steps) - span + 1)
    strides = (steps.strides[0], *steps.strides)
    rows: Floats = np.ndarray((count, span, steps.shape[1]), np.float32, steps, 0, strides)
    return unit(np.add.reduce(rows, 1))


class _Matcher:
    """Compares with all sounds at once: a loop over them would cost more than the network."""

    def __init__(self, sounds: Sequence[CustomClass]) -> None:
        """Take `sounds` in the order of their spans."""
        self._thresholds = np.array([sound.threshold for sound in sounds], np.float32)
        self._banks = []
        sizes = list[int]()
        for span, own in groupby(sounds, lambda sound: sound.span):
            sets = [matrix.values() for sound in own for matrix in _three_sets(sound)]
            self._banks.append((span, np.concatenate(sets).T.copy()))
            sizes += map(len, sets)
        self._firsts = np.cumsum([0, *sizes[:-1]])

    def similarity(self, steps: Floats) -> Floats:
        """Return (steps, sounds): 0.5 at the threshold. A built-in sound's is to its mistakes."""
        found = [
            windows(steps[LONGEST_SPAN - span :], span)[:, None] @ x for span, x in self._banks
        ]
        nearest = np.maximum.reduceat(np.concatenate(found, axis=2)[:, 0], self._firsts, axis=1)
        margin = nearest[:, ::3] - self._thresholds
        overruled = nearest[:, 2::3] > nearest[:, 1::3]
        if np.count_nonzero(overruled):
            margin = np.where(overruled, np.minimum(margin, 0) - 2 * _SOFTNESS, margin)
        return 1 / (1 + np.exp(margin * (-1 / _SOFTNESS)))


def _three_sets(sound: CustomClass) -> tuple[Matrix, Matrix, Matrix]:
    """Return three sets of prototypes for a sound.

    What to be near, and the two that vote. Where there is no vote, zeros tie it.
    """
    if sound.examples and sound.counter_examples:
        return sound.prototypes, sound.positive_prototypes, sound.negative_prototypes
    near = sound.prototypes if sound.examples else sound.negative_prototypes
    tie = Matrix.of(np.zeros(near.columns, np.float32))
    return near, tie, tie


class _Classifiers:
    """Scores all trained sounds at once."""

    def __init__(self, sounds: Sequence[TrainedClass], tree: Tree) -> None:
        self._weights = np.concatenate([sound.weights.values() for sound in sounds]).T.copy()
        self._biases = np.array([sound.bias for sound in sounds], np.float32)
        self._raised = tree.on_path[[tree.index(x.label) for x in sounds]].astype(np.float32)

    def scores(self, steps: Floats) -> Floats:
        """Return (steps, 1, nodes): for each node, the best score of a sound at or below it."""
        recent = windows(steps[LONGEST_SPAN - TRAINED_SPAN :], TRAINED_SPAN)
        logits = (recent[:, None] @ self._weights)[:, 0] + self._biases
        return (self._raised / (1 + np.exp(-logits))[:, :, None]).max(axis=1, keepdims=True)


class PrototypeScorer:
    """Adds the scores of taught and trained sounds to a network's.

    Holds no state, so threads can share it. `built_in` are the labels of the network's outputs.
    """

    def __init__(self, classes: CustomClasses, tree: Tree, built_in: Sequence[str]) -> None:
        self.classes = classes
        self.whitener = Whitener(classes.background)
        sounds = sorted(classes.sounds, key=lambda sound: sound.span)
        nodes = [tree.index(sound.label) for sound in sounds]
        self._matcher = _Matcher(sounds) if sounds else None
        self._classifiers = _Classifiers(classes.trained, tree) if classes.trained else None
        columns = {label: column for column, label in enumerate(built_in)}
        self._columns = np.array([columns.get(label, 0) for label in tree.labels])
        taught = {sound.label for sound in sounds if sound.examples}
        self._is_built_in = tree.mask({*built_in} - taught).astype(np.float32)
        is_new = np.array([bool(sound.examples) for sound in sounds], bool)[:, None]
        self._raised = (tree.on_path[nodes] & is_new).astype(np.float32)  # itself and its ancestors
        self._held_down = [
            (
                i,
                node,
                np.flatnonzero(tree.on_path[node])[:-1],
                np.flatnonzero(tree.on_path[:, node]),
            )
            for i, node in enumerate(nodes)
            if not sounds[i].examples
        ]

    def new_session(self, network: Backend) -> BackendSession:
        return _PrototypeSession(self, network.new_session(embedding=True))

    def rescore(self, outputs: Outputs, steps: Floats) -> Outputs:
        """Return scores for every node of the tree.

        `steps` are whitened, and begin with the LONGEST_SPAN - 1 before these outputs.
        """
        scores = np.concatenate([outputs.fine, outputs.coarse[:, None]], 1).take(self._columns, 2)
        scores *= self._is_built_in
        if self._classifiers:
            np.maximum(scores, self._classifiers.scores(steps), out=scores)
        if self._matcher:
            self._apply_taught(scores, self._matcher.similarity(steps)[:, :, None])
        return Outputs(scores[:, :-1], scores[:, -1], outputs.embedding)

    def _apply_taught(self, scores: Floats, similarity: Floats) -> None:
        for i, node, ancestors, branch in self._held_down:
            mistaken = similarity[:, i, None]
            scores[..., ancestors] -= scores[..., node, None] * mistaken  # or a bark is still a dog
            scores[..., branch] *= 1 - mistaken
        np.maximum(scores, (similarity * self._raised).max(axis=1, keepdims=True), out=scores)


class _PrototypeSession:
    def __init__(self, scorer: PrototypeScorer, network: BackendSession) -> None:
        self._scorer = scorer
        self._network = network
        size = scorer.classes.background.mean.columns
        self._start = np.zeros((LONGEST_SPAN - 1, size), np.float32)
        self._past = self._start

    def __call__(self, features: Floats) -> Outputs:
        outputs = self._network(features)
        new = self._scorer.whitener.whiten(embedding_features(outputs.embedding, features))
        steps = np.concatenate([self._past, new])
        self._past = steps[1 - LONGEST_SPAN :]
        return self._scorer.rescore(outputs, steps)

    def reset(self) -> None:
        self._network.reset()
        self._past = self._start
