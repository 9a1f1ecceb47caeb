"""Logistic regression for many sounds at once, in NumPy so that it also runs on the device."""

import numpy as np

from edge_aec.features import Floats

_L2 = 6e-3
_MOMENTUM = 0.9
_FIRST_BIAS = -4.5  # near its last value, since it is the slowest parameter to move


def sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


class LogisticRegression:
    """Accelerated gradient descent, preconditioned by a bound on the loss's curvature.

    `parameters` has a column for each sound, and its last row is the bias.
    """

    def __init__(self, inputs: Floats, targets: Floats) -> None:
        self._inputs = np.column_stack([inputs, np.ones(len(inputs), np.float32)])
        self._targets = targets
        self._penalty = np.append(np.full(inputs.shape[1], _L2), 0).astype(np.float32)
        self.parameters = np.zeros((self._inputs.shape[1], targets.shape[1]), np.float32)
        self.parameters[-1] = _FIRST_BIAS

    def logits(self) -> Floats:
        return self._inputs @ self.parameters

    def fit(self, weights: Floats, steps: int) -> None:
        """Go on from the present parameters. `weights` has the shape of the targets."""
        inputs = self._inputs
        bound = inputs.T @ (inputs * weights.max(axis=1, keepdims=True)) / 4
        inverse = np.linalg.inv(bound + np.diag(self._penalty).astype(float)).astype(np.float32)
        ahead = self.parameters
        for _ in range(steps):
            errors = weights * (sigmoid(inputs @ ahead) - self._targets)
            moved = ahead - inverse @ (inputs.T @ errors + self._penalty[:, None] * ahead)
            ahead = moved + _MOMENTUM * (moved - self.parameters)
            self.parameters = moved
