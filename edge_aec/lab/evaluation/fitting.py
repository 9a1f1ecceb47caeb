"""Chooses the rules of several sounds, so that one budget of false events buys the most recall.

A false event has one price for all sounds. Each sound takes the rule whose recall, weighted by what
a miss costs, is worth most at that price. A fit always flatters the clips that it has seen, so the
price is the lowest at which the budget holds under cross-validation.
"""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from edge_aec.decoding.rules import Rule
from edge_aec.errors import ConfigError
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.ground_truth import Mask
from edge_aec.lab.evaluation.rule_trials import Take, run_trials
from edge_aec.lab.evaluation.tuning import HIGHEST
from edge_aec.model.model import Model
from edge_aec.utils.toml import Settings

_MASKERS = ((("speech", 0.5),), (("speech", 0.8), ("music", 0.4)))
_MASKER_MARGIN = 0.02  # of recall, by which a rule with maskers must beat one without
_THRESHOLD_STEP = 0.16  # in log odds
_BLUR_STEPS = 2  # there are few clips, so each threshold borrows from its neighbours
_UNSEEN = 0.3  # false events assumed at a threshold of 0.5, and more below it, beside those seen
_ELSEWHERE = 0.05  # the weight of a false event outside the everyday clips
_RECALL_POWER = 0.5  # the first clips found are worth most, so no sound is given up for the rest
_PRICES = np.geomspace(1e-4, 3, 150)
_FOLDS = 5
log = logging.getLogger(__name__)

Values = NDArray[np.float64]
Numbers = NDArray[np.intp]


class FittedSound(Settings, frozen=True):
    miss_cost: Annotated[float, Meta(gt=0)] = 1
    children: tuple[str, ...] = ()  # they share its threshold and maskers
    excused: tuple[str, ...] = ()


class Fit(Settings, frozen=True):
    false_per_hour: Annotated[float, Meta(ge=0)]
    sounds: Annotated[dict[str, FittedSound], Meta(min_length=1)]
    sources: tuple[str, ...] = ()  # whose negatives are everyday listening; by default, all

    def is_everyday(self, clip: Clip) -> bool:
        """Say whether the clip is one of those in which the budget holds."""
        is_negative = clip.negative or clip.events == ()
        return is_negative and (clip.source in self.sources or not self.sources)


class _Performance(NamedTuple):
    """Each value is an array over the prices."""

    recall: Values
    television_recall: Values
    false_per_hour: Values


class _SoundFitter:
    """Knows what each rule that one sound may have did in each take."""

    def __init__(self, model: Model, sound: str, fit: Fit, takes: Sequence[Take]) -> None:
        settings = fit.sounds[sound]
        self._miss_cost = settings.miss_cost
        self._television = np.array([take.television for take in takes])
        self._hours = np.array([_everyday_hours(take, fit) for take in takes])
        own = {x: model.spec.rules[model.tree.index(x)] for x in (sound, *settings.children)}
        self._thresholds = np.array(_thresholds(own[sound].threshold))
        choices = [own[sound].maskers]
        if self._television.any():
            choices += [x for x in _MASKERS if all(label in model.tree.paths for label, _ in x)]
        self.trials = [
            {x: replace(rule, threshold=threshold, maskers=maskers) for x, rule in own.items()}
            for maskers in choices
            for threshold in self._thresholds.tolist()
        ]
        self._outcomes = run_trials(model, sound, self.trials, takes, settings.excused)
        positive = self._outcomes.positive
        if not positive.any():
            fix = "add some, or give it a budget in [budgets] instead"
            raise ConfigError(f"{sound} cannot be fitted: no validation clip has it; {fix}")
        # A source with a hundred clips of one cat must not outvote all the others.
        sizes = Counter(take.clip.source for take in compress(takes, positive))
        self._weights = np.array([max(1, sizes[take.clip.source]) ** -0.5 for take in takes])

    def best_trials(self, among: Mask) -> Numbers:
        """Return the trial that is worth most at each price, judging by some of the takes."""
        positive, found, false = self._outcomes
        conditions = [among & positive & x for x in (~self._television, self._television)]
        recalls = [np.average(found[x], 0, self._weights[x]) for x in conditions if x.any()]
        recall = self._blur(np.mean(recalls or [np.zeros(len(self.trials))], axis=0))
        recall[1:] = np.maximum(0, recall[1:] - _MASKER_MARGIN)
        seen = self._blur(np.where(self._hours > 0, 1, _ELSEWHERE)[among] @ false[among])
        expected = seen + _UNSEEN * (1 - self._thresholds) / self._thresholds
        worth = self._miss_cost * recall.ravel() ** _RECALL_POWER
        return np.asarray((worth - np.outer(_PRICES, expected)).argmax(axis=1))

    def measure(self, folds: Numbers | None = None) -> _Performance:
        """Measure the best trials on the takes that chose them, or else on each fold left out."""
        positive, found, false = self._outcomes
        if folds is None:
            chosen = self.best_trials(np.ones_like(positive))[None]
        else:
            chosen = np.array([self.best_trials(folds != fold) for fold in range(_FOLDS)])[folds]
        found = np.take_along_axis(found, chosen, axis=1)
        false = np.take_along_axis(false, chosen, axis=1)
        quiet, television = (
            found[positive & x].sum(axis=0) / max(1, np.count_nonzero(positive & x))
            for x in (~self._television, self._television)
        )
        return _Performance(
            quiet, television, false[self._hours > 0].sum(axis=0) / self._hours.sum()
        )

    def _blur(self, by_trial: Values) -> Values:
        """Average over neighbouring thresholds. The result is (choices of maskers, thresholds)."""
        places = np.arange(len(self._thresholds))
        weights = np.exp(-(((places[:, None] - places) / _BLUR_STEPS) ** 2) / 2)
        return np.asarray(by_trial.reshape(-1, len(places)) @ weights / weights.sum(axis=0))


