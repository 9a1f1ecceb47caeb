"""Raises each threshold until the decoder keeps within a budget of false events."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import Role, Rule, compile_rules
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.false_events import can_be_false, false_events
from edge_aec.lab.evaluation.frame_scores import FrameScores, decode
from edge_aec.model.model import Model
from edge_aec.ontology import Tree
from edge_aec.utils.toml import Settings

HIGHEST = 0.95
_HALVINGS = 6
log = logging.getLogger(__name__)


class Budget(Settings, frozen=True):
    false_per_hour: float
    excused: tuple[str, ...] = ()  # other labels of clips in which the sound is no mistake


def tune(
    model: Model,
    clips: Sequence[Clip],
    scores: Sequence[FrameScores],
    budgets: Mapping[str, Budget],
) -> tuple[Rule, ...]:
    """Find by bisection the lowest thresholds that meet the budgets.

    No threshold goes below the one that its rule already has. `clips` are from `scorable_clips`.
    A budget that cannot be met gives a warning, and the threshold HIGHEST.
    """
    tree = model.tree
    rules = model.spec.rules
    nodes = [tree.index(label) for label in budgets]
    excused = {label: budget.excused for label, budget in budgets.items()}
    tree.mask(x for labels in excused.values() for x in labels)  # raises on an unknown label
    hours = []
    for label, budget in budgets.items():
        samples = sum(
            own.samples
            for clip, own in zip(clips, scores, strict=True)
            if can_be_false(tree, clip, label, budget.excused)
        )
        hours.append(samples / SAMPLE_RATE / 3600)
    allowed = np.multiply(hours, [budget.false_per_hour for budget in budgets.values()])

    # As roots, the sounds cannot start one another, so one pass tries a threshold for each.
    flat_tree = Tree([replace(node, parent=None) for node in tree.nodes])
    roles = [Role.ON if label in budgets else Role.OFF for label in tree.labels]
    # No threshold governs an alarm pattern.
    without_patterns = [own._replace(matches=[]) for own in scores]

    def count_false(thresholds: np.ndarray) -> np.ndarray:
        trial = np.ones(len(tree))
        trial[nodes] = thresholds
        compiled = compile_rules(flat_tree, model.spec.geometry, rules, roles, trial.tolist())
        decoded = decode(Decoder(compiled), without_patterns)
        counts = Counter(
            event.label
            for clip, detections in zip(clips, decoded, strict=True)
            for event in false_events(tree, clip, detections, excused)
        )
        return np.array([counts[label] for label in budgets])

    low = np.array([rules[node].threshold for node in nodes])
    high = np.where(count_false(low) <= allowed, low, np.maximum(low, HIGHEST))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        met = count_false(middle) <= allowed
        low = np.where(met, low, middle)
        high = np.where(met, middle, high)
    for label, threshold, count, heard, most in zip(
        budgets, high, count_false(high), hours, allowed, strict=True
    ):
        if count > most:
            log.warning(
                "%s misses its budget: %.1f false events an hour even at the threshold %.2f, "
                "where it will find little; raise its budget, excuse a label or train on more",
                *(label, count / heard, threshold),
            )
        elif not heard:
            log.warning("%s was not tuned: no validation clip lacks it; add some", label)
        else:
            log.info("%s: threshold %.2f, %.1f false an hour", label, threshold, count / heard)
    tuned = dict(zip(nodes, high.round(3).tolist(), strict=True))
    return tuple(
        replace(rule, threshold=tuned.get(node, rule.threshold)) for node, rule in enumerate(rules)
    )
