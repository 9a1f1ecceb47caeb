"""The last time that each sound came near to being reported, kept whether or not anyone looks."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_aec.decoding.decoder import OFFSET_RATIO
from edge_aec.events import Event
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.service.sinks.web.reasons import explain
from edge_aec.service.source_settings import EffectiveSettings
from edge_aec.service.wall_clock import WallClock

_REVIEW_STEPS = 12  # about two seconds, so that a source's thread seldom does more than append
_FADE_SECONDS = 1  # scores this soon after an event are its tail
_KEPT_MS = 86_400_000


@dataclass
class NearMiss:
    settings: EffectiveSettings
    label: str
    fine: Floats  # the scores around it
    end: float  # on its source's clock
    time: int  # steady

    @cached_property
    def reason(self) -> str:
        return explain(self.settings, self.label, self.fine)


class NearMisses:
    """Only the source's thread adds. A stretch of scores is judged once the next has come."""

    def __init__(self, clock: WallClock) -> None:
        self._clock = clock
        self._latest: dict[str, NearMiss] = {}
        self._reported_until: dict[str, float] = {}
        self._stretches: list[Floats] = []
        self._new: list[Floats] = []
        self._new_steps = 0
        self._settings: EffectiveSettings | None = None
        self._levels = np.zeros(0)

    def note_events(self, events: list[Event]) -> None:
        for event in events:
            self._reported_until[event.label] = math.inf if event.offset is None else event.offset
            if (miss := self._latest.get(event.label)) and event.onset <= miss.end:
                del self._latest[event.label]  # it was only slow to start

    def note_scores(self, settings: EffectiveSettings, fine: Floats, end: int) -> None:
        if settings is not self._settings:
            self._adopt(settings)
        self._new.append(fine)
        self._new_steps += len(fine)
        if self._new_steps >= _REVIEW_STEPS:
            self._stretches = [*self._stretches[-2:], np.concatenate(self._new)]
            self._new = []
            self._new_steps = 0
            if len(self._stretches) > 1:
                self._review(settings, end / SAMPLE_RATE)

    def recent(self) -> list[NearMiss]:
        """Return those of the last day, newest first."""
        misses = reversed(self._latest.copy().values())
        return [miss for miss in misses if self._clock.steady() - miss.time < _KEPT_MS]

    def _adopt(self, settings: EffectiveSettings) -> None:
        if self._settings is None or settings.model is not self._settings.model:
            self._stretches = []
            self._new = []
            self._new_steps = 0
        self._settings = settings
        tree = settings.model.tree
        rules = settings.rules.by_node
        levels = [OFFSET_RATIO * x.threshold if x.heard_in else np.inf for x in rules]
        self._levels = np.where(tree.mask(settings.labels), levels, np.inf)

    def _review(self, settings: EffectiveSettings, now: float) -> None:
        judged, latest = self._stretches[-2:]
        peaks = judged.max(axis=(0, 1))
        if not len(near := np.flatnonzero(peaks >= self._levels)):
            return
        tree = settings.model.tree
        step = settings.rules.geometry.step_seconds
        end = now - len(latest) * step
        start = end - len(judged) * step
        fine = np.concatenate(self._stretches)
        for label in reversed(tree.deepest({tree.labels[node]: peaks[node] for node in near})):
            reported = self._reported_until.get(label, -math.inf)
            is_grouping = not settings.model.spec.rules[tree.index(label)].alone
            if reported < start - _FADE_SECONDS and not is_grouping:
                self._latest.pop(label, None)
                time = self._clock.steady() - round(1000 * (now - start))
                self._latest[label] = NearMiss(settings, label, fine, end, time)
