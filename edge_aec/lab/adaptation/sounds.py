"""Decides from the data's labels which sounds are trained."""

import logging
from collections.abc import Mapping, Sequence
from difflib import get_close_matches

from edge_aec.decoding.rules import complete_rules
from edge_aec.errors import ConfigError, suggest
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.model.model import Model
from edge_aec.ontology import Node, Tree, slug
from edge_aec.streaming.selection import ALL, DEFAULT

_NEAR_MISS = 0.8  # the likeness of two names: `dorbell` has it, and `dishwasher` to `dishes` not
log = logging.getLogger(__name__)


def extend_tree(tree: Tree, clips: Sequence[Clip], parents: Mapping[str, str]) -> Tree:
    """Add a node for each label that the tree lacks. `parents` places some of them."""
    labels = LabelMap(tree)
    names = {slug(name): name for name in sorted({x for c in clips for x in labels.unknown(c)})}
    for label in names:
        if label in (ALL, DEFAULT):
            raise ConfigError(f"`{label}` names a choice of sounds; give yours another name")
        if near := get_close_matches(label, tree.labels, 1, _NEAR_MISS):
            log.warning("%s becomes a new sound; if you meant %r, rename it", label, near[0])
    placed = {slug(sound): slug(parent) for sound, parent in parents.items()}
    for label in placed.keys() - names.keys():
        raise ConfigError(f"--parent: {label} is no new sound of the data{suggest(label, names)}")
    new = (
        Node(label, name.replace("_", " ").capitalize(), placed.get(label))
        for label, name in names.items()
    )
    return Tree([*tree.nodes, *new], tree.credit)


def without_alarms(model: Model, sounds: Sequence[str]) -> list[str]:
    """Leave out the built-in sounds that rest on a pattern or on evidence: those never change."""
    rules = zip(model.tree.labels, complete_rules(model.tree, model.spec.rules), strict=True)
    alarms = {label for label, rule in rules if rule.pattern or rule.evidence}
    for label in sorted(alarms.intersection(sounds)):
        fix = f"to add your own, rename it and give --parent NAME={label}"
        log.warning("%s is not trained, since the built-in alarms never change; %s", label, fix)
    return [label for label in sounds if label not in alarms]
