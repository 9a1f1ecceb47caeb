"""How each sound's scores become events: as a model file says it, and as the decoder needs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, NamedTuple

from msgspec import Meta
from msgspec.structs import replace

from edge_aec.decoding.patterns import PatternName
from edge_aec.features import Geometry
from edge_aec.ontology import Tree
from edge_aec.utils.toml import Settings

PARENT_WAIT_SECONDS = 0.32  # how long a parent waits for a child before it starts alone

SMOKE_ALARM = "smoke_alarm"
FIRE_ALARM = "fire_alarm"
CO_ALARM = "co_alarm"
LIFE_SAFETY = (SMOKE_ALARM, FIRE_ALARM, CO_ALARM)
EVIDENCE_SECONDS = 7.0  # longer than an appliance's signal, and than two groups of T3
CONTESTED_SECONDS = 30.0  # how long an alarm must go on if another sound explains it
_LONGEST_REST = 2.5  # seconds; it outlasts the pause of T3, but not that of T4
# The pattern of a rule that names none, and a gap that outlasts two of its cycles.
_PATTERNS: dict[str, tuple[PatternName, float]] = {
    SMOKE_ALARM: ("t3", 9),
    CO_ALARM: ("t4", 13),
    "low_battery": ("chirp", 140),
}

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
    # Sounds that lower its score, and the share by which it is raised at their full score.
    maskers: tuple[tuple[str, Annotated[float, Meta(ge=0, le=1)]], ...] = ()
    shortest: Seconds = 0.16
    gap: Seconds = 0.8  # a shorter pause does not end an event
    pattern: PatternName | None = None  # an alarm timing that starts it too
    evidence: Seconds | None = None  # how long it must go on; `complete_rules` has the default

    @property
    def other_sounds(self) -> list[str]:
        """List the sounds whose scores this rule reads."""
        return [label for label, _ in (*self.rivals, *self.maskers)]


@dataclass(frozen=True, slots=True)
class CompiledRule:
    """One node's rule with the user's selection applied. Lengths are in samples."""

    role: Role
    threshold: float
    ema_decay: float  # the share of the running mean that survives a frame
    pulsed: bool
    rivals: tuple[tuple[int, float], ...]  # by node index
    maskers: tuple[tuple[int, float], ...]
    min_duration: int
    parent_wait: int
    candidate_timeout: int  # how long a candidate that is no event yet may be inactive
    max_gap: int
    pattern: PatternName | None
    reports_as: int  # the node that its scores and its pattern start; nearly always itself
    heard_in: tuple[int, ...]  # the nodes whose scores add up to its own; none for a mere pattern
    evidence: int  # if not 0, this replaces the running mean
    contested_evidence: int
    taught: tuple[int, ...]  # sounds that contest it while they score,
    exclusive: tuple[int, ...]  # and alarms that do while they are open


class RuleSet(NamedTuple):
    """All that a decoder needs to know."""

    tree: Tree
    geometry: Geometry
    by_node: tuple[CompiledRule, ...]

    def reporting_labels(self) -> list[str]:
        """List the sounds that can have events, groupings included."""
        pairs = zip(self.tree.labels, self.by_node, strict=True)
        return [label for label, rule in pairs if rule.role is not Role.OFF]


def complete_rules(tree: Tree, rules: Sequence[Rule]) -> list[Rule]:
    """Give alarms their pattern and their evidence, where the model file does not state them."""
    lasting = {SMOKE_ALARM, FIRE_ALARM}.intersection(tree.labels)
    if lasting:  # in other trees, such as DESED's, an alarm can be one ring
        lasting.add("alarm")
    stated = {rule.pattern for rule in rules}
    completed = []
    for label, rule in zip(tree.labels, rules, strict=True):
        evidence = rule.evidence
        if evidence is None:
            evidence = EVIDENCE_SECONDS if label in lasting else 0
        pattern = rule.pattern
        gap = rule.gap
        if pattern is None and label in _PATTERNS and _PATTERNS[label][0] not in stated:
            pattern, shortest_gap = _PATTERNS[label]
            gap = max(gap, shortest_gap)
        completed.append(replace(rule, evidence=evidence, pattern=pattern, gap=gap))
    return completed


def compile_rules(
    tree: Tree,
    geometry: Geometry,
    rules: Sequence[Rule],
    roles: Sequence[Role],
    thresholds: Sequence[float],
    taught: Sequence[str] = (),
) -> RuleSet:
    """Combine the timing of `rules` with a role and a threshold for each node.

    No ancestor of a node that reports may be OFF. Smoke and fire alarms are one sound, which
    reports as the first of the two that is ON. `taught` are the sounds that a user added.
    """
    rate = geometry.sample_rate
    parents = {
        node.parent for node, role in zip(tree.nodes, roles, strict=True) if role is not Role.OFF
    }
    alarms = [tree.index(label) for label in LIFE_SAFETY if label in tree.paths]
    fires = tuple(node for node in alarms if tree.labels[node] != CO_ALARM)
    fire = next((node for node in fires if roles[node] is Role.ON), None)
    unrelated = tuple(tree.index(x) for x in taught if set(LIFE_SAFETY).isdisjoint(tree.paths[x]))
    by_node = []
    for node, rule in enumerate(complete_rules(tree, rules)):
        is_parent = tree.labels[node] in parents
        role = roles[node]
        reports_as = node
        heard_in: tuple[int, ...] = () if rule.pattern in ("t4", "chirp") else (node,)
        if fire is not None and node in fires:
            reports_as = fire
            heard_in = fires
            if node != fire:
                role = Role.GROUP if is_parent else Role.OFF
        timeout = _LONGEST_REST if rule.evidence else min(rule.gap, 2 * rule.smoothing)
        compiled = CompiledRule(
            role=role,
            threshold=thresholds[node],
            ema_decay=math.exp(-geometry.frame / max(rule.smoothing * rate, 1)),
            pulsed=rule.pulsed,
            rivals=tuple((tree.index(rival), share) for rival, share in rule.rivals),
            maskers=tuple((tree.index(masker), share) for masker, share in rule.maskers),
            min_duration=round(rule.shortest * rate),
            parent_wait=round(PARENT_WAIT_SECONDS * rate) if is_parent else 0,
            candidate_timeout=round(timeout * rate),
            max_gap=round(rule.gap * rate),
            pattern=rule.pattern,
            reports_as=reports_as,
            heard_in=heard_in,
            evidence=round((rule.evidence or 0) * rate),
            contested_evidence=round(CONTESTED_SECONDS * rate),
            taught=unrelated,
            exclusive=tuple(x for x in alarms if x != node) if node in alarms else (),
        )
        by_node.append(compiled)
    return RuleSet(tree, geometry, tuple(by_node))
