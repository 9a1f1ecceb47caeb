"""The one causal decoder: scores in, hierarchical events out. Time is counted in samples.

It is a hysteresis. A node is active while its score is above OFFSET_RATIO of its threshold, and
each stretch of activity is a candidate that goes through these states:

    TENTATIVE -> CONFIRMED   its running mean meets the threshold, or an alarm pattern matches;
                             an alarm has evidence over time in place of the mean
    TENTATIVE -> dropped     it is inactive for its rule's `candidate_timeout`
    CONFIRMED -> OPEN        it has waited for a child; its `start` event goes out
    either    -> OPEN        a descendant opens
    OPEN      -> ended       it is inactive for over `max_gap`, and no child is open
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from edge_aec.decoding.patterns import PatternMatch, PatternName
from edge_aec.decoding.rules import CompiledRule, Role, RuleSet
from edge_aec.events import Event
from edge_aec.features import Floats

OFFSET_RATIO = 0.5
DRAIN = 0.25  # pauses are part of an alarm, so they count against it by only this share


class _CandidateState(Enum):
    TENTATIVE = auto()
    CONFIRMED = auto()
    OPEN = auto()


# Looking a member up on its class is slow in Python 3.11, and these are read for every frame.
_TENTATIVE = _CandidateState.TENTATIVE
_CONFIRMED = _CandidateState.CONFIRMED
_OPEN = _CandidateState.OPEN


@dataclass(slots=True)
class _Candidate:
    """A stretch in which a node is active."""

    onset: int
    offset: int
    state: _CandidateState = _TENTATIVE
    mean: float = 0.0
    peak: float = 0.0
    excess: float = 0.0  # an alarm's evidence: its score above the active level, times samples
    unexplained: int = 0  # its active frames without a taught sound, less twice those with
    pattern: PatternName | None = None
    start_at: int = 0  # set when it is confirmed
    id: int = 0  # set when it opens
    open_children: int = 0


class Decoder:
    """Compares all nodes at once; only the few that are active reach Python."""

    def __init__(self, rules: RuleSet, source: str = "") -> None:
        self.last_id = 0  # of the latest event
        self.now = 0  # the end of the scores so far
        self._origin = 0  # the start of the unbroken audio
        self._source = source
        tree = rules.tree
        self._tree = tree
        self._node_count = len(tree)
        self._paths = [list(map(tree.index, tree.paths[label])) for label in tree.labels]
        self._rate = rules.geometry.sample_rate
        self._step = rules.geometry.step
        self._frame = rules.geometry.frame
        self._delay = rules.geometry.delay
        self._candidates: dict[int, _Candidate] = {}
        self._interrupted: dict[int, _Candidate] = {}  # alarms that were gathering evidence
        self._last_offset = [0] * len(tree)
        self.set_rules(rules)

    def set_rules(self, rules: RuleSet) -> list[Event]:
        """Take other rules for the same model, and end the events that they switch off."""
        self._rules = rules.by_node
        self._reports_as = [rule.reports_as for rule in self._rules]
        levels = [
            OFFSET_RATIO * rule.threshold if rule.role is Role.ON and rule.heard_in else np.inf
            for rule in (self._rules[node] for node in self._reports_as)
        ]
        self._active_levels = np.array(levels, np.float32)
        events: list[Event] = []
        for node in sorted(self._candidates, reverse=True):
            if self._rules[node].role is Role.OFF:
                self._end(node, self.now, events)
        return events

    def push(
        self, fine: Floats, matches: Sequence[PatternMatch] = (), valid_samples: int = sys.maxsize
    ) -> list[Event]:
        """Decode scores of shape (steps, frames, nodes). Audio past `valid_samples` is padding."""
        events: list[Event] = []
        start = self.now
        self.now += len(fine) * self._step
        scores = fine.reshape(-1, fine.shape[-1])
        active = (scores >= self._active_levels).ravel().nonzero()[0].tolist()
        if not (self._candidates or matches or active):
            return events
        active_by_frame: list[list[int]] = [[] for _ in range(len(scores))]
        for position in active:
            frame, node = divmod(position, self._node_count)
            active_by_frame[frame].append(self._reports_as[node])
        for frame, active_nodes in enumerate(active_by_frame):
            begin = start + frame * self._frame - self._delay
            has_work = active_nodes or self._candidates or matches
            if has_work and self._origin <= begin < valid_samples:
                step = frame // fine.shape[1]
                now = min(start + (step + 1) * self._step, valid_samples)
                end = min(begin + self._frame, valid_samples)
                for match in matches:
                    if match.step == step:
                        self._on_pattern(match.node, now - round(match.age * self._rate), end)
                self._advance(active_nodes, scores[frame], begin, end, now, events)
        return events

    def finish(self, valid_samples: int) -> list[Event]:
        """End every open event, because no audio follows `valid_samples`."""
        events: list[Event] = []
        for node in sorted(self._candidates):  # a parent need wait for its children no longer
            if self._candidates[node].state is _CONFIRMED:
                self._open(node, valid_samples, events)
        self._interrupted = {
            node: candidate
            for node, candidate in self._candidates.items()
            if candidate.state is _TENTATIVE and self._rules[node].evidence
        }
        for node in sorted(self._candidates, reverse=True):
            self._end(node, valid_samples, events)
        return events

    def restart(self, at: int, same_stream: bool = False) -> None:
        """After `finish`, declare that the next scores are of the audio from sample `at`.

        In the same stream, a short loss is a pause to an alarm, which keeps its evidence.
        """
        for node, candidate in self._interrupted.items():
            if same_stream and at - candidate.offset <= self._rules[node].candidate_timeout:
                self._candidates[node] = candidate
        self._interrupted = {}
        self._origin = at
        self.now = at

    def _on_pattern(self, node: int, onset: int, end: int) -> None:
        """Confirm a node at once: an alarm's pattern is proof."""
        pattern = self._rules[node].pattern
        node = self._reports_as[node]
        if self._rules[node].role is not Role.ON:
            return
        candidate = self._candidates.setdefault(node, _Candidate(end, end))
        candidate.offset = end
        candidate.peak = 1.0
        candidate.pattern = pattern
        if candidate.state is not _OPEN:
            candidate.state = _CONFIRMED
            candidate.start_at = end
            candidate.onset = max(self._origin, min(candidate.onset, onset))

    def _advance(
        self,
        active_nodes: list[int],
        scores: Floats,
        begin: int,
        end: int,
        now: int,
        events: list[Event],
    ) -> None:
        """Move every candidate on by the frame from `begin` to `end`."""
        candidates = self._candidates
        for node in active_nodes:
            if node not in candidates:
                candidates[node] = _Candidate(begin, end)
            candidates[node].offset = end
        for node in sorted(candidates, reverse=True):  # children first
            candidate = candidates[node]
            rule = self._rules[node]
            score = scores.item(node)
            if len(rule.heard_in) > 1:
                score = min(sum(map(scores.item, rule.heard_in)), 1.0)
            inactive_for = end - candidate.offset
            if score > candidate.peak:
                candidate.peak = score
            if candidate.state is _OPEN:
                if inactive_for > rule.max_gap and not candidate.open_children:
                    self._end(node, now, events)
                continue
            if candidate.state is _TENTATIVE:
                for masker, share in rule.maskers:
                    score *= 1 + share * scores.item(masker)
                for rival, share in rule.rivals:
                    score -= share * scores.item(rival)
                if rule.evidence:
                    is_sure = self._weigh(candidate, rule, score, scores, inactive_for == 0)
                else:
                    if inactive_for == 0 or not rule.pulsed:
                        candidate.mean = score + (candidate.mean - score) * rule.ema_decay
                    is_sure = candidate.mean >= rule.threshold
                if is_sure and candidate.offset - candidate.onset >= rule.min_duration:
                    candidate.state = _CONFIRMED
                    candidate.start_at = end + rule.parent_wait
                elif inactive_for > rule.candidate_timeout:
                    del candidates[node]
            if candidate.state is _CONFIRMED and end >= candidate.start_at:
                self._open(node, now, events)

    def _weigh(
        self, candidate: _Candidate, rule: CompiledRule, score: float, scores: Floats, active: bool
    ) -> bool:
        """Add a frame to an alarm's evidence, and tell whether that is now enough.

        It is enough when it equals that of a score at the threshold for the rule's whole time.
        """
        level = OFFSET_RATIO * rule.threshold
        gain = (score - level) * self._frame
        candidate.excess = max(0.0, candidate.excess + (gain if active else DRAIN * gain))
        if not active:
            return False
        is_taught = any(scores.item(node) >= self._rules[node].threshold for node in rule.taught)
        candidate.unexplained += -2 if is_taught else 1
        others = (self._candidates.get(node) for node in rule.exclusive)
        contested = candidate.unexplained < 0 or any(x and x.state is _OPEN for x in others)
        needed = max(rule.evidence, rule.contested_evidence) if contested else rule.evidence
        return (
            candidate.offset - candidate.onset >= needed
            and candidate.excess >= (rule.threshold - level) * rule.evidence
            and candidate.peak >= rule.threshold
        )

    def _open(self, deepest: int, now: int, events: list[Event]) -> None:
        """Start a node's event, and before it that of every ancestor that is not open yet."""
        cause = self._candidates[deepest]
        parent = _Candidate(0, 0)  # stands above the root
        for node in self._paths[deepest]:
            candidate = self._candidates.setdefault(node, _Candidate(cause.onset, cause.offset))
            candidate.offset = max(candidate.offset, cause.offset)
            candidate.peak = max(candidate.peak, cause.peak)
            candidate.pattern = candidate.pattern or cause.pattern
            if candidate.state is not _OPEN:
                onset = min(candidate.onset, cause.onset)
                candidate.onset = max(onset, parent.onset, self._last_offset[node])
                candidate.state = _OPEN
                self.last_id += 1
                candidate.id = self.last_id
                parent.open_children += 1
                events.append(self._event(node, candidate, None, now))
            parent = candidate

    def _end(self, node: int, now: int, events: list[Event]) -> None:
        """Drop a node's candidate, and end its event if it has one."""
        candidate = self._candidates.pop(node)
        if candidate.state is not _OPEN:
            return
        offset = max(candidate.offset, candidate.onset)
        self._last_offset[node] = offset
        path = self._paths[node]
        if len(path) > 1:
            parent = self._candidates[path[-2]]
            parent.offset = max(parent.offset, offset)
            parent.peak = max(parent.peak, candidate.peak)
            parent.pattern = parent.pattern or candidate.pattern
            parent.open_children -= 1
        events.append(self._event(node, candidate, offset, now))

    def _event(self, index: int, candidate: _Candidate, offset: int | None, now: int) -> Event:
        node = self._tree.nodes[index]
        return Event(
            kind="start" if offset is None else "end",
            label=node.label,
            audioset_id=node.audioset_id,
            path=self._tree.paths[node.label],
            score=round(candidate.peak, 3),
            onset=candidate.onset / self._rate,
            offset=None if offset is None else offset / self._rate,
            emitted_at=now / self._rate,
            source=self._source,
            id=candidate.id,
            pattern=candidate.pattern,
            name=node.name,
        )
