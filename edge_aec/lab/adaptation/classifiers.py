"""Fits a classifier for each sound, and scores every take by classifiers that never heard it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.features import Floats
from edge_aec.lab.adaptation.logistic import LogisticRegression
from edge_aec.lab.adaptation.windows import Playing
from edge_aec.lab.evaluation.ground_truth import Mask

STEPS = 60
_FOLDS = 5
_STRIDE = 2  # windows overlap, so fitting needs only every second one
_SOUNDING = 1 / 30  # of the loudest window's power
_QUIET = 1 / 300
# Each sound's own takes weigh 1 together.
_EVERYDAY_WEIGHT = 50
_OTHER_SOUND_WEIGHT = 2
_ALL_OTHERS_WEIGHT = 20


class EmbeddedTake(NamedTuple):
    """A take as the network heard it: first unchanged, and then in variants."""

    variants: list[Playing]
    positive: Mask  # for each sound
    negative: Mask
    recording: str


class Fitted(NamedTuple):
    parameters: Floats  # (features + 1, sounds), fitted on everything
    takes: list[list[Floats]]  # held-out logits (steps, sounds) of each example's variants
    negatives: list[Floats]  # held-out logits of each set of negative windows


def fit(
    examples: Sequence[EmbeddedTake], negatives: Sequence[Floats], steps: int = STEPS
) -> Fitted:
    """Cross-validate, and then fit on everything. The first of `negatives` is the bundled set."""
    rows = _Rows(examples, negatives)
    folds = _folds(examples)
    blocks = [np.arange(len(own)) * _FOLDS // max(len(own), 1) for own in negatives]
    takes: list[list[Floats]] = [[] for _ in examples]
    everyday = [np.empty((len(own), len(examples[0].positive)), np.float32) for own in negatives]
    for fold in range(_FOLDS):
        parameters = rows.fit(folds != fold, np.concatenate(blocks) != fold, steps)
        for place in np.flatnonzero(folds == fold).tolist():
            takes[place] = [_logits(x.windows, parameters) for x in examples[place].variants]
        for logits, own, block in zip(everyday, negatives, blocks, strict=True):
            logits[block == fold] = _logits(own[block == fold], parameters)
    return Fitted(rows.fit(folds >= 0, np.concatenate(blocks) >= 0, steps), takes, everyday)


def _logits(windows: Floats, parameters: Floats) -> Floats:
    return windows @ parameters[:-1] + parameters[-1]


def _folds(examples: Sequence[EmbeddedTake]) -> NDArray[np.intp]:
    """Deal each sound's recordings out in turn."""
    dealt = Counter[int]()
    folds = dict[str, int]()
    for example in examples:
        if example.recording not in folds:
            sound = int(example.positive.argmax())
            folds[example.recording] = (sound + dealt[sound]) % _FOLDS
            dealt[sound] += 1
    return np.array([folds[example.recording] for example in examples])


class _Rows:
    """The windows of every playing of every take, and then the negative ones."""

    def __init__(self, examples: Sequence[EmbeddedTake], negatives: Sequence[Floats]) -> None:
        playings = [(place, x) for place, own in enumerate(examples) for x in own.variants]
        loudness = [x.loudness[1::_STRIDE] for _, x in playings]
        self._lengths = [len(own) for own in loudness]
        self._starts = np.cumsum([0, *self._lengths[:-1]])
        self._example = np.repeat([place for place, _ in playings], self._lengths)
        self._loudness = np.concatenate(loudness)[:, None]
        self._positive = np.array([x.positive for x in examples])[self._example]
        self._negative = np.array([x.negative for x in examples])[self._example]
        # The user's own windows weigh as bundled ones do, but no more than those in all.
        shares = [np.full(len(x), 1 / max(len(x), len(negatives[0]))) for x in negatives]
        self._shares = np.concatenate(shares)[:, None]
        self._inputs = np.concatenate([*(x.windows[1::_STRIDE] for _, x in playings), *negatives])

    def fit(self, examples: Mask, negatives: Mask, steps: int) -> Floats:
        """Fit on the chosen examples and negative windows.

        A label holds for some part of a take only. The first round takes that to be all that is
        loud, and the second weighs each window by its odds in the first.
        """
        chosen = examples[self._example, None]
        own = chosen & self._positive & (self._loudness > _SOUNDING)
        pauses = self._positive & (self._loudness < _QUIET)
        others = chosen & (self._negative | pauses)
        sounds = own.shape[1]
        weight = min(_OTHER_SOUND_WEIGHT * sounds, _ALL_OTHERS_WEIGHT) / chosen.sum()
        everyday = np.tile(_EVERYDAY_WEIGHT * self._shares * negatives[:, None], sounds)
        targets = np.concatenate([own, np.zeros(everyday.shape, bool)]).astype(np.float32)
        regression = LogisticRegression(self._inputs, targets)
        odds = own.astype(np.float32)
        for count in (steps - steps // 2, steps // 2):
            weights = np.concatenate([self._evened(odds) + weight * others, everyday])
            regression.fit(weights.astype(np.float32), count)
            odds = own * np.exp(regression.logits()[: len(own)])
        return regression.parameters

    def _evened(self, odds: Floats) -> Floats:
        """Scale the odds so that every playing weighs the same, and each sound weighs 1."""
        totals = np.repeat(np.add.reduceat(odds, self._starts), self._lengths, axis=0)
        shares = odds / np.maximum(totals, 1e-20)
        return shares / np.maximum(shares.sum(axis=0), 1)
