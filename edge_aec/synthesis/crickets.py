"""Crickets: each stroke of the wings is a pulse of nearly pure tone."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _song(rng: Generator, seconds: float, pitch: float, strokes: int) -> Wave:
    """Chirp in groups of `strokes` pulses, or trill without a break if that is zero."""
    time, rate = clock(seconds), between(rng, 22, 75)
    place = (time + rng.random() + 0.006 * tones.wander(rng, len(time), 3)) * rate
    turn = place % 1
    envelope = tones.sine(0.5, np.minimum(turn / rng.uniform(0.55, 1), 1)) ** 2
    if strokes:
        period = strokes + max(2, round(rate * between(rng, 0.1, 0.6)))
        envelope *= place % period < strokes
    hertz = pitch * (1 - between(rng, 0.002, 0.08) * turn)
    wave = tones.oscillator(hertz, [1, between(rng, 0.003, 0.08)])
    return wave * envelope * (1 + 0.15 * tones.wander(rng, len(time), 4))


def _chirps(rng: Generator) -> Wave:
    return _song(rng, rng.uniform(4, 8), rng.uniform(2200, 5800), int(rng.integers(2, 10)))


def _trill(rng: Generator) -> Wave:
    return _song(rng, rng.uniform(4, 9), rng.uniform(2000, 5500), 0)


def _chorus(rng: Generator) -> Wave:
    """Set a few near singers before a blur of far ones."""
    seconds, pitch = rng.uniform(4, 7), rng.uniform(2400, 5200)
    wave = between(rng, 0.02, 0.3) * effects.band(rng, len(clock(seconds)), pitch, 150)
    for _ in range(rng.integers(2, 5)):
        song = _song(rng, seconds, pitch * rng.uniform(0.85, 1.15), rng.choice([0, 3, 4, 7]))
        wave += between(rng, 0.2, 1) * song
    return wave


CRICKETS: Kinds = {_chirps: 4, _trill: 3, _chorus: 3}


def cricket(rng: Generator) -> Wave:
    """Sing as one cricket or a field of them."""
    return effects.room(rng, tones.pick(rng, CRICKETS), 0.5, 0.6)
