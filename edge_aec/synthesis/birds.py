"""Birds whose repeated notes come near an alarm's, but are never twice the same."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _repeat(rng: Generator, contours: list[Wave], length: float, gap: float) -> Wave:
    """Sing the pitch `contours` in turn, in phrases with rests between them."""
    seconds, now = rng.uniform(3, 7), 0.0
    wave = np.zeros(len(clock(seconds + 2 * length)))
    harmonics = [1, between(rng, 0.005, 0.2), between(rng, 0.003, 0.05)]
    flutter, depth = between(rng, 25, 120), between(rng, 0.002, 0.05)
    while now < seconds:
        for count in range(rng.integers(2, 10)):
            contour, time = contours[count % len(contours)], clock(length * rng.uniform(0.8, 1.2))
            turn = time / time[-1]
            hertz = np.interp(turn, np.linspace(0, 1, len(contour)), contour) * rng.normal(1, 0.02)
            note = tones.oscillator(hertz * (1 + depth * tones.sine(flutter, time)), harmonics)
            envelope = 4 * turn * (1 - turn) * (1 + 0.3 * tones.wander(rng, len(time), 40))
            tones.add(wave, note * envelope * rng.uniform(0.4, 1), now)
            now += time[-1] + gap * rng.lognormal(0, 0.25)
        now += between(rng, 0.2, 1.2)
    return wave


def _whistled(rng: Generator) -> Wave:
    pitch = between(rng, 2000, 4500)
    contours = [pitch * rng.uniform(0.8, 1.15) * rng.normal(1, 0.06, 4) for _ in range(2)]
    return _repeat(rng, contours, between(rng, 0.12, 0.45), between(rng, 0.05, 0.35))


def _peeps(rng: Generator) -> Wave:
    arch = np.array([rng.uniform(0.65, 0.9), 1, 1, rng.uniform(0.6, 0.9)])
    return _repeat(
        rng, [between(rng, 2800, 6000) * arch], between(rng, 0.04, 0.14), between(rng, 0.08, 0.5)
    )


def _sweeps(rng: Generator) -> Wave:
    pitch = between(rng, 2500, 4500)
    contours = [
        pitch * rng.uniform(0.6, 1.5, rng.integers(2, 6)) for _ in range(rng.integers(1, 5))
    ]
    return _repeat(rng, contours, between(rng, 0.06, 0.25), between(rng, 0.03, 0.2))


BIRDS: Kinds = {_whistled: 1, _peeps: 1, _sweeps: 1}


def bird(rng: Generator) -> Wave:
    """Sing as one bird among trees."""
    return effects.room(rng, tones.pick(rng, BIRDS), 0.9, 0.6)
