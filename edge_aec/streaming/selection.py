"""Applies a user's choice of sounds and thresholds to a model's rules."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypedDict

import numpy as np

from edge_aec.decoding.rules import FIRE_ALARM, SMOKE_ALARM, Role, RuleSet, compile_rules
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model

ALL = "all"


class Selection(TypedDict, total=False):
    """The keywords that `Detector`, `detect`, `listen` and `alisten` share."""

    labels: Iterable[str] | None
    thresholds: Mapping[str, float] | None
    sensitivity: float
    muted: Iterable[str]


def select(
    model: Model,
    labels: Iterable[str] | None = None,
    thresholds: Mapping[str, float] | None = None,
    sensitivity: float = 0.5,
    muted: Iterable[str] = (),
) -> RuleSet:
    """Compile a user's selection into the rules that the decoder follows.

    A named sound brings its default descendants, and its ancestors as mere groupings.
    """
    tree = model.tree
    rules = model.spec.rules
    thresholds = thresholds or {}
    for name, value in {**thresholds, "the sensitivity": sensitivity}.items():
        check_level(name, value)
    named = tree.mask(thresholds)
    wanted = np.array([rule.default for rule in rules])
    if labels is not None:
        chosen = _as_set(labels)
        listed = tree.mask(chosen - {ALL})
        named |= listed
        wanted = np.ones_like(wanted) if ALL in chosen else wanted & tree.with_descendants(listed)
    audible = ~tree.with_descendants(tree.mask(_as_set(muted)))
    has_both_alarms = {SMOKE_ALARM, FIRE_ALARM} <= tree.paths.keys()
    if has_both_alarms and not audible[tree.index(SMOKE_ALARM)]:
        wanted &= ~tree.with_descendants(tree.mask([FIRE_ALARM]))  # or it would take over
    named &= audible
    wanted = (wanted & audible) | named
    starts_alone = named | (wanted & np.array([rule.alone for rule in rules]))
    roles = list(map(_role, tree.with_ancestors(wanted), starts_alone))
    levels = [
        thresholds.get(label, _scale_threshold(rule.threshold, sensitivity))
        for label, rule in zip(tree.labels, rules, strict=True)
    ]
    if has_both_alarms and FIRE_ALARM in thresholds:  # it may lower the shared one, never raise it
        smoke = tree.index(SMOKE_ALARM)
        levels[smoke] = min(levels[smoke], thresholds[FIRE_ALARM])
    sounds = model.custom_scorer.classes.sounds if model.custom_scorer else ()
    taught = [sound.label for sound in sounds if sound.examples]
    return compile_rules(tree, model.spec.geometry, rules, roles, levels, taught)


def check_level(name: str, value: object) -> None:
    """Raise unless a threshold or a sensitivity lies between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ConfigError(f"{value!r} is out of range for {name}; use a value between 0 and 1")


def _as_set(labels: Iterable[str]) -> set[str]:
    return {labels} if isinstance(labels, str) else set(labels)


def _role(reports: bool, starts_alone: bool) -> Role:
    if starts_alone:
        return Role.ON
    return Role.GROUP if reports else Role.OFF


def _scale_threshold(threshold: float, sensitivity: float) -> float:
    """Scale a threshold's odds by the sensitivity, so that it stays between 0 and 1."""
    odds = math.sqrt((1 - sensitivity) / sensitivity)
    return odds / (odds + 1 / threshold - 1)
