"""The one causal decoder: scores in, hierarchical events out. Time is counted in samples."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_aec.decoding.patterns import PatternMatch
from edge_aec.events import Event
from edge_aec.features import Floats
from edge_aec.model.spec import ModelSpec, Rule
from edge_aec.ontology import Tree

OFFSET_RATIO = 0.5  # a sound is heard while its score is above this share of the threshold
PARENT_WAIT_SECONDS = 0.32  # seconds that a parent waits for a child before it starts alone


class _CompiledRule(NamedTuple):
    """A rule in frames and samples."""

    threshold: float
    keep: float  # the share of the running mean that survives a frame
    pulsed: bool
    rivals: list[tuple[int, float]]
    shortest: int
    patience: int
    memory: int  # how long a run that is not an event yet survives unheard
    gap: int


@dataclass(slots=True)
class _Candidate:
    """A stretch in which a node is heard. It becomes an event when it is given an id."""

    onset: int
    offset: int
    mean: float = 0.0
    peak: float = 0.0
    due: int | None = None  # when it starts, now that it has met the threshold
    id: int | None = None
    open_children: int = 0


class Decoder:
    """Compares all nodes at once; only the few that are being heard reach Python.

    A node reports if its rule has `default`, which must then hold for its ancestors too.
    """

    def __init__(self, spec: ModelSpec, tree: Tree, rules: Sequence[Rule], source: str) -> None:
        self._tree, self._source = tree, source
        self._rate, self._frame, self._step = spec.features.sample_rate, spec.frame, spec.step
        self._delay = spec.delay_frames * spec.frame
        self._paths = [list(map(tree.index, tree.paths[label])) for label in tree.labels]
        self._nodes = len(tree)
        self._runs: dict[int, _Candidate] = {}
        self._last_offset = [0] * len(tree)
        self.count = 0  # of events, and so the last id
        self._origin = self.now = 0
        self.follow(rules)

    def follow(self, rules: Sequence[Rule]) -> list[Event]:
        """Take other rules. Events of the sounds that they switch off end now."""
        tree, self.rules = self._tree, rules
        parents = {node.parent for node, r in zip(tree.nodes, rules, strict=True) if r.default}
        self._limits = [
            self._convert(rule, label in parents)
            for label, rule in zip(tree.labels, rules, strict=True)
        ]
        self._release = np.array(
            [OFFSET_RATIO * r.threshold if r.default and r.alone else np.inf for r in rules],
            np.float32,
        )
        events: list[Event] = []
        for node in sorted(self._runs, reverse=True):
            if not rules[node].default:
                self._end(node, self.now, events)
        return events

    def _convert(self, rule: Rule, is_parent: bool) -> _CompiledRule:
        keep = math.exp(-self._frame / max(rule.smoothing * self._rate, 1))
        seconds = (
            rule.shortest,
            PARENT_WAIT_SECONDS * is_parent,
            min(rule.gap, 2 * rule.smoothing),
            rule.gap,
        )
        rivals = [(self._tree.index(label), share) for label, share in rule.rivals]
        return _CompiledRule(
            rule.threshold, keep, rule.pulsed, rivals, *(round(x * self._rate) for x in seconds)
        )

    def push(
        self, fine: Floats, sightings: Sequence[PatternMatch] = (), heard: int = sys.maxsize
    ) -> list[Event]:
        """Decode scores of shape (steps, frames, nodes). Audio after `heard` is padding."""
        events: list[Event] = []
        start, self.now = self.now, self.now + len(fine) * self._step
        scores = fine.reshape(-1, fine.shape[-1])
        loud = (scores >= self._release).ravel().nonzero()[0].tolist()
        if self._runs or sightings or loud:
            by_frame: list[list[int]] = [[] for _ in range(len(scores))]
            for at in loud:
                by_frame[at // self._nodes].append(at % self._nodes)
            for frame, nodes in enumerate(by_frame):
                begin = start + frame * self._frame - self._delay
                if (nodes or self._runs or sightings) and self._origin <= begin < heard:
                    step = frame // fine.shape[1]
                    now = min(start + (step + 1) * self._step, heard)
                    end = min(begin + self._frame, heard)
                    for sighting in sightings:
                        if sighting.step == step:
                            self._sight(sighting.node, now - round(sighting.age * self._rate), end)
                    self._advance(nodes, scores[frame], begin, end, now, events)
        return events

    def finish(self, heard: int) -> list[Event]:
        """End every open event: no audio follows `heard`."""
        events: list[Event] = []
        for node in sorted(self._runs):  # a parent need wait for its children no longer
            if self._runs[node].due is not None:
                self._start(node, heard, events)
        for node in sorted(self._runs, reverse=True):
            self._end(node, heard, events)
        return events

    def restart(self, at: int) -> None:
        """After `finish`: the next scores are of the audio from sample `at`."""
        self._origin = self.now = at

    def _sight(self, node: int, onset: int, end: int) -> None:
        """An alarm's pattern is proof: its node is heard, and is due at once."""
        if self._release[node] < np.inf:
            run = self._runs.setdefault(node, _Candidate(end, end))
            run.offset, run.peak, run.due = end, 1.0, end
            if run.id is None:
                run.onset = max(self._origin, min(run.onset, onset))

    def _advance(
        self, heard: list[int], scores: Floats, begin: int, end: int, now: int, out: list[Event]
    ) -> None:
        runs = self._runs
        for node in heard:
            if node not in runs:
                runs[node] = _Candidate(begin, end)
            runs[node].offset = end
        for node in sorted(runs, reverse=True):  # children first
            run, limits, score = runs[node], self._limits[node], scores.item(node)
            if score > run.peak:
                run.peak = score
            if run.id is not None:
                if end - run.offset > limits.gap and not run.open_children:
                    self._end(node, now, out)
                continue
            for rival, share in limits.rivals:
                score -= share * scores.item(rival)
            if run.offset == end or not limits.pulsed:
                run.mean = score + (run.mean - score) * limits.keep
            if run.due is None:
                if run.mean >= limits.threshold and run.offset - run.onset >= limits.shortest:
                    run.due = end + limits.patience
                elif end - run.offset > limits.memory:
                    del runs[node]
            if run.due is not None and end >= run.due:
                self._start(node, now, out)

    def _start(self, deepest: int, now: int, out: list[Event]) -> None:
        """Start a node, and before it every ancestor that is not open yet."""
        cause, parent = self._runs[deepest], _Candidate(0, 0)
        for node in self._paths[deepest]:
            run = self._runs.setdefault(node, _Candidate(cause.onset, cause.offset))
            run.offset, run.peak = max(run.offset, cause.offset), max(run.peak, cause.peak)
            if run.id is None:
                run.onset = max(min(run.onset, cause.onset), parent.onset, self._last_offset[node])
                parent.open_children += 1
                self.count += 1
                run.id = self.count
                out.append(self._event(node, run, run.id, None, now))
            parent = run

    def _end(self, node: int, now: int, out: list[Event]) -> None:
        run = self._runs.pop(node)
        if run.id is not None:
            self._last_offset[node] = run.offset = max(run.offset, run.onset)
            if len(path := self._paths[node]) > 1:
                parent = self._runs[path[-2]]
                parent.offset, parent.peak = (
                    max(parent.offset, run.offset),
                    max(parent.peak, run.peak),
                )
                parent.open_children -= 1
            out.append(self._event(node, run, run.id, run.offset, now))

    def _event(
        self, index: int, run: _Candidate, number: int, offset: int | None, now: int
    ) -> Event:
        node = self._tree.nodes[index]
        return Event(
            kind="start" if offset is None else "end",
            label=node.label,
            audioset_id=node.audioset_id,
            path=self._tree.paths[node.label],
            score=round(run.peak, 3),
            onset=run.onset / self._rate,
            offset=None if offset is None else offset / self._rate,
            emitted_at=now / self._rate,
            source=self._source,
            id=number,
        )
