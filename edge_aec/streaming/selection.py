"""Applies a user's choice of sounds and thresholds to a model's rules."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import TypedDict

import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.rules import (
    CO_ALARM,
    FIRE_ALARM,
    SMOKE_ALARM,
    Role,
    Rule,
    RuleSet,
    compile_rules,
)
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.ontology import Tree

ALL = "all"
DEFAULT = "default"
_USUAL_SENSITIVITY = 0.5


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

    A named sound brings its default descendants, and its ancestors as mere groupings. A low
    sensitivity leaves the alarms as they are.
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
        listed = tree.mask(chosen - {ALL, DEFAULT})
        named |= listed
        if ALL in chosen:
            wanted = np.ones_like(wanted)
        elif DEFAULT not in chosen:
            wanted &= tree.with_descendants(listed)
    silenced = _as_set(muted or ())
    audible = ~tree.with_descendants(tree.mask(silenced))
    has_both_alarms = {SMOKE_ALARM, FIRE_ALARM} <= tree.paths.keys()
    if has_both_alarms and not audible[tree.index(SMOKE_ALARM)]:
        wanted &= ~tree.with_descendants(tree.mask([FIRE_ALARM]))  # or it would take over
        silenced.add(FIRE_ALARM)
    named &= audible
    wanted = (wanted & audible) | named
    starts_alone = named | (wanted & np.array([rule.alone for rule in rules]))
    roles = list(map(_role, tree.with_ancestors(wanted), starts_alone))
    levels = []
    for label, rule in zip(tree.labels, rules, strict=True):
        own = max(sensitivity, _USUAL_SENSITIVITY) if "alarm" in tree.paths[label] else sensitivity
        levels.append(thresholds.get(label, _scale_threshold(rule.threshold, own)))
    if has_both_alarms and FIRE_ALARM in thresholds:  # it may lower the shared one, never raise it
        smoke = tree.index(SMOKE_ALARM)
        levels[smoke] = min(levels[smoke], thresholds[FIRE_ALARM])
    discounted = _discount_muted(tree, rules, silenced)
    return compile_rules(tree, model.spec.geometry, discounted, roles, levels, taught_labels(model))


def select_by_keywords(model: Model, selection: Selection) -> RuleSet:
    """Do what `select` does with a caller's keywords, which may be misspelt or of other types."""
    for keyword, value in selection.items():
        if keyword not in Selection.__annotations__:
            known = ", ".join(Selection.__annotations__)
            hint = " (did you mean 'sample_rate'?)" if keyword in ("sr", "fs", "rate") else ""
            raise ConfigError(f"{keyword}= is not taken{hint}; sounds are chosen with {known}")
        if keyword == "thresholds" and not isinstance(value, Mapping | None):
            raise ConfigError(f"thresholds is {value!r}; give a mapping, such as {{'bark': 0.4}}")
    return select(model, **selection)


def taught_labels(model: Model) -> list[str]:
    """List the sounds that were taught from examples, and not just given counter-examples."""
    sounds = model.custom_scorer.classes.sounds if model.custom_scorer else ()
    return [sound.label for sound in sounds if sound.examples]


def missing_alarms(model: Model, reporting: Collection[str]) -> list[str]:
    """List the life-safety alarms that the model has on by default, and these sounds leave out."""
    tree = model.tree
    covered = {*reporting, SMOKE_ALARM} if FIRE_ALARM in reporting else reporting
    known = (label for label in (SMOKE_ALARM, CO_ALARM) if label in tree.paths)
    return [x for x in known if model.spec.rules[tree.index(x)].default and x not in covered]


def missing_alarms_notice(model: Model, labels: Iterable[str] | None) -> str | None:
    """Word a warning if a choice of labels leaves life-safety alarms out."""
    if missing := missing_alarms(model, select(model, labels).reporting_labels()):
        fix = f"add `alarm` or `{DEFAULT}` to the labels"
        return f"the labels leave out {' and '.join(missing)}, which will not be reported; {fix}"
    return None


def check_level(name: str, value: object) -> None:
    """Raise unless a threshold or a sensitivity lies between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise ConfigError(f"{value!r} is out of range for {name}; use a value between 0 and 1")


def _discount_muted(tree: Tree, rules: Sequence[Rule], muted: set[str]) -> list[Rule]:
    """Count each muted sound against its ancestors, or a muted bark would be reported as a dog."""
    discounted = list(rules)
    for label in sorted(muted):
        ancestors = tree.paths[label][:-1]
        if muted.isdisjoint(ancestors):
            for node in map(tree.index, ancestors):
                rule = discounted[node]
                discounted[node] = replace(rule, rivals=(*rule.rivals, (label, 1.0)))
    return discounted


def _as_set(labels: Iterable[str]) -> set[str]:
    listed = (
        list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
    )
    if not all(isinstance(label, str) for label in listed):
        raise ConfigError(f"{labels!r} does not name sounds; give labels, such as ['bark']")
    return set(listed)


def _role(reports: bool, starts_alone: bool) -> Role:
    if starts_alone:
        return Role.ON
    return Role.GROUP if reports else Role.OFF


def _scale_threshold(threshold: float, sensitivity: float) -> float:
    """Scale a threshold's odds by the sensitivity, so that it stays between 0 and 1."""
    odds = math.sqrt((1 - sensitivity) / sensitivity)
    return odds / (odds + 1 / threshold - 1)
