"""The voices of alarms and buzzers, sounding for as long as an envelope `on` is one."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Wave, between


def piezo(rng: Generator, on: Wave) -> Wave:
    """Drive a disc hard at its resonance: a locked pitch with strong overtones."""
    time = np.arange(len(on)) / SAMPLE_RATE
    ripple = tones.sine(between(rng, 30, 240), time)
    hertz = rng.uniform(2750, 3650) * (1 + rng.normal(0, 0.02) * (1 - on))
    hertz *= 1 + between(rng, 2e-4, 6e-3) * ripple
    wave = tones.oscillator(hertz, [1, between(rng, 0.005, 0.6)])
    wave += between(rng, 0.003, 0.05) * effects.band(rng, len(on), hertz[0], 900)
    return wave * on * (1 + between(rng, 0.02, 0.4) * ripple)


def square(rng: Generator, on: Wave) -> Wave:
    """Sound the 520 Hz square wave that wakes sleepers."""
    harmonics = tones.timbre(rng, 15, rng.uniform(0.6, 1.2), between(rng, 0.02, 0.3))
    return on * tones.buzz(np.full(len(on), rng.uniform(480, 560)), harmonics)


def rasp(rng: Generator, on: Wave) -> Wave:
    """Sound an electronic horn: a comb of tones through the resonances of its case."""
    return on * _comb(rng, len(on), between(rng, 60, 700), 0.001, between(rng, 1800, 3800))


def buzzer(rng: Generator, on: Wave) -> Wave:
    """Hammer a diaphragm at the rate of the mains or of a contact breaker."""
    pitch = rng.choice([100, 120, between(rng, 100, 300)])
    wave = _comb(rng, len(on), pitch, between(rng, 0.002, 0.02), between(rng, 900, 3200))
    return on * wave * (1 + between(rng, 0.03, 0.3) * tones.wander(rng, len(on), 200))


def klaxon(rng: Generator, on: Wave) -> Wave:
    """Sound a large mechanical horn, which is low and so rough that it is half noise."""
    peak = between(rng, 350, 1200)
    pitch = rng.choice([50, 60, 100, 120, between(rng, 60, 200)])
    wave = _comb(rng, len(on), pitch, between(rng, 0.005, 0.08), peak)
    wave /= wave.std()
    for centre, loudest in ((peak, 1), (between(rng, 1200, 2500), 0.5), (4000, 0.25)):
        noise = effects.band(rng, len(on), centre, centre * rng.uniform(0.2, 0.7))
        wave += between(rng, 0.1, 1) * loudest * noise / noise.std()
    return on * wave


def _comb(rng: Generator, count: int, pitch: float, jitter: float, peak: float) -> Wave:
    hertz = pitch * np.arange(1, int(7000 / pitch) + 1, dtype=np.float64)
    harmonics = tones.timbre(rng, len(hertz), 0.2) * effects.resonances(rng, hertz, peak)
    return tones.buzz(pitch * (1 + jitter * tones.wander(rng, count, 150)), harmonics)


def swept(rng: Generator, hertz: Wave) -> Wave:
    """Follow `hertz` with a transducer that is loudest at one of those pitches."""
    width = hertz.mean() * between(rng, 0.12, 1)
    resonance = 1 / (1 + ((hertz - rng.choice(hertz)) / width) ** 2)
    return np.asarray(resonance * tones.oscillator(hertz, tones.timbre(rng, 7, 1.2, 0.4)))


def warble(rng: Generator, on: Wave) -> Wave:
    """Sweep a sounder to and fro, from once a second up to a rasp."""
    low = rng.uniform(2100, 3000) if rng.random() < 0.7 else rng.uniform(750, 1000)
    turn = np.arange(len(on)) / SAMPLE_RATE * between(rng, 1, 120) % 1
    shape = (turn, 1 - turn, np.abs(2 * turn - 1))[rng.integers(3)]
    return on * swept(rng, low * (1 + rng.uniform(0.15, 0.5) * shape))


def bell(rng: Generator, on: Wave) -> Wave:
    """Hammer one large gong."""
    return tones.hammered_bell(rng, [between(rng, 450, 2000)], rng.uniform(9, 28), on)
