"""Appliances driven by a universal motor: vacuum cleaners and blenders."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Wave, between, clock


def _speed(rng: Generator, time: Wave, rise: float, fall: float) -> Wave:
    """Give the share of full speed of a motor that may start or stop during `time`."""
    speed = np.ones(len(time))
    if rng.random() < 0.35:
        speed -= 0.95 * np.exp(-time / rise)
    if rng.random() < 0.3:
        speed *= np.exp(-np.maximum(time - time[-1] + 2 * fall, 0) / fall)
    return speed


def _airflow(rng: Generator, count: int, low: float, high: float, ducts: float) -> Wave:
    """Make unit-power noise between two corners, with duct resonances of `ducts` dB."""
    size = 1 << (count - 1).bit_length()
    hertz = np.linspace(1, 8000, size // 2 + 1)
    gain = hertz**2 / (hertz**2 + low**2) / np.sqrt(1 + (hertz / high) ** 2)
    for knots, depth in ((12, 0.7), (70, 0.7), (400, 0.5)):
        places = np.linspace(0, hertz[-1] ** 0.5, knots) ** 2
        gain *= 10 ** (np.interp(hertz, places, rng.normal(0, ducts * depth, knots)) / 20)
    wave = np.fft.irfft(gain * rng.standard_normal(2 * len(hertz)).view(np.complex128))[:count]
    return np.asarray(wave / wave.std())


def _rotor(rng: Generator, hertz: Wave, count: int, slope: float) -> Wave:
    """Make the unit-power, very uneven harmonics of a shaft that turns at `hertz`."""
    wave = tones.buzz(hertz, tones.timbre(rng, count, slope) * rng.lognormal(0, 0.7, count))
    return np.asarray(wave / wave.std())


def vacuum_cleaner(rng: Generator) -> Wave:
    """Whine over rushing air, both changing as the nozzle is pushed to and fro."""
    time = clock(rng.uniform(4, 7))
    count = len(time)
    speed = _speed(rng, time, between(rng, 0.15, 0.5), rng.uniform(0.4, 0.9))
    load = np.tanh(tones.wander(rng, count, between(rng, 0.6, 2)))
    shaft = between(rng, 340, 680) * speed * (1 + between(rng, 0.004, 0.02) * load)
    wave = _airflow(rng, count, between(rng, 110, 320), between(rng, 600, 2500), 3)
    nozzle = _airflow(rng, count, between(rng, 500, 2000), 5000, 4)
    wave += between(rng, 0.04, 0.2) * (1 + load) * nozzle
    wave += between(rng, 0.45, 1.2) * _rotor(rng, shaft, 8, rng.uniform(1, 2))
    wave += between(rng, 0.12, 0.6) * tones.oscillator(shaft * rng.integers(6, 12), [1, 0.2])
    if rng.random() < 0.4:  # a brush roll
        wave += between(rng, 0.04, 0.2) * _rotor(rng, shaft / rng.uniform(3, 6), 12, 0.8)
    return tones.normalise(effects.room(rng, wave * speed**1.5, 0.5, 3))


def blender(rng: Generator) -> Wave:
    """Grind with a rough motor that speeds up as the pieces shrink, at times in pulses."""
    time = clock(rng.uniform(4, 6))
    count = len(time)
    speed = _speed(rng, time, between(rng, 0.06, 0.2), rng.uniform(0.2, 0.4))
    if rng.random() < 0.25:
        period = rng.uniform(1.2, 2.2)
        phase = time % period
        speed = 1 - 0.9 * np.exp(-phase / 0.08)
        speed *= np.exp(-np.maximum(phase - 0.7 * period, 0) / 0.2)
    pieces = rng.uniform(0, 1) * np.exp(-time / between(rng, 1, 6))
    shaft = between(rng, 160, 350) * speed * (1 - 0.15 * pieces)
    shaft *= 1 + between(rng, 0.008, 0.03) * tones.wander(rng, count, between(rng, 6, 25))
    shaft *= 1 + between(rng, 0.001, 0.005) * tones.wander(rng, count, 200)
    wave = _airflow(rng, count, between(rng, 300, 900), between(rng, 700, 2200), 4)
    wave *= 1 + rng.uniform(0.1, 0.3) * tones.wander(rng, count, 40)
    wave += between(rng, 0.6, 1.5) * _rotor(rng, shaft, 16, rng.uniform(0.6, 1.5))
    wave *= 1 + rng.uniform(0, 0.3) * tones.sine(rng.choice([100, 120]), time)
    hits = (rng.random(count) < 0.006 * pieces) * rng.lognormal(0, 0.7, count)
    wave += between(rng, 0.5, 3) * tones.convolve(hits, tones.click(rng, 0.003, 0.5))[:count]
    return tones.normalise(effects.room(rng, wave * speed**1.5, 0.5, 3))
