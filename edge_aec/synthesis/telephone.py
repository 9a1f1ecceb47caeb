"""Telephone bells and electronic ringers."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _cadence(rng: Generator) -> Wave:
    """One long ring, or the double ring of Britain and Australia."""
    if rng.random() < 0.3:
        return tones.gate([(0, 0.4), (0.6, 0.4)], rng.uniform(1.4, 2.2))
    length = rng.uniform(0.7, 2.1)
    return tones.gate([(0, length)], length + rng.uniform(0.5, 1.3))


def trill(rng: Generator) -> Wave:
    on = _cadence(rng)
    pitch, step = between(rng, 550, 2200), rng.uniform(1.12, 1.36)
    turn = clock(len(on) / SAMPLE_RATE) * between(rng, 8, 24) % 1
    harmonics = tones.timbre(rng, 11, rng.uniform(0.4, 2), rng.choice([0.05, 0.8]))
    wave = tones.oscillator(pitch * step ** np.floor(turn * rng.choice([2, 2, 2, 3])), harmonics)
    return np.asarray(wave * on * (turn < 0.6 if rng.random() < 0.15 else 1))


# The (start, length) of the bursts of one ring, and the seconds from one ring to the next.
_CADENCES = (
    ([(0.0, 2.0)], 6.0),  # North America
    ([(0.0, 0.4), (0.6, 0.4)], 3.0),  # Britain, Australia, India
    ([(0.0, 1.0)], 5.0),  # most of Europe
    ([(0.0, 1.5)], 5.0),  # France
    ([(0.0, 1.0)], 3.0),  # Japan, and office exchanges
    ([(0.0, 0.8), (1.2, 0.8)], 6.0),  # distinctive ringing
)


def _rings(rng: Generator) -> Wave:
    """Draw the envelope of two rings in a national cadence, or of one if they are far apart."""
    bursts, period = _CADENCES[rng.integers(len(_CADENCES))]
    count = 2 if period < 6 or rng.random() < 0.3 else 1
    pulses = [(ring * period + at, length) for ring in range(count) for at, length in bursts]
    return tones.gate(pulses, sum(pulses[-1]) + 0.8)


def _stepped(rng: Generator, on: Wave, pitches: Wave, rate: float) -> Wave:
    """Cycle through `pitches`, `rate` notes a second."""
    step = (np.cumsum(on > 0) * (rate / SAMPLE_RATE)).astype(int)
    harmonics = tones.timbre(rng, 7, rng.uniform(0.5, 2), rng.choice([0.05, 0.8]))
    return on * tones.oscillator(pitches[step % len(pitches)], harmonics)


def _warble(rng: Generator) -> Wave:
    """Switch between two or three pitches, as a ringer chip does."""
    pitches = between(rng, 500, 2000) * rng.uniform(1.12, 1.36) ** np.arange(rng.choice([2, 2, 3]))
    return _stepped(rng, _rings(rng), pitches, between(rng, 16, 50))


def _office(rng: Generator) -> Wave:
    """Purr on a low chord through a loudspeaker."""
    on, pitch = _rings(rng), between(rng, 440, 1100)
    time = np.arange(len(on)) / SAMPLE_RATE
    flutter = np.clip(0.5 + 2 * tones.sine(rng.uniform(10, 22), time), 0, 1)
    upper = tones.sine(pitch * rng.uniform(1.15, 1.35), time) * (1 - flutter)
    return effects.loudspeaker(rng, on * (tones.sine(pitch, time) * flutter + upper))


def _cordless(rng: Generator) -> Wave:
    """Repeat a quick, high figure of a few notes."""
    notes = rng.choice([0, 2, 4, 5, 7, 9, 12], rng.integers(2, 6), replace=False)
    pitches = between(rng, 900, 2000) * 2 ** (notes / 12)
    return _stepped(rng, _rings(rng), pitches, between(rng, 12, 36))


RINGERS: Kinds = {_warble: 4, _office: 2, _cordless: 3, trill: 1}


def ringer(rng: Generator) -> Wave:
    """Ring an electronic telephone."""
    return tones.pick(rng, RINGERS)


def bell(rng: Generator) -> Wave:
    """Ring two gongs with a clapper that follows the ringing current."""
    pitch = between(rng, 750, 1700)
    pitches = [pitch, pitch * rng.uniform(1.04, 1.3)]
    rate = rng.choice([16.7, 20, 25]) * rng.uniform(0.95, 1.05)
    return tones.normalise(tones.hammered_bell(rng, pitches, rate, _rings(rng)))
