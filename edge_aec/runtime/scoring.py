"""Cuts a stream into the model's steps and scores each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_aec.audio.pcm import Converter, Samples
from edge_aec.features import Floats
from edge_aec.patterns import PatternFinder, Sighting
from edge_aec.runtime.model import Model
from edge_aec.runtime.onnx_backend import Stream

_BATCH_STEPS = 8  # features are made this many steps at a time, which stays in the cache


class Scores(NamedTuple):
    fine: Floats  # (steps, frames, nodes)
    coarse: Floats  # (steps, nodes)
    sightings: list[Sighting]


class Scorer:
    """Every step is computed alike, so the cutting of the input cannot change one bit."""

    def __init__(self, model: Model, rate: int, channels: int = 1) -> None:
        spec = model.spec
        self.converter = Converter(rate, channels, spec.features.sample_rate)
        self._lfbe, self._stream = model.lfbe, Stream(model.graph, spec)
        alarms = {rule.pattern: node for node, rule in enumerate(spec.rules) if rule.pattern}
        self._patterns = PatternFinder(spec.features, alarms)
        self._step, self._overlap = spec.step, spec.features.overlap
        self._delay = spec.delay_frames * spec.frame
        self._buffer = np.empty(self._overlap + _BATCH_STEPS * self._step, np.float32)
        self._windows: Floats = np.lib.stride_tricks.sliding_window_view(
            self._buffer, self._overlap + self._step
        )[:: self._step]
        self._filled = 0  # stays 0 until the first sample

    def push(self, samples: Samples) -> Iterator[Scores]:
        return self._feed(self.converter.push(samples))

    def flush(self) -> Iterator[Scores]:
        """Score the last of the audio, padded with silence. The next push starts afresh."""
        yield from self._feed(self.converter.flush())
        if self._filled:
            padding = self._delay + (self._overlap - self._filled - self._delay) % self._step
            # Holding the last value adds no click, whatever the DC offset.
            yield from self._feed(np.full(padding, self._buffer[self._filled - 1]))
        self._filled = 0
        self._stream.reset()
        self._patterns.reset()

    def _feed(self, samples: Floats) -> Iterator[Scores]:
        buffer = self._buffer
        if not self._filled and len(samples):
            buffer[: self._overlap], self._filled = samples[0], self._overlap
        while count := min(len(samples), len(buffer) - self._filled):
            end = self._filled + count
            buffer[self._filled : end], samples = samples[:count], samples[count:]
            steps = (end - self._overlap) // self._step
            self._filled = end - steps * self._step
            if steps:
                features = self._lfbe(self._windows[:steps])
                buffer[: self._filled] = buffer[steps * self._step : end]
                yield Scores(*self._stream(features), self._patterns.push(features))
