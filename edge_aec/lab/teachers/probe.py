"""Corrects a teacher with a linear probe: a classifier on its embedding, fitted to the labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from edge_aec.features import Floats
from edge_aec.lab.teachers.base import Encodings, Mask, Teacher, raise_ancestors
from edge_aec.ontology import Tree

_TINY = 1e-4
_PENALTY = 0.5  # on the square of the probe's weights
_ITERATIONS = 60


class ProbeExample(NamedTuple):
    encodings: Encodings  # a few windows, which are averaged
    target: Floats  # (nodes)
    weight: Floats  # (nodes); 0 where the target is unknown


class ProbedTeacher:
    """The probe adds to the teacher's logits, so that where labels are few it changes little.

    Only `nodes` are corrected, and by `strength` times what was fitted.
    """

    def __init__(
        self,
        teacher: Teacher,
        tree: Tree,
        examples: Sequence[ProbeExample],
        nodes: Mask,
        strength: float,
    ) -> None:
        self.digest = teacher.digest
        self.width = teacher.width
        self.covers = teacher.covers
        self.encode = teacher.encode
        self.embedding = teacher.embedding
        self.distillation_targets = teacher.distillation_targets
        self._teacher = teacher
        self._tree = tree
        self._nodes = nodes
        inputs = np.array([teacher.embedding(x.encodings).mean(axis=0) for x in examples])
        self._centre = inputs.mean(axis=0)
        self._weights = strength * _fit(
            self._with_constant(inputs),
            offsets=np.array([self._logits(x.encodings).mean(axis=0)[nodes] for x in examples]),
            targets=np.array([x.target[nodes] for x in examples], np.float32),
            weights=np.array([x.weight[nodes] for x in examples], np.float32),
        )

    def node_scores(self, encodings: Encodings) -> Floats:
        logits = self._logits(encodings)
        correction = self._with_constant(self.embedding(encodings)) @ self._weights
        logits[:, self._nodes] = _confirmed(logits[:, self._nodes] + correction)
        return raise_ancestors(expit(logits), self._tree)

    def _logits(self, encodings: Encodings) -> Floats:
        return logit(self._teacher.node_scores(encodings).clip(_TINY, 1 - _TINY))

    def _with_constant(self, embedding: Floats) -> Floats:
        return np.hstack([embedding - self._centre, np.ones((len(embedding), 1), np.float32)])


def _confirmed(logits: Floats) -> Floats:
    """Lower a window halfway to its better neighbour: even the shortest sound lies in two."""
    padded = np.pad(logits, ((1, 1), (0, 0)), "reflect")
    neighbour = np.maximum(padded[:-2], padded[2:])
    return np.asarray((logits + np.minimum(logits, neighbour)) / 2, np.float32)


def _fit(inputs: Floats, offsets: Floats, targets: Floats, weights: Floats) -> Floats:
    """Fit a weighted logistic regression for each column, on top of the `offsets`."""
    shape = inputs.shape[1], targets.shape[1]

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = inputs @ flat.reshape(shape).astype(np.float32) + offsets
        entropy = (weights * (np.logaddexp(0, logits) - targets * logits)).sum(dtype=float)
        slope = inputs.T @ (weights * (expit(logits) - targets))
        return entropy + _PENALTY * flat @ flat / 2, slope.ravel() + _PENALTY * flat

    start = np.zeros(shape).ravel()
    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS})
    return np.asarray(fitted.x.reshape(shape), np.float32)
