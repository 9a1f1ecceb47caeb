"""Replays scored clips through the decoder under many rules for one sound."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.decoding.decoder import OFFSET_RATIO, Decoder
from edge_aec.decoding.rules import Role, Rule, compile_rules
from edge_aec.features import Geometry
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.false_events import can_be_false, false_events
from edge_aec.lab.evaluation.frame_scores import FrameScores, decode
from edge_aec.lab.evaluation.ground_truth import Mask
from edge_aec.model.model import Model
from edge_aec.ontology import Node, Tree

Trial = Mapping[str, Rule]  # for a sound, and for the children that can start it


class Take(NamedTuple):
    """One playing of a clip from `scorable_clips`."""

    clip: Clip
    scores: FrameScores
    television: bool = False
    unsure: frozenset[str] = frozenset()  # sounds that the clip may hold, whatever its labels say


class Outcomes(NamedTuple):
    positive: Mask  # (takes)
    found: Mask  # (takes, trials)
    false: NDArray[np.int32]  # (takes, trials); none are counted behind a television


def run_trials(
    model: Model, sound: str, trials: Sequence[Trial], takes: Sequence[Take], excused: Sequence[str]
) -> Outcomes:
    """Find which takes each trial detects the sound in, and count its false events."""
    tree = model.tree
    decoder, copies = _side_by_side(model.spec.geometry, sound, trials)
    columns = [tree.index(label) for label, _ in copies.values()]
    lowest = OFFSET_RATIO * min(rule.threshold for trial in trials for rule in trial.values())
    positive = np.array([any(sound in tree.paths[x] for x in take.clip.labels) for take in takes])
    found = np.zeros((len(takes), len(trials)), bool)
    false = np.zeros(found.shape, np.int32)
    for row, (clip, scores, television, unsure) in enumerate(takes):
        is_clear = not television and sound not in unsure
        is_judged = is_clear and can_be_false(tree, clip, sound, excused)
        if not (positive[row] or is_judged) or scores.fine[..., tree.index(sound)].max() < lowest:
            continue
        (detections,) = decode(
            decoder, [scores._replace(fine=scores.fine[..., columns], matches=[])]
        )
        for detection in detections:
            label, number = copies[detection.label]
            if label != sound:
                continue
            own = [detection._replace(label=sound)]
            if is_judged and false_events(tree, clip, own, {sound: excused}):
                false[row, number] += 1
            else:
                found[row, number] = True
    return Outcomes(positive, found, false)


def _side_by_side(
    geometry: Geometry, sound: str, trials: Sequence[Trial]
) -> tuple[Decoder, dict[str, tuple[str, int]]]:
    """Build one decoder that has a copy of the sound and its children for each trial.

    Also return, for each of its nodes in order, the original's label and the trial's number.
    """
    nodes = []
    rules = {}
    copies = {}
    for number, trial in enumerate(trials):
        for label, rule in trial.items():
            copy = f"{label}_{number}"
            nodes.append(Node(copy, parent=None if label == sound else f"{sound}_{number}"))
            rules[copy] = rule
            copies[copy] = (label, number)
    others = sorted({label for rule in rules.values() for label in rule.other_sounds})
    copies |= {label: (label, -1) for label in others}
    tree = Tree([*nodes, *map(Node, others)])
    ordered = [rules.get(label, Rule()) for label in tree.labels]
    roles = [Role.ON if label in rules else Role.OFF for label in tree.labels]
    compiled = compile_rules(tree, geometry, ordered, roles, [x.threshold for x in ordered])
    return Decoder(compiled), {label: copies[label] for label in tree.labels}
