"""Surfaces that stick and slip: hinges and brakes."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import effects, tones
from edge_aec.synthesis.tones import Kinds, Wave, between


def _slip(rng: Generator, low: float, high: float) -> Wave:
    """Ring a hinge's modes with slips whose rate follows an uneven swing."""
    seconds = between(rng, 0.6, 2.8)
    on = tones.gate([(0, seconds)], seconds, 0.15)
    count = len(on)
    octaves = 0.25 * tones.wander(rng, count, 2) + 0.03 * tones.wander(rng, count, 40)
    octaves += rng.uniform(0, 0.4) * (tones.wander(rng, count, 3) > 0.5)
    cycles = np.cumsum(between(rng, low, high) * 2**octaves) / SAMPLE_RATE
    pulse = np.maximum(0, 1 - np.abs(cycles % 1 - 0.5) / np.gradient(cycles))  # one a cycle
    slips = pulse * (1 + 0.3 * rng.standard_normal(count))
    modes = rng.uniform(500, 7000, 40)
    body = tones.ring(modes, rng.lognormal(0, 0.7, 40), rng.uniform(0.002, 0.015, 40), 0.06)
    return tones.convolve(slips * on * np.exp(0.4 * tones.wander(rng, count, 12)), body)


def _groan(rng: Generator) -> Wave:
    return _slip(rng, 18, 150)


def _squeal(rng: Generator) -> Wave:
    return _slip(rng, 350, 1300)


def _brake(rng: Generator) -> Wave:
    """Hold one mode of a disc, in fits, over the rub of the pad."""
    seconds = between(rng, 0.7, 3.5)
    on = tones.gate([(0, seconds)], seconds, 0.2)
    count = len(on)
    drift = 0.025 * tones.wander(rng, count, 9) + 0.012 * tones.wander(rng, count, 400)
    wave = tones.oscillator(between(rng, 1600, 4500) * (1 + drift), tones.timbre(rng, 5, 1.3))
    wave *= np.maximum(0, 0.8 + 0.6 * tones.wander(rng, count, 9))
    return on * (wave + between(rng, 0.03, 0.25) * effects.band(rng, count, 400, 1500))


CREAKS: Kinds = {_groan: 3, _squeal: 5, _brake: 2}


def creak(rng: Generator) -> Wave:
    """Swing a dry hinge or apply a squealing brake."""
    return effects.room(rng, tones.pick(rng, CREAKS))
