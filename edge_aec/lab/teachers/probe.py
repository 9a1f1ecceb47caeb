"""Corrects the teacher with a linear classifier on its embedding, fitted to the labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from edge_aec.benchmark import yamnet
from edge_aec.features import Floats

_ROOTS = np.sqrt(np.arange(256, dtype=np.float32) / 255)
_TINY = 1e-4
_PENALTY = 2.0
_ITERATIONS = 40


class ProbeExample(NamedTuple):
    rows: NDArray[np.uint8]  # a few of the teacher's windows
    heard: Floats  # its scores in them: (windows, nodes)
    target: Floats  # (nodes)
    weight: Floats


class TeacherProbe:
    """It adds to the teacher's logits, so that where labels are few it changes little."""

    def __init__(
        self, examples: list[ProbeExample], nodes: NDArray[np.bool_], strength: float
    ) -> None:
        inputs = np.array([_inputs(x.rows).mean(axis=0) for x in examples])
        self._centre = np.append(inputs[:, :-1].mean(axis=0), np.float32(0))
        inputs -= self._centre
        offsets = np.array([_logits(x.heard).mean(axis=0)[nodes] for x in examples])
        targets = np.array([x.target[nodes] for x in examples], np.float32)
        weights = np.array([x.weight[nodes] for x in examples], np.float32)

        def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            logits = inputs @ flat.reshape(inputs.shape[1], -1).astype(np.float32) + offsets
            entropy = (weights * (np.logaddexp(0, logits) - targets * logits)).sum(dtype=float)
            slope = inputs.T @ (weights * (expit(logits) - targets))
            return entropy + _PENALTY * flat @ flat / 2, slope.ravel() + _PENALTY * flat

        start, limit = np.zeros(inputs.shape[1] * nodes.sum()), {"maxiter": _ITERATIONS}
        fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options=limit).x
        self._matrix = np.zeros((inputs.shape[1], len(nodes)), np.float32)
        self._matrix[:, nodes] = strength * fitted.reshape(inputs.shape[1], -1)

    def __call__(self, rows: NDArray[np.uint8], heard: Floats) -> Floats:
        return expit(_logits(heard) + (_inputs(rows) - self._centre) @ self._matrix)


def _inputs(rows: NDArray[np.uint8]) -> Floats:
    """The square root of the embedding, and a constant."""
    inputs = np.ones((len(rows), yamnet.EMBEDDING + 1), np.float32)
    inputs[:, :-1] = _ROOTS[rows[:, yamnet.CLASSES :]]
    return inputs


def _logits(scores: Floats) -> Floats:
    return logit(scores.clip(_TINY, 1 - _TINY))
