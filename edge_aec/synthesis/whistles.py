"""People whistling, with their lips or a pea whistle."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _lips(rng: Generator, hertz: Wave, on: Wave) -> Wave:
    """Follow `hertz` unsteadily, with breath."""
    count = len(on)
    shake = 0.008 * tones.wander(rng, count, 14) + 0.003 * tones.wander(rng, count, 200)
    wave = tones.oscillator(hertz * (1 + shake), [1, between(rng, 0.005, 0.05), 0.005])
    wave += between(rng, 0.004, 0.04) * effects.band(rng, count, float(hertz.mean()), 1500)
    return wave * on * (1 + 0.25 * tones.wander(rng, count, 10))


def _tune(rng: Generator) -> Wave:
    """Scoop into each note of a tune, with vibrato."""
    key, beat, semitones = between(rng, 1100, 2300), between(rng, 0.16, 0.4), 0
    pitches, levels = [], []
    for _ in range(rng.integers(6, 14)):
        length = beat * rng.choice([1, 1, 2, 3]) * rng.uniform(0.9, 1.1)
        time = clock(length)
        semitones = int(np.clip(semitones + rng.choice([-4, -2, -1, 0, 2, 3, 5]), -7, 8))
        bend = rng.normal(-1.2, 1) * np.exp(-time / 0.04) - rng.random() * (time / length) ** 6
        bend += rng.uniform(0, 0.4) * tones.sine(6, time)
        pitches.append(key * 2 ** ((semitones + bend) / 12))
        levels.append(tones.gate([(0, length * rng.uniform(0.75, 1))], length, 0.04))
    return _lips(rng, np.concatenate(pitches), np.concatenate(levels))


def _call(rng: Generator) -> Wave:
    """Glide up, or up and down, as in calling a dog."""
    top, pitches, levels = between(rng, 1800, 3400), [], []
    for _ in range(rng.integers(1, 5)):
        length = between(rng, 0.3, 1.1)
        turn = clock(length) / length
        arc = np.sin(np.pi * turn * rng.uniform(0.5, 1))
        pitches.append(top * (1 - rng.uniform(0.25, 0.55) * (1 - arc)))
        levels.append(tones.gate([(0, 0.8 * length)], length, 0.05))
    return _lips(rng, np.concatenate(pitches), np.concatenate(levels))


def _pea(rng: Generator) -> Wave:
    """Blow a referee's whistle, whose pea circles and chops the tone."""
    lengths = [between(rng, 0.2, 1.3) for _ in range(rng.integers(1, 4))]
    on = np.concatenate([tones.gate([(0, n)], n + rng.uniform(0.1, 0.4), 0.04) for n in lengths])
    pea = tones.oscillator(rng.uniform(25, 60) * (1 + 0.15 * tones.wander(rng, len(on), 15)), [1])
    hertz = rng.uniform(2200, 3800) * (0.92 + 0.08 * on + rng.uniform(0.015, 0.05) * pea)
    return _lips(rng, hertz, on * (1 + rng.uniform(0.3, 0.8) * pea))


WHISTLES: Kinds = {_tune: 5, _call: 3, _pea: 2}


def whistling(rng: Generator) -> Wave:
    """Whistle a tune, a call or a few blasts."""
    return effects.room(rng, tones.pick(rng, WHISTLES))
