"""What happens to a scene on its way to the features: room, microphone, noise and level."""

from itertools import cycle
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy import fft

from edge_aec.audio.files import SUFFIXES, AudioFile
from edge_aec.audio.source import read_all
from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats
from edge_aec.lab.data.recipe import SceneRecipe
from edge_aec.synthesis import tones

_RESPONSE = round(0.8 * SAMPLE_RATE)


class Acoustics:
    """`responses` may hold measured impulse responses, in `rooms/` and `microphones/`."""

    def __init__(self, samples: int, recipe: SceneRecipe, responses: Path | None) -> None:
        rng = np.random.default_rng(0)
        self._recipe = recipe
        self._size = fft.next_fast_len(samples + _RESPONSE, real=True)
        rooms = [
            tones.reverberate(rng, np.ones(1), rng.uniform(0.15, 1), tones.between(rng, 0.2, 3))
            for _ in range(60)
        ]
        self._rooms = [self._spectrum(room.astype(np.float32)) for room in rooms]
        self._rooms += self._measured(responses, "rooms")
        self._microphones = self._measured(responses, "microphones")
        self._noises = [
            tones.noise(rng, 4 * samples, slope).astype(np.float32)
            for slope in np.linspace(-0.3, 2.4, 16)
        ]
        for noise, mains in zip(self._noises[::3], cycle([50.0, 60.0])):
            hum = tones.oscillator(np.full(len(noise), mains), tones.timbre(rng, 30, 1))
            noise += tones.between(rng, 0.3, 1.5) * hum / hum.std()

    def _measured(self, folder: Path | None, kind: str) -> list[Floats]:
        paths = sorted((folder / kind).glob("*")) if folder else []
        waves = [read_all(AudioFile(path)) for path in paths if path.suffix.lower() in SUFFIXES]
        # Start at the direct sound, so that the targets stay in time.
        starts = [int(np.argmax(np.abs(wave) > 0.2 * np.abs(wave).max())) for wave in waves]
        return [self._spectrum(w[max(0, at - 16) :]) for w, at in zip(waves, starts, strict=True)]

    def _spectrum(self, response: Floats) -> Floats:
        response = response[:_RESPONSE]
        return np.asarray(fft.rfft(response / np.linalg.norm(response), self._size))

    def noise(self, rng: Generator, samples: int) -> Floats:
        pool = self._noises[rng.integers(len(self._noises))]
        return pool[rng.integers(len(pool) - samples) :][:samples]

    def apply_channel(self, rng: Generator, wave: Floats, noise: Floats | float) -> Floats:
        """Add a room, a microphone, the noise and clipping. The result peaks at full scale."""
        recipe = self._recipe
        chain = [
            pool[rng.integers(len(pool))]
            for pool, share in ((self._rooms, recipe.room), (self._microphones, recipe.microphone))
            if pool and rng.random() < share
        ]
        if chain:
            spectrum = fft.rfft(wave, self._size)
            for response in chain:
                spectrum *= response
            wave = fft.irfft(spectrum, self._size)[: len(wave)]
        wave = wave + noise
        wave /= max(np.abs(wave).max(), 1e-9)
        if rng.random() < recipe.clipping:
            wave = np.clip(wave * tones.between(rng, 1.5, 10), -1, 1)
        return wave

    def apply_gain(self, rng: Generator, wave: Floats) -> Floats:
        """Turn the level down, and half of the time round to 16 bits."""
        gain_db = -self._recipe.gain_db * rng.random() ** 1.5
        wave = np.multiply(wave, 10 ** (gain_db / 20), dtype=np.float32)
        return np.round(wave * 32768) / 32768 if rng.random() < 0.5 else wave


def augment_spectrum(rng: Generator, features: Floats, spec: FeatureSpec) -> Floats:
    """Apply a slight change of pitch, an equaliser, a narrower band and a frequency mask."""
    if rng.random() < 0.15:
        return features
    bins = np.arange(spec.bins)
    source = np.clip(bins + rng.uniform(-1.5, 1.5) * np.minimum(1, bins / 24), 0, spec.bins - 1)
    features = features @ np.maximum(0, 1 - np.abs(bins[:, None] - source)).astype(np.float32)
    knots = rng.integers(3, 9)
    gain = np.interp(bins, np.linspace(0, spec.bins, knots), rng.normal(0, 0.9, knots))
    if rng.random() < 0.15:  # telephones and cameras
        gain -= np.maximum(0, bins - rng.uniform(0.68, 0.97) * spec.bins) * rng.uniform(0.5, 4)
    if rng.random() < 0.2:  # small microphones and loudspeakers
        gain -= np.maximum(0, rng.uniform(0.03, 0.18) * spec.bins - bins) * rng.uniform(0.3, 1)
    features += gain.astype(np.float32)
    if rng.random() < 0.25:
        start = rng.integers(spec.bins)
        features[:, start : start + rng.integers(1, 7)] = features.mean()
    return np.maximum(features, np.float32(np.log(spec.floor)))
