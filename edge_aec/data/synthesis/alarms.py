"""Smoke, fire and carbon monoxide alarms, and the beeps that must not be taken for them."""

import numpy as np
from numpy.random import Generator

from edge_aec.data.synthesis import tones
from edge_aec.data.synthesis.tones import Wave, between, clock
from edge_aec.patterns import T3, T4

Pulses = list[tuple[float, float]]


def pattern(
    rng: Generator, timing: tuple[int, float, float, float], seconds: float, error: float = 0.0
) -> Pulses:
    """Groups of pulses. Each of the three durations is off by up to `error`, as a fraction."""
    on, off, pause = np.array(timing[1:]) * rng.uniform(1 - error, 1 + error, 3)
    starts = np.arange(timing[0]) * (on + off)
    cycles = np.arange(0, seconds, starts[-1] + on + pause)
    return [(cycle + start, on) for cycle in cycles for start in starts]


def sounder(rng: Generator, pitch: float, pulses: Pulses, seconds: float) -> Wave:
    """A piezo disc, or below 1.5 kHz a square wave, switched by `pulses`."""
    time = clock(seconds)
    envelope = tones.gate(pulses, seconds, between(rng, 0.002, 0.02))
    settle = np.zeros(len(time))  # a disc starts off pitch
    for start, length in pulses:
        tones.add(settle, np.exp(-clock(length) / 0.04), start)
    wobble = np.sin(2 * np.pi * between(rng, 5, 120) * time)
    hertz = pitch * (1 + rng.normal(0, 0.012) * settle + between(rng, 1e-4, 8e-3) * wobble)
    if pitch < 1500:
        harmonics = tones.timbre(rng, 15, rng.uniform(0.6, 1.4), between(rng, 0.02, 0.5))
    else:
        harmonics = np.array([1, between(rng, 0.005, 0.5), between(rng, 0.005, 0.3)])
    wave = tones.normalise(tones.oscillator(hertz, harmonics))
    wave += between(rng, 1e-4, 0.02) * tones.noise(rng, len(time), 0.5)
    return np.asarray(wave * envelope * (1 + between(rng, 0.01, 0.4) * wobble))


def smoke_alarm(rng: Generator) -> Wave:
    seconds, kind = rng.uniform(3, 6), rng.random()
    pitch = rng.uniform(2750, 3650)
    if kind < 0.55:
        pulses = pattern(rng, T3, seconds, 0.25)
        pitch = pitch if kind < 0.45 else rng.uniform(480, 560)
    elif kind < 0.93:
        on = between(rng, 0.08, 0.7)
        off = on * between(rng, 0.15, 1)
        pulses = pattern(rng, (1, on, 0, off), seconds)
    else:
        pulses = [(0, seconds)]
    return sounder(rng, pitch, pulses, seconds)


def fire_alarm(rng: Generator) -> Wave:
    """The sounders of public buildings: bells, horns and sweeps."""
    seconds, kind = rng.uniform(3, 6), rng.random()
    time = clock(seconds)
    steady = tones.gate([(0, seconds)], seconds)
    coded = tones.gate(pattern(rng, T3, seconds, 0.2), seconds)
    if kind < 0.25:
        wave = tones.hammered_bell(rng, [between(rng, 450, 1100)], rng.uniform(9, 28), steady)
    elif kind < 0.65:
        # A buzz through one resonance, as electronic and mechanical horns both are.
        pitch, peak = between(rng, 100, 600), between(rng, 1500, 3800)
        harmonics = tones.timbre(rng, int(7000 / pitch), 0.2)
        harmonics /= 1 + ((pitch * np.arange(1, len(harmonics) + 1) - peak) / 450) ** 2
        wave = tones.oscillator(np.full(len(time), pitch), harmonics)
        wave *= coded if rng.random() < 0.7 else steady
    else:
        low = rng.uniform(2300, 3100) if rng.random() < 0.7 else rng.uniform(750, 900)
        sweep = time * between(rng, 1, 12) % 1
        hertz = low * (1 + rng.uniform(0.1, 0.35) * (sweep if kind < 0.9 else sweep.round()))
        wave = tones.oscillator(hertz, tones.timbre(rng, 7, 1.5, 0.3))
        wave *= coded if rng.random() < 0.3 else steady
    return tones.reverberate(rng, wave, rng.uniform(0.3, 1.5), between(rng, 0.1, 1.5))


def co_alarm(rng: Generator) -> Wave:
    pitch = rng.uniform(2800, 3600) if rng.random() < 0.85 else rng.uniform(480, 560)
    return sounder(rng, pitch, pattern(rng, T4, 1.2, 0.12), 1.2)


def alarm_clock(rng: Generator) -> Wave:
    seconds, on = rng.uniform(2, 5), rng.uniform(0.05, 0.075)
    pitch = rng.choice([2048, 2048, 4096, between(rng, 1000, 2500)]) * rng.uniform(0.97, 1.03)
    timing = (int(rng.choice([2, 4, 4])), on, on, rng.uniform(0.35, 0.65))
    return sounder(rng, pitch, pattern(rng, timing, seconds), seconds)


def appliance_beep(rng: Generator) -> Wave:
    count, on = int(rng.choice([1, 1, 1, 2, 3, 5])), between(rng, 0.04, 0.8)
    off = between(rng, 0.1, 1)
    # Several beeps at a smoke alarm's pitch are a smoke alarm, for all that a listener can tell.
    pitch = between(rng, 800, 4500) if count == 1 and on < 0.25 else between(rng, 800, 2500)
    seconds = count * (on + off)
    return sounder(rng, pitch, [(i * (on + off), on) for i in range(count)], seconds)
