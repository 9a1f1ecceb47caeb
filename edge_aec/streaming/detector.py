"""Samples in, events out."""

import sys
from collections.abc import Callable, Iterable
from typing import Unpack

import numpy as np

from edge_aec.audio.pcm import MonoResampler, Samples
from edge_aec.decoding.decoder import Decoder
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.model.model import Model
from edge_aec.streaming.scorer import Scorer, Scores
from edge_aec.streaming.selection import Selection, select


class Detector:
    """Follows one stream of audio. Use it from one thread at a time.

    `channels` says how bytes and flat arrays are interleaved; a 2-D array is (frames, channels).
    """

    def __init__(
        self,
        model: Model | None = None,
        sample_rate: int = 16_000,
        channels: int = 1,
        *,
        source: str = "",
        **selection: Unpack[Selection],
    ) -> None:
        self.model = model = model or Model.load()
        self.sample_rate, self._channels = sample_rate, channels
        self.scorer = Scorer(model, sample_rate, channels)
        self.decoder = Decoder(model.spec, model.tree, select(model, **selection), source)
        self.watchers: list[Callable[[Scores], None]] = []  # each sees every step's scores
        self._coarse = np.zeros((1, len(model.tree)), np.float32)
        self._skipped = 0

    @property
    def tags(self) -> dict[str, float]:
        """The coarse branch's latest score for every sound."""
        return dict(zip(self.model.tree.labels, self._coarse[-1].tolist(), strict=True))

    @property
    def seconds(self) -> float:
        """Audio pushed or skipped so far."""
        return (self.scorer.converter.frames + self._skipped) / self.sample_rate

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
        heard = round(self.seconds * rate)
        events = self._decode(self.scorer.flush(), heard) + self.decoder.finish(heard)
        if sample_rate is not None and sample_rate != self.sample_rate:
            converter = MonoResampler(sample_rate, self._channels, rate)
            self._skipped = round(self.seconds * sample_rate)
            self.scorer.converter, self.sample_rate = converter, sample_rate
        self._skipped += frames
        self.decoder.restart(round(self.seconds * rate))
        return events

    def select(self, **selection: Unpack[Selection]) -> list[Event]:
        """Choose other sounds or thresholds. Events of sounds that are no longer chosen end."""
        return self.decoder.follow(select(self.model, **selection))

    def _decode(self, batches: Iterable[Scores], heard: int = sys.maxsize) -> list[Event]:
        events = []
        for scores in batches:
            events += self.decoder.push(scores.fine, scores.sightings, heard)
            self._coarse = scores.coarse
            for watcher in self.watchers:
                watcher(scores)
        return events
