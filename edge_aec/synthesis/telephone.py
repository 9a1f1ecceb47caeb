"""Telephone bells and electronic ringers."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import tones
from edge_aec.synthesis.tones import Wave, between, clock


def _cadence(rng: Generator) -> Wave:
    """One long ring, or the double ring of Britain and Australia."""
    if rng.random() < 0.3:
        return tones.gate([(0, 0.4), (0.6, 0.4)], rng.uniform(1.4, 2.2))
    length = rng.uniform(0.7, 2.1)
    return tones.gate([(0, length)], length + rng.uniform(0.5, 1.3))


def bell(rng: Generator) -> Wave:
    pitch = between(rng, 750, 1700)
    pitches = [pitch, pitch * rng.uniform(1.04, 1.3)]
    return tones.hammered_bell(rng, pitches, rng.uniform(15, 28), _cadence(rng))


def trill(rng: Generator) -> Wave:
    on = _cadence(rng)
    pitch, step = between(rng, 550, 2200), rng.uniform(1.12, 1.36)
    turn = clock(len(on) / SAMPLE_RATE) * between(rng, 8, 24) % 1
    harmonics = tones.timbre(rng, 11, rng.uniform(0.4, 2), rng.choice([0.05, 0.8]))
    wave = tones.oscillator(pitch * step ** np.floor(turn * rng.choice([2, 2, 2, 3])), harmonics)
    return np.asarray(wave * on * (turn < 0.6 if rng.random() < 0.15 else 1))
