"""Sirens and horns, as they come in through a window."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import tones
from edge_aec.synthesis.tones import Wave, between, clock


def siren(rng: Generator) -> Wave:
    time, kind = clock(rng.uniform(3, 6)), rng.random()
    rate = between(rng, 0.17, 0.5) if kind < 0.4 else between(rng, 2, 7)  # wail or yelp
    if kind < 0.75:
        turn, rise = (time * rate + rng.random()) % 1, rng.uniform(0.3, 0.7)
        sweep = np.minimum(turn / rise, (1 - turn) / (1 - rise)) ** rng.uniform(0.5, 1)
        hertz = rng.uniform(500, 800) * (1 + rng.uniform(0.7, 1.4) * sweep)
    else:
        high = (time * between(rng, 0.4, 1.2) % 1).round()
        hertz = between(rng, 380, 850) * (1 + rng.uniform(0.2, 0.4) * high)
    passing = np.tanh((time - rng.uniform(0, 5)) / 1.5)
    harmonics = tones.timbre(rng, 10, rng.uniform(0.8, 2.5), between(rng, 0.1, 1))
    wave = tones.oscillator(hertz * (1 - 0.02 * passing), harmonics) * (1 - 0.6 * passing**2)
    return tones.reverberate(rng, wave, rng.uniform(0.4, 2), between(rng, 0.2, 2))


def car_horn(rng: Generator) -> Wave:
    count, pitch = rng.choice([1, 1, 2, 3]), rng.uniform(320, 480)
    length, gap = between(rng, 0.15, 1.6) / count**0.7, rng.uniform(0.08, 0.25)
    seconds = count * (length + gap)
    on = tones.gate([(i * (length + gap), length) for i in range(count)], seconds, 0.02)
    wave = np.zeros(len(on))
    for voice in [pitch, pitch * rng.uniform(1.17, 1.28)][: rng.choice([1, 2, 2])]:
        harmonics = tones.timbre(rng, 20, rng.uniform(0.3, 1))
        peak = np.abs(voice * np.arange(1, 21) - rng.uniform(2000, 3400)) < 500
        harmonics[peak] *= between(rng, 1, 6)
        hertz = voice * (0.95 + 0.05 * on + 0.002 * tones.noise(rng, len(on), 1.5))
        wave += tones.oscillator(hertz, harmonics)
    return tones.reverberate(rng, wave * on, rng.uniform(0.3, 1.2), between(rng, 0.1, 1))