def fit_rules(model: Model, takes: Sequence[Take], fit: Fit) -> dict[str, Rule]:
    """Fit each sound's threshold and maskers, and log what they achieve."""
    if not any(_everyday_hours(take, fit) for take in takes):
        fix = "mark some as `negative` or label them `background`, and check [fit] sources"
        raise ConfigError(f"no validation clip counts towards the budget of [fit]; {fix}")
    fitters = {sound: _SoundFitter(model, sound, fit, takes) for sound in fit.sounds}
    by_clip = _folds([take.clip.recording or take.clip.path.name for take in takes])
    by_source = _folds([take.clip.source for take in takes])
    fitted, other_clips, other_sources = (
        _overall([fitter.measure(folds) for fitter in fitters.values()])
        for folds in (None, by_clip, by_source)
    )
    rates = np.maximum(fitted.false_per_hour, other_clips.false_per_hour)
    price = _lowest_price(rates, fit.false_per_hour)
    rules: dict[str, Rule] = {}
    for sound, fitter in fitters.items():
        rules |= fitter.trials[fitter.best_trials(np.ones(len(takes), bool))[price]]
        maskers = "".join(f", {label} +{share:.0%}" for label, share in rules[sound].maskers)
        _log(f"{sound} at {rules[sound].threshold:.2f}{maskers}", fitter.measure(), price)
    _log("all fitted sounds", fitted, price)
    _log("on recordings left out of the fit", other_clips, price)
    _log("on sources left out of the fit", other_sources, price)
    for budget in (2 * fit.false_per_hour, 4 * fit.false_per_hour):
        _log(f"left out, with a budget of {budget:g}", other_clips, _lowest_price(rates, budget))
    if rates[price] > fit.false_per_hour:
        message = "[fit] misses its budget: %.1f false events an hour at best; raise the budget"
        log.warning(message, rates[price])
    return rules


def _everyday_hours(take: Take, fit: Fit) -> float:
    return take.scores.samples / SAMPLE_RATE / 3600 if fit.is_everyday(take.clip) else 0.0


def _thresholds(lowest: float) -> list[float]:
    """List thresholds from `lowest` to at most HIGHEST, evenly spaced in log odds."""
    first, last = (math.log(x / (1 - x)) for x in (lowest, HIGHEST))
    log_odds = np.arange(first + _THRESHOLD_STEP, last, _THRESHOLD_STEP)
    return [lowest, *(max(lowest, round(1 / (1 + math.exp(-x)), 3)) for x in log_odds)]


def _folds(names: Sequence[str]) -> Numbers:
    return np.array([zlib.crc32(ascii(name).encode()) % _FOLDS for name in names])


def _overall(sounds: Sequence[_Performance]) -> _Performance:
    recalls, television_recalls, rates = np.array(sounds).swapaxes(0, 1)
    return _Performance(recalls.mean(axis=0), television_recalls.mean(axis=0), rates.sum(axis=0))


def _lowest_price(rates: Values, budget: float) -> int:
    """Find the first price that meets the budget, or else the first that comes nearest."""
    return int(np.maximum(rates, budget).argmin())


def _log(subject: str, performance: _Performance, price: int) -> None:
    message = "%s: recall %.2f, %.2f with a television, %.1f false an hour"
    log.info(message, subject, *(values[price] for values in performance))
