"""Knuckles and fists on doors."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _rhythm(rng: Generator, gap: float) -> Wave:
    """Time one or two bouts of knocks, which drift in pace."""
    if rng.random() < 0.06:
        beats = np.array([2, 1, 1, 2, 4, 2]) * 0.7  # shave and a haircut
    else:
        count = rng.choice([1, 2, 2, 2, 3, 3, 4, 5, 6])
        beats = np.linspace(1, rng.uniform(0.85, 1.15), count)
        if rng.random() < 0.35:
            beats = np.concatenate([beats, [rng.uniform(3, 7)], beats])
    return np.append(0, np.cumsum(gap * beats * rng.normal(1, 0.05, len(beats))))


def _panel(rng: Generator, lowest: float, decay: float, bright: float) -> Wave:
    """Knock on a panel. A fist stays on it longer than a knuckle, and so sounds duller."""
    fist = rng.random() < 0.25
    cutoff = bright * (0.4 if fist else 1)
    hertz = lowest * np.exp(rng.uniform(0, 3.6, 36))
    levels = rng.lognormal(0, 0.6, 36) * rng.choice([-1, 1], 36) / (1 + (hertz / cutoff) ** 2)
    decays = decay * (lowest / hertz) ** 0.45
    rattle = between(rng, 0.015, 0.15) if rng.random() < (0.7 if fist else 0.3) else 0
    latch = tones.ring(rng.uniform(1200, 6000, 6), np.full(6, 0.3), np.full(6, 0.006), 0.05)
    starts = _rhythm(rng, between(rng, 0.2, 0.36) if fist else between(rng, 0.13, 0.28))
    wave, snap = np.zeros(len(clock(starts[-1] + 0.35))), between(rng, 0.01, 0.09)
    frame = effects.band(rng, len(clock(0.3)), between(rng, 40, 90), 50)  # the wall shakes too
    frame *= between(rng, 0.05, 0.3) * np.exp(-clock(0.3) / between(rng, 0.03, 0.07))
    grain = effects.band(rng, len(frame), 0.8 * cutoff, 0.6 * cutoff)  # modes too many to count
    grain *= between(rng, 0.1, 0.4) * np.exp(-clock(0.3) / decay)
    for start in starts:
        hit = tones.normalise(tones.ring(hertz, levels * rng.normal(1, 0.15, 36), decays, 0.3))
        hit += frame + grain
        tones.add(hit, snap * tones.click(rng, 0.005, 2 if fist else 1), 0)
        for bounce, delay in enumerate(np.cumsum(rng.uniform(0.008, 0.025, 3)), 1):
            tones.add(hit, rattle / bounce * latch, delay)
        tones.add(wave, hit * rng.uniform(0.55, 1), start)
    return wave


def _hollow(rng: Generator) -> Wave:
    return _panel(rng, between(rng, 70, 140), between(rng, 0.014, 0.032), between(rng, 450, 1200))


def _solid(rng: Generator) -> Wave:
    return _panel(rng, between(rng, 80, 180), between(rng, 0.008, 0.02), between(rng, 500, 1600))


def _glazed(rng: Generator) -> Wave:
    return _panel(rng, between(rng, 110, 220), between(rng, 0.01, 0.025), between(rng, 900, 2000))


DOORS: Kinds = {_hollow: 4, _solid: 4, _glazed: 2}


def knock(rng: Generator) -> Wave:
    """Knock on a door, near or across a room."""
    return tones.normalise(effects.room(rng, tones.pick(rng, DOORS), 0.7, 1))
