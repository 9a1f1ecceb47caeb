"""Samples in, events out."""

import sys
from collections.abc import Iterable
from typing import Unpack

import numpy as np

from edge_aec.audio.pcm import Samples
from edge_aec.decoding import Decoder
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.runtime.model import Model
from edge_aec.runtime.scoring import Scorer, Scores
from edge_aec.runtime.selection import Selection, select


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
        self.sample_rate = sample_rate
        self._scorer = Scorer(model, sample_rate, channels)
        self._decoder = Decoder(model.spec, model.tree, select(model, **selection), source)
        self._coarse = np.zeros(len(model.tree), np.float32)
        self._skipped = 0

    @property
    def tags(self) -> dict[str, float]:
        """The coarse branch's latest score for every sound."""
        return dict(zip(self.model.tree.labels, self._coarse.tolist(), strict=True))

    @property
    def seconds(self) -> float:
        """Audio pushed or skipped so far."""
        return (self._scorer.converter.frames + self._skipped) / self.sample_rate

    def push(self, samples: Samples) -> list[Event]:
        """Take any amount of float32 or int16 samples, or s16le bytes."""
        return self._decode(self._scorer.push(samples))

    def flush(self) -> list[Event]:
        """End the open events. Later audio is a new stream, on the same clock."""
        return self.skip(0)

    def skip(self, frames: int) -> list[Event]:
        """Declare `frames` of lost audio: open events end, and later times stay right."""
        if frames < 0:
            raise ConfigError(f"cannot skip {frames} frames; give 0 or more")
        rate = self.model.spec.features.sample_rate
        heard = round(self.seconds * rate)
        events = self._decode(self._scorer.flush(), heard) + self._decoder.finish(heard)
        self._skipped += frames
        self._decoder.restart(round(self.seconds * rate))
        return events

    def _decode(self, batches: Iterable[Scores], heard: int = sys.maxsize) -> list[Event]:
        events = []
        for scores in batches:
            events += self._decoder.push(scores.fine, scores.sightings, heard)
            self._coarse = scores.coarse[-1]
        return events
