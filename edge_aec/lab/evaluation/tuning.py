"""Raises each threshold until the decoder keeps within a budget of false events."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.decoder import Decoder
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.evaluation.frame_scores import FrameScores, decode
from edge_aec.model.model import Model
from edge_aec.model.spec import Rule
from edge_aec.ontology import Tree
from edge_aec.utils.toml import Settings

HIGHEST = 0.95
_HALVINGS = 6


class Budget(Settings, frozen=True):
    false_per_hour: float
    excused: tuple[str, ...] = ()  # other labels of clips in which the sound is no mistake


def tune(
    model: Model,
    clips: Sequence[FrameScores],
    labels: Sequence[tuple[str, ...]],
    budgets: Mapping[str, Budget],
) -> tuple[Rule, ...]:
    """Each rule's own threshold is the lowest that it can get."""
    tree, rules = model.tree, model.spec.rules
    nodes = [tree.index(label) for label in budgets]
    given = np.array([tree.mask(own) for own in labels])
    # wrong[clip, sound]: the clip has no label on that sound's branch, and none that excuses it.
    wrong = np.ones((len(clips), len(nodes)), bool)
    for i, (label, budget) in enumerate(budgets.items()):
        related = tree.with_descendants(tree.mask([label, *budget.excused]))
        wrong[:, i] = ~given[:, related | tree.on_path[nodes[i]]].any(axis=1)
    hours = np.array([clip.samples for clip in clips]) @ wrong / SAMPLE_RATE / 3600
    allowed = hours * [budget.false_per_hour for budget in budgets.values()]

    # As roots, the sounds cannot start one another, so one pass tries a threshold for each.
    flat = Tree([replace(node, parent=None) for node in tree.nodes])
    unaided = [clip._replace(sightings=[]) for clip in clips]  # no threshold governs a pattern

    def within_budget(thresholds: np.ndarray) -> np.ndarray:
        trial = [replace(rule, default=False) for rule in rules]
        for node, threshold in zip(nodes, thresholds.tolist(), strict=True):
            trial[node] = replace(rules[node], default=True, alone=True, threshold=threshold)
        counts = np.zeros(wrong.shape)
        for clip, events in enumerate(decode(Decoder(model.spec, flat, trial, ""), unaided)):
            for event in events:
                counts[clip, nodes.index(tree.index(event.label))] += event.kind == "start"
        return np.asarray((counts * wrong).sum(axis=0) <= allowed)

    low = np.array([rules[node].threshold for node in nodes])
    high = np.where(within_budget(low), low, np.maximum(low, HIGHEST))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        quiet = within_budget(middle)
        low, high = np.where(quiet, low, middle), np.where(quiet, middle, high)
    tuned = dict(zip(nodes, high.round(3).tolist(), strict=True))
    return tuple(replace(r, threshold=tuned.get(i, r.threshold)) for i, r in enumerate(rules))
