"""Turns audio into the windows that the classifiers see, varying each take on the way."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import soxr

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.background import background_for, embed
from edge_aec.fewshot.format import TRAINED_SPAN
from edge_aec.fewshot.scorer import Whitener, windows
from edge_aec.model.model import Model
from edge_aec.synthesis import tones

GAINS_DB = (-24, 4)
_SPEED = 0.03  # the largest change; a chime must keep its pitch
_EQUALISER_DB = 4
_ROOM_SHARE = 0.4


class Playing(NamedTuple):
    """One playing of a take: a window for each step, and its power beside the loudest one's."""

    windows: Floats
    loudness: Floats


class Embedder:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._step = model.spec.geometry.step
        self._whitener = Whitener(background_for(model, None))

    def stream(self, parts: Iterable[Floats]) -> Floats:
        """Return windows that follow one another through a stream."""
        steps = self._whitener.whiten(embed(self._model, parts))
        return windows(steps, TRAINED_SPAN)[::TRAINED_SPAN].copy()

    def variants(self, samples: Floats, count: int, rng: np.random.Generator) -> Iterator[Playing]:
        """Play a take as it is, and then as other microphones would hear it in other places."""
        for variant in range(count):
            wave = samples - samples.mean()
            if variant:
                wave = _vary(wave, rng)
            lead = int(rng.integers(self._step)) if variant else 0
            wave = np.pad(wave, (lead, 2 * self._step))
            power = np.square(wave[: len(wave) // self._step * self._step]).reshape(-1, self._step)
            loudness = np.convolve(power.sum(axis=1), np.ones(TRAINED_SPAN))[: len(power)]
            if variant and rng.random() < _ROOM_SHARE:
                wave = _in_a_room(wave, rng)
            steps = self._whitener.whiten(embed(self._model, [wave.astype(np.float32)]))
            past = np.zeros((TRAINED_SPAN - 1, steps.shape[1]), np.float32)  # as when listening
            yield Playing(
                windows(np.concatenate([past, steps]), TRAINED_SPAN),
                (loudness / loudness.max()).astype(np.float32),
            )


def _vary(wave: Floats, rng: np.random.Generator) -> Floats:
    """Change the speed, the tone and the level."""
    wave = soxr.resample(wave, SAMPLE_RATE, SAMPLE_RATE * (1 + rng.uniform(-_SPEED, _SPEED)))
    size = 1 << len(wave).bit_length()
    octaves = np.log2(np.fft.rfftfreq(size, 1 / SAMPLE_RATE) + 1)
    gains = np.interp(octaves, np.linspace(6, 13, 7), rng.normal(0, _EQUALISER_DB, 7))
    gains += rng.uniform(*GAINS_DB)
    return np.fft.irfft(np.fft.rfft(wave, size) * 10 ** (gains / 20))[: len(wave)].astype("f4")


def _in_a_room(wave: Floats, rng: np.random.Generator) -> Floats:
    echo = rng.uniform(0.2, 0.6), rng.uniform(0.2, 1)
    echoing = tones.reverberate(rng, wave.astype(float), *echo)[: len(wave)]
    noise = tones.noise(rng, 1 << len(wave).bit_length(), rng.uniform(0, 2))[: len(wave)]
    return (echoing + noise * wave.std() * 10 ** (-rng.uniform(12, 35) / 20)).astype(np.float32)
