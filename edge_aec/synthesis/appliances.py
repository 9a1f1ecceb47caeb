"""The signals of appliances and clocks, many at an alarm's pitch but none going on like one."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import alarms, effects, horns, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock


def _beeps(rng: Generator, count: int, on: float, off: float) -> Wave:
    """Beep `count` times and fall silent."""
    pitch = rng.uniform(2700, 3600) if rng.random() < 0.4 else between(rng, 800, 4500)
    pulses = [(i * (on + off), on) for i in range(count)]
    return alarms.sounder(rng, pitch, pulses, np.ceil(2 * sum(pulses[-1])) / 2 + 0.5)


def _single(rng: Generator) -> Wave:
    return _beeps(rng, 1, between(rng, 0.06, 2), 0)


def _group(rng: Generator) -> Wave:
    """Signal as ovens, dishwashers and open fridges do."""
    on = between(rng, 0.06, 0.4)
    return _beeps(rng, int(rng.integers(2, 7)), on, on * between(rng, 0.5, 1.6))


def _microwave(rng: Generator) -> Wave:
    """Give a few long beeps near 2 kHz as the hum runs down."""
    on, period = rng.uniform(0.3, 0.6), rng.uniform(0.8, 1.1)
    pulses = [(0.3 + i * period, on) for i in range(rng.integers(3, 6))]
    wave = alarms.sounder(rng, rng.uniform(1900, 2200), pulses, np.ceil(sum(pulses[-1])) + 0.5)
    hum = tones.buzz(np.full(SAMPLE_RATE, rng.choice([100.0, 120.0])), tones.timbre(rng, 12, 1))
    tones.add(wave, between(rng, 0.01, 0.2) * hum * (1 - clock(1)) ** 3, 0)
    return wave


def _keys(rng: Generator) -> Wave:
    """Press a few keys at a finger's uneven pace."""
    starts, on = np.cumsum(rng.uniform(0.18, 0.7, rng.integers(2, 7))), between(rng, 0.04, 0.14)
    pulses = [(at, on) for at in starts]
    wave = alarms.sounder(rng, between(rng, 1500, 4200), pulses, np.ceil(starts[-1] + 0.3))
    for at in starts:
        tones.add(wave, between(rng, 0.02, 0.3) * tones.click(rng, 0.004, 1), at - 0.02)
    return wave


def _low_battery(rng: Generator) -> Wave:
    """Chirp once with a smoke alarm's own horn."""
    on = tones.gate([(0, between(rng, 0.02, 0.15))], 0.3)
    return effects.room(rng, horns.piezo(rng, on))


BEEPS: Kinds = {_single: 30, _group: 30, _microwave: 12, _keys: 14, _low_battery: 14}


def beep(rng: Generator) -> Wave:
    """Give one appliance's signal."""
    return tones.pick(rng, BEEPS)


def alarm_clock(rng: Generator) -> Wave:
    """Repeat the quick groups of a quartz clock."""
    seconds, on = rng.uniform(2, 5), rng.uniform(0.05, 0.075)
    pitch = rng.choice([2048, 2048, 4096, between(rng, 1000, 2500)]) * rng.uniform(0.97, 1.03)
    timing = (int(rng.choice([2, 4, 4])), on, on, rng.uniform(0.35, 0.65))
    return alarms.sounder(rng, pitch, alarms.pattern(rng, timing, seconds), seconds)
