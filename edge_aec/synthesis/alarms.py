"""Smoke, fire and carbon monoxide alarms, and the beeps that must not be taken for them."""

import numpy as np
from numpy.random import Generator

from edge_aec.decoding.patterns import T3, T4
from edge_aec.synthesis import tones
from edge_aec.synthesis.tones import Wave, between, clock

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
    return _overdriven(rng, sounder(rng, pitch, pulses, seconds))


def fire_alarm(rng: Generator) -> Wave:
    """The sounders of public buildings: bells, horns and sweeps."""
    seconds, kind = rng.uniform(2.5, 6), rng.random()
    march = between(rng, 0.2, 0.6)  # evenly on and off
    codes = [
        [(0.0, seconds)],
        pattern(rng, T3, seconds, 0.2),
        pattern(rng, (1, march, 0, march), seconds),
    ]
    on = tones.gate(codes[rng.choice(3, p=(0.4, 0.45, 0.15))], seconds)
    if kind < 0.15:
        wave = tones.hammered_bell(rng, [between(rng, 450, 1100)], rng.uniform(9, 28), on)
    else:
        wave = on * (_horn if kind < 0.55 else _sweep)(rng, clock(seconds))
    wave = tones.reverberate(rng, wave, rng.uniform(0.3, 1.8), between(rng, 0.1, 2.5))
    return _overdriven(rng, wave)


def _horn(rng: Generator, time: Wave) -> Wave:
    """A buzz through a few resonances. A mechanical one follows the mains, and is rough."""
    mechanical = rng.random() < 0.35
    pitch = rng.choice([100, 120, between(rng, 100, 300)]) if mechanical else between(rng, 60, 700)
    hertz = pitch * np.arange(1, int(7000 / pitch) + 1)
    peaks = [between(rng, 1800, 3800), *(between(rng, 600, 5000) for _ in range(rng.integers(3)))]
    shape = sum(
        (between(rng, 0.1, 1) if i else 1) / (1 + ((hertz - peak) / between(rng, 150, 800)) ** 2)
        for i, peak in enumerate(peaks)
    )
    jitter = (0.01 if mechanical else 0.001) * rng.random() * tones.noise(rng, len(time), 0.5)
    return tones.oscillator(pitch * (1 + jitter), tones.timbre(rng, len(hertz), 0.2) * shape)


def _sweep(rng: Generator, time: Wave) -> Wave:
    """A piezo disc or a loudspeaker, swept or switched between two pitches, up to a rasp."""
    low = rng.uniform(2100, 3200) if rng.random() < 0.75 else rng.uniform(750, 1000)
    turn = time * (between(rng, 1, 12) if rng.random() < 0.55 else between(rng, 12, 150)) % 1
    shapes = turn, 1 - turn, np.abs(2 * turn - 1), turn.round()
    hertz = low * (1 + rng.uniform(0.1, 0.45) * shapes[rng.integers(4)])
    resonance = 1 / (1 + ((hertz - rng.choice(hertz)) / (low * between(rng, 0.05, 1))) ** 2)
    return resonance * tones.oscillator(hertz, tones.timbre(rng, 7, rng.uniform(0.8, 2), 0.3))


def _overdriven(rng: Generator, wave: Wave) -> Wave:
    """An alarm is loud enough to saturate a microphone."""
    drive = between(rng, 1, 8) if rng.random() < 0.4 else 0.01
    return tones.normalise(np.tanh(drive * tones.normalise(wave)))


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
