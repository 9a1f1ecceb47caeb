"""How each sound's scores become events: as a model file says it, and as the decoder needs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, NamedTuple

from msgspec import Meta

from edge_aec.decoding.patterns import PatternName
from edge_aec.features import Geometry
from edge_aec.ontology import Tree
from edge_aec.utils.toml import Settings

PARENT_WAIT_SECONDS = 0.32  # how long a parent waits for a child before it starts alone

Seconds = Annotated[float, Meta(ge=0, le=3600)]


class Role(Enum):
    """Whether a node reports events."""

    OFF = "off"
    GROUP = "group"  # only together with a sound below it
    ON = "on"


class Rule(Settings, frozen=True, omit_defaults=True):
    """What a model file says about one node. A user's selection never changes it."""

    default: bool = False  # it reports without being asked to
    alone: bool = True  # false for a mere grouping, which starts only with a child
    threshold: Annotated[float, Meta(gt=0, lt=1)] = 0.5
    smoothing: Seconds = 0.15  # the time constant of the running mean that meets the threshold
    pulsed: bool = False  # the mean holds through pauses, which are part of the sound
    # Sounds that it is mistaken for, and the share of their score that counts against it.
    rivals: tuple[tuple[str, Annotated[float, Meta(ge=0, le=1)]], ...] = ()
    shortest: Seconds = 0.16
    gap: Seconds = 0.8  # a shorter pause does not end an event
    pattern: PatternName | None = None  # an alarm timing that starts it too


@dataclass(frozen=True, slots=True)
class CompiledRule:
    """One node's rule with the user's selection applied. Lengths are in samples."""

    role: Role
    threshold: float
    ema_decay: float  # the share of the running mean that survives a frame
    pulsed: bool
    rivals: tuple[tuple[int, float], ...]  # by node index
    min_duration: int
    parent_wait: int
    candidate_timeout: int  # how long a candidate that is no event yet may be inactive
    max_gap: int


class RuleSet(NamedTuple):
    """All that a decoder needs to know."""

    tree: Tree
    geometry: Geometry
    by_node: tuple[CompiledRule, ...]

    def reporting_labels(self) -> list[str]:
        """List the sounds that can have events, groupings included."""
        pairs = zip(self.tree.labels, self.by_node, strict=True)
        return [label for label, rule in pairs if rule.role is not Role.OFF]


def compile_rules(
    tree: Tree,
    geometry: Geometry,
    rules: Sequence[Rule],
    roles: Sequence[Role],
    thresholds: Sequence[float],
) -> RuleSet:
    """Combine the timing of `rules` with a role and a threshold for each node.

    No ancestor of a node that reports may be OFF.
    """
    rate = geometry.sample_rate
    parents = {
        node.parent for node, role in zip(tree.nodes, roles, strict=True) if role is not Role.OFF
    }
    by_node = tuple(
        CompiledRule(
            role=role,
            threshold=threshold,
            ema_decay=math.exp(-geometry.frame / max(rule.smoothing * rate, 1)),
            pulsed=rule.pulsed,
            rivals=tuple((tree.index(rival), share) for rival, share in rule.rivals),
            min_duration=round(rule.shortest * rate),
            parent_wait=round(PARENT_WAIT_SECONDS * rate) if label in parents else 0,
            candidate_timeout=round(min(rule.gap, 2 * rule.smoothing) * rate),
            max_gap=round(rule.gap * rate),
        )
        for label, rule, role, threshold in zip(tree.labels, rules, roles, thresholds, strict=True)
    )
    return RuleSet(tree, geometry, by_node)
