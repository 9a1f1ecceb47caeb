"""Cuts a stream into the model's steps and scores each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edge_aec.audio.pcm import MonoResampler, Samples
from edge_aec.decoding.patterns import AlarmPatternDetector, PatternMatch
from edge_aec.features import Floats
from edge_aec.model.model import Model

_BATCH_STEPS = 8  # features are made this many steps at a time, which stays in the cache


class Scores(NamedTuple):
    fine: Floats  # (steps, frames, nodes)
    coarse: Floats  # (steps, nodes)
    embedding: Floats
    sightings: list[PatternMatch]
    features: Floats  # (steps, feature frames, bins)
    samples: Floats  # of those steps, at the model's rate; the next steps overwrite them


class Scorer:
    """Every step is computed alike, so the cutting of the input cannot change one bit.

    With `embedding` it gives that too, and only the scores of the built-in sounds.
    """

    def __init__(self, model: Model, rate: int, channels: int = 1, embedding: bool = False) -> None:
        spec = model.spec
        self.converter = MonoResampler(rate, channels, spec.features.sample_rate)
        self.energies = model.lfbe.energies
        self.network = model.graph.stream(embedding=True) if embedding else model.stream()
        alarms = {rule.pattern: node for node, rule in enumerate(spec.rules) if rule.pattern}
        self.patterns = AlarmPatternDetector(spec.features, alarms)
        self._step, self._overlap = spec.step, spec.features.overlap
        self._delay = spec.delay_frames * spec.frame
        self._buffer = np.empty(self._overlap + _BATCH_STEPS * self._step, np.float32)
        frames = model.lfbe.frames(self._buffer)
        self._frames = frames.reshape(_BATCH_STEPS, spec.step_features, -1)  # still a view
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
        self.network.reset()
        self.patterns.reset()

    def _feed(self, samples: Floats) -> Iterator[Scores]:
        buffer, overlap, taken = self._buffer, self._overlap, 0
        if not self._filled and len(samples):
            buffer[:overlap], self._filled = samples[0], overlap
        while taken < len(samples):
            part = samples[taken : taken + len(buffer) - self._filled]
            end = self._filled + len(part)
            buffer[self._filled : end] = part
            taken += len(part)
            if steps := (end - overlap) // self._step:
                used, features = steps * self._step, self.energies(self._frames[:steps])
                outputs, sightings = self.network(features), self.patterns.push(features)
                yield Scores(*outputs, sightings, features, buffer[overlap : overlap + used])
                buffer[: end - used] = buffer[used:end]
                end -= used
            self._filled = end
