"""Applies a user's choice of sounds and thresholds to a model's rules."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypedDict

import numpy as np
from msgspec.structs import replace

from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.model.spec import Rule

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
) -> list[Rule]:
    """A named sound brings its default descendants, and its ancestors as mere groupings."""
    tree, rules, thresholds = model.tree, model.spec.rules, thresholds or {}
    for name, value in {**thresholds, "the sensitivity": sensitivity}.items():
        if not (isinstance(value, Real) and 0 < float(value) < 1):
            raise ConfigError(f"{value!r} is out of range for {name}; use a value between 0 and 1")
    wanted = np.array([rule.default for rule in rules])
    named = tree.mask(thresholds)
    if labels is not None:
        labels = {labels} if isinstance(labels, str) else set(labels)
        named |= tree.mask(labels - {ALL})
        wanted = (wanted & tree.with_descendants(tree.mask(labels - {ALL}))) | (ALL in labels)
    audible = ~tree.with_descendants(tree.mask([muted] if isinstance(muted, str) else muted))
    named &= audible
    wanted = (wanted & audible) | named
    reporting = tree.with_ancestors(wanted)
    # Sensitivity scales the odds of every threshold, so each stays between 0 and 1.
    odds = math.sqrt((1 - sensitivity) / sensitivity)
    return [
        replace(
            rule,
            default=bool(reporting[i]),
            alone=bool(named[i] or (wanted[i] and rule.alone)),
            threshold=thresholds.get(label, odds / (odds + 1 / rule.threshold - 1)),
        )
        for i, (label, rule) in enumerate(zip(tree.labels, rules, strict=True))
    ]
