"""Samples in, events out."""

import sys
from collections.abc import Callable, Iterable
from typing import Unpack

import numpy as np

from edge_aec.audio.pcm import Samples
from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import RuleSet
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.model.model import Model
from edge_aec.streaming.arguments import ModelLike, as_model
from edge_aec.streaming.levels import LevelMeter
from edge_aec.streaming.scorer import Scorer, Scores
from edge_aec.streaming.selection import Selection, select_by_keywords

ScoreCallback = Callable[[Scores, int], None]  # also given the sample at which the scores end


class Detector:
    """Finds the events in one stream of audio. Use it from one thread at a time.

    `channels` says how bytes and flat arrays are interleaved; a 2-D array is (frames, channels).
    `rules` are a selection that is compiled already, and stand in for its keywords.
    """

    def __init__(
        self,
        model: ModelLike = None,
        sample_rate: int = 16_000,
        channels: int = 1,
        *,
        source: str = "",
        rules: RuleSet | None = None,
        **selection: Unpack[Selection],
    ) -> None:
        self.model = as_model(model)
        self.sample_rate = sample_rate
        self.scorer = Scorer(self.model, sample_rate, channels)
        self.decoder = Decoder(rules or select_by_keywords(self.model, selection), source)
        self._meter = LevelMeter(self.model.spec.geometry)
        self.score_callbacks: list[ScoreCallback] = []
        self._channels = channels
        self._source = source
        self._coarse = np.zeros((1, len(self.model.tree)), np.float32)
        self._skipped = 0  # frames on the clock that the scorer has not counted

    @property
    def tags(self) -> dict[str, float]:
        """The coarse branch's latest score for every sound."""
        return dict(zip(self.model.tree.labels, self._coarse[-1].tolist(), strict=True))

    @property
    def seconds(self) -> float:
        """Audio pushed or skipped so far."""
        return (self.scorer.input_frames + self._skipped) / self.sample_rate

    def push(self, samples: Samples) -> list[Event]:
        """Take any amount of float32 or int16 samples, or s16le bytes."""
        return self._decode(self.scorer.push(samples))

    def flush(self) -> list[Event]:
        """End the open events. Later audio is a new stream, on the same clock."""
        return self.skip(0)

    def skip(self, frames: int, sample_rate: int | None = None) -> list[Event]:
        """Declare `frames` of lost audio: open events end, and later times stay right.

        If `sample_rate` is given, those frames and all later audio are at that rate.
        """
        if frames < 0:
            raise ConfigError(f"cannot skip {frames} frames; give 0 or more")
        rate = self.model.spec.features.sample_rate
        valid_samples = round(self.seconds * rate)
        events = self._decode(self.scorer.flush(), valid_samples)
        events += self._meter.with_levels(self.decoder.finish(valid_samples))
        if sample_rate is not None and sample_rate != self.sample_rate:
            seconds = self.seconds
            self.scorer.set_input_format(sample_rate, self._channels)
            self.sample_rate = sample_rate
            self._skipped = round(seconds * sample_rate)
        self._skipped += frames
        self.decoder.restart(round(self.seconds * rate), same_stream=frames > 0)
        return events

    def select(self, **selection: Unpack[Selection]) -> list[Event]:
        """Choose other sounds or thresholds. Events of sounds that are no longer chosen end."""
        return self.set_rules(select_by_keywords(self.model, selection))

    def set_rules(self, rules: RuleSet) -> list[Event]:
        """Do what `select` does, with a selection that is compiled already."""
        return self._meter.with_levels(self.decoder.set_rules(rules))

    def successor(self, model: Model, rules: RuleSet) -> "Detector":
        """After `flush`, make a detector for another model with this clock, ids and callbacks."""
        new = Detector(model, self.sample_rate, self._channels, source=self._source, rules=rules)
        new.skip(round(self.seconds * self.sample_rate))
        new.decoder.last_id = self.decoder.last_id
        new.score_callbacks = self.score_callbacks
        return new

    def _decode(self, batches: Iterable[Scores], valid_samples: int = sys.maxsize) -> list[Event]:
        events = []
        for scores in batches:
            decided = self.decoder.push(scores.fine, scores.matches, valid_samples)
            self._meter.record(scores.samples, self.decoder.now)
            if decided:
                events += self._meter.with_levels(decided)
            self._coarse = scores.coarse
            for callback in self.score_callbacks:
                callback(scores, self.decoder.now)
        return events
