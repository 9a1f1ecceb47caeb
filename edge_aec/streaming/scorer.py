"""Cuts a stream into the model's steps and scores each."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from edge_aec.audio.pcm import MonoResampler, Samples
from edge_aec.audio.source import Block
from edge_aec.decoding.patterns import AlarmPatternDetector, PatternMatch
from edge_aec.decoding.rules import complete_rules
from edge_aec.features import Floats
from edge_aec.model.backend import BackendSession
from edge_aec.model.model import Model
from edge_aec.streaming.steady import RestingSession

_BATCH_STEPS = 16  # features are made this many steps at a time, which stays in the cache


class Scores(NamedTuple):
    fine: Floats  # (steps, frames, nodes)
    coarse: Floats  # (steps, nodes)
    embedding: Floats
    matches: list[PatternMatch]
    features: Floats  # (steps, feature frames, bins)
    samples: Floats  # of those steps, at the model's rate; the next steps overwrite them


class Scorer:
    """Scores every step alike, so that the cutting of the input cannot change one bit.

    With `embedding` it gives that too, skips no step, and scores only the built-in sounds.
    """

    def __init__(self, model: Model, rate: int, channels: int = 1, embedding: bool = False) -> None:
        geometry = model.spec.geometry
        self._model_rate = geometry.sample_rate
        self.set_input_format(rate, channels)
        self.energies = model.lfbe.energies
        rules = complete_rules(model.tree, model.spec.rules)
        self.network: BackendSession
        if embedding:
            self.network = model.network.new_session(embedding=True)
        else:
            self.network = RestingSession(model.new_session(), geometry, rules)
        alarms = {rule.pattern: node for node, rule in enumerate(rules) if rule.pattern}
        self.patterns = AlarmPatternDetector(geometry.features, alarms)
        self._step = geometry.step
        self._delay = geometry.delay
        self._overlap = geometry.features.overlap
        self._buffer = np.empty(self._overlap + _BATCH_STEPS * self._step, np.float32)
        frames = model.lfbe.frames(self._buffer)
        self._frames = frames.reshape(_BATCH_STEPS, geometry.step_features, -1)  # still a view
        self._filled = 0  # stays 0 until the first sample

    @property
    def input_frames(self) -> int:
        """Frames of audio that were pushed since the input's format was set."""
        return self.resampler.frames

    def set_input_format(self, rate: int, channels: int) -> None:
        """After `flush`, take later audio at this rate and with this many channels."""
        self.resampler = MonoResampler(rate, channels, self._model_rate)

    def push(self, samples: Samples) -> Iterator[Scores]:
        return self._feed(self.resampler.push(samples))

    def flush(self) -> Iterator[Scores]:
        """Score the last of the audio, padded with silence. The next push starts afresh."""
        yield from self._feed(self.resampler.flush())
        if self._filled:
            padding = self._delay + (self._overlap - self._filled - self._delay) % self._step
            # Holding the last value adds no click, whatever the DC offset.
            yield from self._feed(np.full(padding, self._buffer[self._filled - 1]))
        self._filled = 0
        self.network.reset()
        self.patterns.reset()

    def _feed(self, samples: Floats) -> Iterator[Scores]:
        """Add 16 kHz mono samples to the buffer, and score each whole step in it."""
        buffer = self._buffer
        overlap = self._overlap
        if not self._filled and len(samples):
            buffer[:overlap] = samples[0]
            self._filled = overlap
        taken = 0
        while taken < len(samples):
            part = samples[taken : taken + len(buffer) - self._filled]
            end = self._filled + len(part)
            buffer[self._filled : end] = part
            taken += len(part)
            if steps := (end - overlap) // self._step:
                used = steps * self._step
                features = self.energies(self._frames[:steps])
                outputs = self.network(features)
                matches = self.patterns.push(features)
                yield Scores(*outputs, matches, features, buffer[overlap : overlap + used])
                buffer[: end - used] = buffer[used:end]
                end -= used
            self._filled = end


def score_recording(model: Model, blocks: Iterable[Block]) -> Iterator[Scores]:
    """Score a whole recording from an empty state, a few steps at a time."""
    scorer = None
    for block in blocks:
        if len(block.samples):
            scorer = scorer or Scorer(model, block.rate)
            yield from scorer.push(block.samples)
    if scorer:
        yield from scorer.flush()
