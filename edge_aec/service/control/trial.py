"""What one source hears while a user makes a sound on purpose."""

import numpy as np

from edge_aec.decoding.rules import Role
from edge_aec.events import Event
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.source_status import SourceControl
from edge_aec.streaming.scorer import Scores

_PATTERNS = {"t3": "the T3 pattern", "t4": "the T4 pattern"}
_LEVEL_SAMPLES = SAMPLE_RATE // 25


class SoundTrial:
    """`note` is a score callback. It keeps `seconds` of audio, in memory."""

    def __init__(self, source: SourceControl, seconds: float) -> None:
        self.source = source
        self.starts: list[Event] = []
        self.seconds_left = seconds
        self._parts: list[Floats] = []
        self._peaks: dict[str, tuple[float, float]] = {}  # each alarm's score and threshold

    @property
    def samples(self) -> Floats:
        return np.concatenate([np.zeros(0, np.float32), *self._parts])

    def note(self, scores: Scores, _end: int) -> None:
        if self.seconds_left <= 0:
            return
        self._parts.append(scores.samples.copy())
        self.seconds_left -= len(scores.samples) / SAMPLE_RATE
        rules = self.source.applied.rules
        for label, rule in zip(rules.tree.labels, rules.by_node, strict=True):
            if ALARM in rules.tree.paths[label] and rule.role is Role.ON and rule.heard_in:
                score = min(1, float(scores.fine[..., list(rule.heard_in)].sum(axis=-1).max()))
                self._peaks[label] = max((score, rule.threshold), self._peaks.get(label, (0, 0)))

    def describe(self) -> str:
        """Say how the alarm was heard, or how near it came."""
        tree = self.source.model.tree
        place = self.source.title
        if not self.starts:
            found = [f"not heard in {place}"]
            if peaks := self._peaks.copy():
                label = max(peaks, key=lambda x: peaks[x][0] - peaks[x][1])
                score, threshold = peaks[label]
                verdict = "too briefly" if score >= threshold else "only"
                found.append(f"{tree.name(label)} scored {verdict} {score:.2f}")
                found[-1] += f" against a threshold of {threshold:.2f}"
            else:
                found.append("no alarm is switched on there")
            return "; ".join([*found, *self._loudness()])
        first = self.starts[0]
        named = max(self.starts, key=lambda event: len(event.path))
        delay = first.emitted_at - first.onset
        found = [f"heard in {place} as {tree.name(named.label)} after {delay:.1f} s"]
        if pattern := _PATTERNS.get(named.pattern or ""):
            found.append(f"confirmed by {pattern}")
        if named.label in self._peaks:
            score, threshold = self._peaks[named.label]
            found.append(f"score {score:.2f} against a threshold of {threshold:.2f}")
        return "; ".join([*found, *self._loudness()])

    def _loudness(self) -> list[str]:
        samples = self.samples
        if not (count := len(samples) // _LEVEL_SAMPLES):
            return []
        levels = samples[: count * _LEVEL_SAMPLES].reshape(count, -1).std(axis=1)
        quiet, loud = 20 * np.log10(np.percentile(levels, (5, 98)) + 1e-6)
        return [f"{loud - quiet:.0f} dB above the room"]
