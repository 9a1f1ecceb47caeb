"""What one source hears now, and why each sound did or did not fire."""

from collections import deque
from typing import Any

import numpy as np

from edge_aec.decoding.rules import Role
from edge_aec.features import Floats
from edge_aec.model.model import Model
from edge_aec.service.overrides import is_alarm
from edge_aec.service.sinks.web.near_misses import NearMisses
from edge_aec.service.sinks.web.reasons import explain
from edge_aec.service.sinks.web.server import sentence
from edge_aec.service.source_settings import EffectiveSettings
from edge_aec.service.source_status import SourceControl
from edge_aec.service.wall_clock import WallClock
from edge_aec.streaming.scorer import Scores

SECONDS = 10
# The range of the features that the spectrogram shows.
_DARKEST = -21.0
_BRIGHTEST = -2.0


class LiveView:
    """The last seconds of one source's scores.

    It only keeps what the detector has made anyway, so it costs little until it is asked.
    """

    def __init__(self, source: SourceControl, clock: WallClock) -> None:
        self.near_misses = NearMisses(clock)
        self._clock = clock
        self.source = source
        geometry = source.model.spec.geometry
        self._count = SECONDS * geometry.sample_rate // geometry.step
        self._recent = deque[tuple[int, Model, Scores]](maxlen=self._count)
        self._steps = 0
        source.add_score_callback(self._keep)

    def _keep(self, scores: Scores, end: int) -> None:
        self._steps += len(scores.fine)
        self._recent.append((self._steps, self.source.applied.model, scores))
        self.near_misses.note_scores(self.source.applied, scores.fine, end)

    def view(self, after: int, chosen: str, sounding: set[str]) -> dict[str, Any]:
        """Describe each sound, with the spectrogram after step `after` and `chosen`'s reason."""
        settings = self.source.settings.current()  # `applied` lags while no audio comes
        model = settings.model
        tree = model.tree
        rules = settings.rules.by_node
        recent = [(step, scores) for step, by, scores in self._recent.copy() if by is model]
        fine = np.zeros((1, model.spec.step_frames, len(tree)), np.float32)
        fine = np.concatenate([fine, *(x.fine for _, x in recent)])[-self._count :]
        if not self.source.status.receiving:
            fine = np.zeros_like(fine[:1])
        now = _highest(fine[-2:])
        peak = _highest(fine)
        states = [
            "heard" if label in sounding else _state(settings, label, rule.role)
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
                "alarm": is_alarm(tree, node.label),
            }
            for i, node in enumerate(tree.nodes)
        ]
        why = ""
        if chosen in sounding:
            why = "It is being heard now."
        elif chosen in tree.paths:
            why = f"In the last {SECONDS} s {explain(settings, chosen, fine)}"
        misses = [
            {
                "label": miss.label,
                "name": miss.settings.model.tree.name(miss.label),
                "time": miss.time + self._clock.correction,
                "reason": sentence(miss.reason),
            }
            for miss in self.near_misses.recent()
        ]
        return {
            "step": recent[-1][0] if recent else after,
            "seconds": self.source.seconds,
            "bins": model.spec.features.bins,
            "spectrogram": b"".join(_shades(x.features) for step, x in recent if step > after),
            "level": round(self.source.level(2)),
            "sounds": sounds,
            "why": why,
            "misses": misses,
        }


def _highest(fine: Floats) -> list[float]:
    return fine.max(axis=(0, 1)).astype(float).round(2).tolist()


def _shades(features: Floats) -> bytes:
    """Return a spectrogram with a byte for each bin, every 20 ms."""
    frames = features.reshape(-1, 2, features.shape[-1]).max(axis=1)
    return np.interp(frames, (_DARKEST, _BRIGHTEST), (0, 255)).astype(np.uint8).tobytes()


def _state(settings: EffectiveSettings, label: str, role: Role) -> str:
    if role is not Role.OFF or label not in settings.labels:
        return role.value
    return "snoozed" if is_alarm(settings.model.tree, label) else "muted"
