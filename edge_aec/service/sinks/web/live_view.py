"""What one source hears now, and why each sound did or did not fire."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import CompiledRule, Role, RuleSet
from edge_aec.features import Floats
from edge_aec.fewshot.enrolment import sounds_of
from edge_aec.model.model import Model
from edge_aec.service.source_status import SourceControl
from edge_aec.streaming.scorer import Scores

SECONDS = 10
# The range of the features that the spectrogram shows.
_DARKEST = -21.0
_BRIGHTEST = -2.0


class LiveView:
    """The last seconds of one source's scores.

    It only keeps what the detector has made anyway, so it costs nothing until it is asked.
    """

    def __init__(self, source: SourceControl) -> None:
        self.source = source
        geometry = source.model.spec.geometry
        self._count = SECONDS * geometry.sample_rate // geometry.step
        self._recent = deque[tuple[int, Model, Scores]](maxlen=self._count)
        self._steps = 0
        source.add_score_callback(self._keep)

    def _keep(self, scores: Scores, _end: int) -> None:
        self._steps += len(scores.fine)
        self._recent.append((self._steps, self.source.applied.model, scores))

    def view(self, after: int, chosen: str, sounding: set[str]) -> dict[str, Any]:
        """Describe each sound, with the spectrogram after step `after` and `chosen`'s reason."""
        applied = self.source.applied
        model = applied.model
        tree = model.tree
        rules = applied.rules.by_node
        recent = [(step, scores) for step, by, scores in self._recent.copy() if by is model]
        fine = np.zeros((1, model.spec.step_frames, len(tree)), np.float32)
        fine = np.concatenate([fine, *(x.fine for _, x in recent)])[-self._count :]
        if not self.source.status.receiving:
            fine = np.zeros_like(fine[:1])
        now = _highest(fine[-2:])
        peak = _highest(fine)
        taught = sounds_of(model)
        states = [
            "heard" if label in sounding else _state(rule, label in applied.labels)
            for label, rule in zip(tree.labels, rules, strict=True)
        ]
        sounds = [
            {
                "label": node.label,
                "name": node.name,
                "depth": len(tree.paths[node.label]) - 1,
                "score": now[i],
                "peak": peak[i],
                "threshold": round(rules[i].threshold, 3),
                "state": states[i],
                "taught": node.label in taught,
            }
            for i, node in enumerate(tree.nodes)
        ]
        why = ""
        if chosen in tree.paths:
            node = tree.index(chosen)
            why = _why(model, applied.rules, node, states[node], fine)
        return {
            "step": recent[-1][0] if recent else after,
            "seconds": self.source.seconds,
            "bins": model.spec.features.bins,
            "spectrogram": b"".join(_shades(x.features) for step, x in recent if step > after),
            "level": round(self.source.level(2)),
            "sounds": sounds,
            "why": why,
        }


def _highest(fine: Floats) -> list[float]:
    return fine.max(axis=(0, 1)).astype(float).round(2).tolist()


def _shades(features: Floats) -> bytes:
    """Return a spectrogram with a byte for each bin, every 20 ms."""
    frames = features.reshape(-1, 2, features.shape[-1]).max(axis=1)
    return np.interp(frames, (_DARKEST, _BRIGHTEST), (0, 255)).astype(np.uint8).tobytes()


def _state(rule: CompiledRule, is_chosen: bool) -> str:
    return "muted" if rule.role is Role.OFF and is_chosen else rule.role.value


def _why(model: Model, rules: RuleSet, node: int, state: str, fine: Floats) -> str:
    """Explain a sound's state, by asking the real decoder with and without part of its rule."""
    rule = rules.by_node[node]
    peak = float(fine[..., node].max())
    reached = f"In the last {SECONDS} s its score reached {peak:.2f}"
    if state != "on":
        return {
            "heard": "It is being heard now.",
            "group": f"{reached}, but it reports only together with a sound below it.",
            "muted": f"{reached}, but it is muted.",
            "off": f"{reached}, but it is switched off. Set a threshold to switch it on.",
        }[state]
    if peak < rule.threshold:
        return f"{reached}, below its threshold of {rule.threshold:.2f}."

    def fires(trial: CompiledRule) -> bool:
        only = [replace(other, role=Role.GROUP) for other in rules.by_node]
        only[node] = trial
        decoder = Decoder(rules._replace(by_node=tuple(only)))
        return bool(decoder.push(fine) + decoder.finish(len(fine) * rules.geometry.step))

    stored = model.spec.rules[node]
    if fires(rule):
        return f"{reached}, for long enough to report it."
    if fires(replace(rule, rivals=())):
        rivals = " or ".join(model.tree.name(label) for label, _ in stored.rivals)
        return f"{reached}, but {rivals} was heard too, which counts against it."
    needed = f"averaged over about {max(stored.smoothing, stored.shortest):g} s"
    return f"{reached}, but too briefly: {needed}, it stayed below {rule.threshold:.2f}."
