"""Doorbells: struck bars and tubes, electric bells, buzzers and wireless chimes."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import door, effects, horns, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _struck(rng: Generator, pitch: float, ratios: Wave, levels: Wave, decay: float) -> Wave:
    """Strike metal with a plunger. Each mode is a close pair, which beats."""
    hertz, decays = pitch * ratios, decay / (ratios / ratios[levels.argmax()]) ** 0.8
    wave = tones.ring(hertz, levels, decays, 3)
    wave += between(rng, 0.05, 0.5) * tones.ring(hertz + rng.uniform(0.7, 6), levels, decays, 3)
    wave = tones.normalise(wave) * np.minimum(1, 3 - clock(3))
    tones.add(wave, between(rng, 0.08, 0.8) * tones.click(rng, between(rng, 0.005, 0.02), 1.6), 0)
    return wave


def _press(rng: Generator, ratios: Wave, levels: Wave, decay: float) -> Wave:
    """Strike the high note as the button goes down, and the low one as it is let go."""
    pitch, fall = between(rng, 560, 950), rng.choice([3, 4, 4, 5]) + rng.normal(0, 0.25)
    ding = _struck(rng, pitch, ratios, levels, decay)
    dong = _struck(rng, pitch * 2 ** (-fall / 12), ratios, levels, decay)
    mains, wave, now = rng.choice([100.0, 120.0]), np.zeros(8 * SAMPLE_RATE), 0.0
    for _ in range(rng.choice([1, 1, 2])):
        held = between(rng, 0.2, 0.9)
        hum = tones.buzz(np.full(len(clock(held)), mains), tones.timbre(rng, 20, 0.8))
        tones.add(wave, between(rng, 0.003, 0.06) * hum, now)
        tones.add(wave, ding, now)
        tones.add(wave, dong * rng.uniform(0.6, 1.1), now + held)
        end = now + held + 3
        now += held + rng.uniform(0.4, 1.5)
    return wave[: len(clock(end))]


def _bars(rng: Generator) -> Wave:
    """Ring flat bars, whose resonator boxes favour the lowest mode."""
    levels = np.append(1, np.array([0.15, 0.12, 0.05]) * rng.lognormal(0, 0.9, 3))
    return _press(rng, np.array([1, 2.756, 5.404, 8.933]), levels, between(rng, 0.35, 1.2))


def _tubes(rng: Generator) -> Wave:
    """Ring long tubes, whose modes go as the squares of odd numbers."""
    levels = np.array([1, 0.15, 0.2, 0.1, 0.05]) * rng.lognormal(0, 0.5, 5)
    return _press(rng, (np.arange(5, 15, 2) / 5) ** 2.0, levels, between(rng, 0.5, 1.3))


def _recorded(rng: Generator) -> Wave:
    """Play a ding-dong from a wireless chime."""
    return effects.loudspeaker(rng, door.ding_dong(rng))


def _melody(rng: Generator) -> Wave:
    """Play a tune from a wireless chime."""
    return effects.loudspeaker(rng, door.melody(rng))


def _button(rng: Generator) -> Wave:
    """Draw the envelope of one to three presses."""
    lengths = [between(rng, 0.25, 1.5) for _ in range(rng.choice([1, 1, 2, 2, 3]))]
    presses = [tones.gate([(0, n)], n + rng.uniform(0.15, 0.5)) for n in lengths]
    return np.pad(np.concatenate(presses), (0, SAMPLE_RATE // 2))


def _electric_bell(rng: Generator) -> Wave:
    return tones.hammered_bell(rng, [between(rng, 1000, 2400)], rng.uniform(18, 45), _button(rng))


def _buzzer(rng: Generator) -> Wave:
    return horns.buzzer(rng, _button(rng))


DING_DONGS: Kinds = {_bars: 45, _tubes: 12, _recorded: 25, door.ding_dong: 18}
DOORBELLS: Kinds = {_melody: 45, door.melody: 25, _electric_bell: 18, _buzzer: 12}


def ding_dong(rng: Generator) -> Wave:
    """Ring a two-note chime."""
    return tones.pick(rng, DING_DONGS)


def doorbell(rng: Generator) -> Wave:
    """Ring a doorbell that is not a two-note chime."""
    return tones.pick(rng, DOORBELLS)
