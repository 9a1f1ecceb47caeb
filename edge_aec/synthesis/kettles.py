"""Whistling kettles."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Wave, between, clock


def kettle(rng: Generator) -> Wave:
    """Blow a breathy whistle that rises, wanders and jumps between modes, over the boil."""
    time = clock(rng.uniform(5, 8))
    count = len(time)
    pressure = 1 - rng.uniform(0.2, 1) * np.exp(-time / between(rng, 0.5, 4))
    hertz = between(rng, 1200, 3700) * (1 - rng.uniform(0.03, 0.3) * (1 - pressure))
    hertz *= 1 + between(rng, 0.002, 0.02) * tones.wander(rng, count, between(rng, 1, 6))
    hertz *= 1 + between(rng, 0.001, 0.012) * tones.wander(rng, count, 300)
    if rng.random() < 0.4:
        lower = pressure + 0.05 * tones.wander(rng, count, 3) < np.quantile(pressure, 0.3)
        hertz[lower] *= rng.uniform(0.7, 0.9)
    wave = tones.oscillator(hertz, [1, between(rng, 0.02, 0.3), between(rng, 0.01, 0.1)])
    if rng.random() < 0.3:  # a spout with two holes
        wave += between(rng, 0.2, 0.8) * tones.oscillator(hertz * rng.uniform(1.02, 1.3), [1])
    wave *= pressure**2 * (1 + between(rng, 0.08, 0.35) * tones.wander(rng, count, 25))
    wave += between(rng, 0.01, 0.15) * pressure * effects.band(rng, count, hertz[-1], 2500)
    rumble = effects.band(rng, count, between(rng, 150, 700), 400)
    wave += between(rng, 0.005, 0.1) * rumble * (1 + 0.4 * tones.wander(rng, count, 30))
    return tones.normalise(wave)
