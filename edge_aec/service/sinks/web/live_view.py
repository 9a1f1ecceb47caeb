"""What one source hears now, and why each sound did or did not fire."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge_aec.decoding.decoder import Decoder
from edge_aec.features import Floats
from edge_aec.fewshot.enrolment import sounds_of
from edge_aec.model.model import Model
from edge_aec.model.spec import Rule
from edge_aec.service.source_worker import SourceWorker
from edge_aec.streaming.scorer import Scores

SECONDS = 10
_DARKEST, _BRIGHTEST = -21.0, -2.0  # of the features


class LiveView:
    """It only keeps what the detector has made anyway, so it costs nothing until it is asked."""

    def __init__(self, ear: SourceWorker) -> None:
        spec = ear.detector.model.spec
        self.ear, self._count = ear, SECONDS * spec.features.sample_rate // spec.step
        self._recent = deque[tuple[int, Model, Scores]](maxlen=self._count)
        self._steps = 0
        ear.detector.watchers.append(self._keep)

    def _keep(self, scores: Scores) -> None:
        self._steps += len(scores.fine)
        self._recent.append((self._steps, self.ear.detector.model, scores))

    def view(self, after: int, chosen: str, sounding: set[str]) -> dict[str, Any]:
        """With the spectrogram of the steps after step `after`, and the reason for `chosen`."""
        detector, tuning = self.ear.detector, self.ear.tuning.current()
        model, rules, tree = detector.model, detector.decoder.rules, detector.model.tree
        recent = [(step, scores) for step, by, scores in self._recent.copy() if by is model]
        fine = np.zeros((1, model.spec.step_frames, len(tree)), np.float32)
        fine = np.concatenate([fine, *(x.fine for _, x in recent)])[-self._count :]
        if not self.ear.status.hearing:
            fine = np.zeros_like(fine[:1])
        now, peak = (x.max(axis=(0, 1)).astype(float).round(2).tolist() for x in (fine[-2:], fine))
        taught = sounds_of(model)
        states = [
            "heard" if label in sounding else _state(rule, label in tuning.labels)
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
        why = chosen in tree.paths and _why(
            model, rules, tree.index(chosen), states[tree.index(chosen)], fine
        )
        return {
            "step": recent[-1][0] if recent else after,
            "seconds": self.ear.seconds,
            "bins": model.spec.features.bins,
            "spectrogram": b"".join(_shades(x.features) for step, x in recent if step > after),
            "level": round(self.ear.watchdog.level(2)),
            "sounds": sounds,
            "why": why or "",
        }


def _shades(features: Floats) -> bytes:
    """A byte for each bin, every 20 ms."""
    frames = features.reshape(-1, 2, features.shape[-1]).max(axis=1)
    return np.interp(frames, (_DARKEST, _BRIGHTEST), (0, 255)).astype(np.uint8).tobytes()


def _state(rule: Rule, is_chosen: bool) -> str:
    if rule.default:
        return "on" if rule.alone else "group"
    return "muted" if is_chosen else "off"


def _why(model: Model, rules: Sequence[Rule], node: int, state: str, fine: Floats) -> str:
    """The real decoder is asked, with one part of the rule at a time taken away."""
    rule, peak = rules[node], float(fine[..., node].max())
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

    def fires(trial: Rule) -> bool:
        only = [
            trial if i == node else replace(other, alone=False) for i, other in enumerate(rules)
        ]
        decoder = Decoder(model.spec, model.tree, only, "")
        return bool(decoder.push(fine) + decoder.finish(len(fine) * model.spec.step))

    if fires(rule):
        return f"{reached}, for long enough to report it."
    if fires(replace(rule, rivals=())):
        rivals = " or ".join(model.tree.name(label) for label, _ in rule.rivals)
        return f"{reached}, but {rivals} was heard too, which counts against it."
    needed = f"averaged over about {max(rule.smoothing, rule.shortest):g} s"
    return f"{reached}, but too briefly: {needed}, it stayed below {rule.threshold:.2f}."
