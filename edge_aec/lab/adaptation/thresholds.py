"""Chooses each sound's threshold from held-out scores."""

from collections.abc import Sequence

import numpy as np

from edge_aec.features import Floats
from edge_aec.lab.adaptation.logistic import sigmoid

_CANDIDATES = np.linspace(0.15, 0.85, 71, dtype=np.float32)
# Chosen on validation audio. Doubt is in logits: new recordings differ by about that much.
_PRICE = 70  # of reporting every negative window
_CONFUSION_PRICE = 1  # of reporting every take of the other sounds
_MARGIN = 0.4  # the share of a weak take's score that is enough
_OWN_DOUBT = 1.0
_NEGATIVE_DOUBT = 0.3


def logit(probability: Floats | float) -> Floats:
    bounded = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.log(bounded / (1 - bounded))


def peak(logits: Floats, decays: Floats) -> Floats:
    """Return for each sound the logit of the highest running mean, as the decoder takes it."""
    mean = np.zeros(logits.shape[1], np.float32)
    highest = mean
    for scores in sigmoid(logits):
        mean = scores + (mean - scores) * decays
        highest = np.maximum(highest, mean)
    return logit(highest)


def choose_threshold(own: Floats, others: Floats, negatives: Sequence[Floats]) -> float:
    """Return the threshold at which recall is worth most, less the price of its mistakes.

    Recall counts by its root, so that a hard sound is not given up. An easy sound is held
    near its weaker takes, since a home has near relatives of it that the negatives lack.
    `own` and `others` are the peaks of takes, and `negatives` the logits of each set of windows.
    """

    def reported(logits: Floats, doubt: float) -> Floats:
        return sigmoid((logits[:, None] - logit(_CANDIDATES)) / doubt).sum(axis=0)

    worth = 2 * np.sqrt(reported(own, _OWN_DOUBT) / len(own))
    worth -= _CONFUSION_PRICE * reported(others, _NEGATIVE_DOUBT) / max(len(others), 1)
    for windows in negatives:
        worth -= _PRICE * reported(windows, _NEGATIVE_DOUBT) / max(len(windows), len(negatives[0]))
    lowest = _MARGIN * np.percentile(sigmoid(own), 10)
    return round(float(max(_CANDIDATES[worth.argmax()], lowest)), 2)
