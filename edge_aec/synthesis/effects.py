"""What cases, loudspeakers, air and rooms do to a sound."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import tones
from edge_aec.synthesis.tones import Wave, between


def band(rng: Generator, count: int, centre: float, width: float) -> Wave:
    """Make unit-power noise around `centre` Hz."""
    size = 1 << (count - 1).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float64)
    spectrum = rng.standard_normal(2 * len(hertz)).view(np.complex128)
    wave = np.fft.irfft(spectrum / (1 + ((hertz - centre) / width) ** 2))[:count]
    return np.asarray(wave / wave.std())


def resonances(rng: Generator, hertz: Wave, main: float) -> Wave:
    """Give the gain at `hertz` of a horn or case that rings at `main` and a few other pitches."""
    gain = 1 / (1 + ((hertz - main) / between(rng, 150, 800)) ** 2)
    for _ in range(rng.integers(1, 4)):
        offset = (hertz - between(rng, 600, 5000)) / between(rng, 150, 800)
        gain += between(rng, 0.05, 0.7) / (1 + offset**2)
    return gain


def loudspeaker(rng: Generator, wave: Wave) -> Wave:
    """Play through a cheap chip and a tiny cone: held samples, few bits and no bass."""
    hold, steps = rng.choice([1, 2, 2]), rng.choice([32, 128, 128])
    coarse = np.round(np.repeat(tones.normalise(wave)[::hold], hold) * steps) / steps
    size = 1 << (len(coarse) - 1).bit_length()
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE).astype(np.float64)
    gain = (0.3 + resonances(rng, hertz, between(rng, 900, 3000))) / (1 + (hertz / 4500) ** 4)
    gain *= hertz**2 / (hertz**2 + between(rng, 300, 900) ** 2)
    driven = np.tanh(between(rng, 0.3, 2) * coarse)
    return np.fft.irfft(np.fft.rfft(driven, size) * gain)[: len(wave)]


def room(rng: Generator, wave: Wave, longest: float = 0.8, wettest: float = 1.2) -> Wave:
    """Place a sound near or far in a room, with its tail."""
    seconds = round(rng.uniform(0.2, longest), 1)
    return tones.reverberate(rng, wave, seconds, between(rng, 0.08, wettest))


def overdrive(rng: Generator, wave: Wave) -> Wave:
    """Saturate the microphone at times, as a loud alarm does."""
    drive = between(rng, 1, 8) if rng.random() < 0.4 else 0.01
    return tones.normalise(np.tanh(drive * tones.normalise(wave)))
