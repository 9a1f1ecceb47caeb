"""Smoke, fire and carbon monoxide alarms."""

import numpy as np
from numpy.random import Generator

from edge_aec.decoding.patterns import T3, T4
from edge_aec.synthesis import effects, horns, tones
from edge_aec.synthesis.tones import Kinds, Wave, between, clock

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


def _seconds(rng: Generator) -> float:
    return float(rng.integers(12, 21)) / 2


def _temporal(rng: Generator) -> Wave:
    """Draw the envelope of T3."""
    seconds = _seconds(rng)
    return tones.gate(pattern(rng, T3, seconds, 0.15), seconds, between(rng, 0.003, 0.02))


def _pulsed(rng: Generator) -> Wave:
    """Draw the envelope of T3, of march time or of a code of four."""
    kind = rng.random()
    if kind < 0.5:
        return _temporal(rng)
    seconds = _seconds(rng)
    on = between(rng, 0.2, 0.6)
    off = on * rng.uniform(0.4, 1)
    timing = (1, on, 0, off) if kind < 0.8 else (4, on, off, rng.uniform(0.5, 1.2))
    return tones.gate(pattern(rng, timing, seconds), seconds)


def _coded(rng: Generator) -> Wave:
    """Draw the envelope of a building's alarm, which is pulsed or unbroken."""
    seconds = _seconds(rng)
    return _pulsed(rng) if rng.random() < 0.62 else tones.gate([(0, seconds)], seconds)


def _piezo_t3(rng: Generator) -> Wave:
    return horns.piezo(rng, _temporal(rng))


def _square_t3(rng: Generator) -> Wave:
    return horns.square(rng, _temporal(rng))


def _swept_t3(rng: Generator) -> Wave:
    """Sweep from about 2,200 to 3,400 Hz, once or several times in each pulse."""
    seconds = _seconds(rng)
    pulses = pattern(rng, T3, seconds, 0.12)
    turn, sweeps = np.zeros(len(clock(seconds))), rng.choice([1, 1, 1, 2, 4])
    for start, length in pulses:
        tones.add(turn, clock(length) / length * sweeps % 1, start)
    hertz = rng.uniform(2100, 2400) + rng.uniform(950, 1300) * turn
    return tones.gate(pulses, seconds) * horns.swept(rng, hertz)


def _fast_pulsed(rng: Generator) -> Wave:
    """Pulse without a pause, as older detectors do."""
    seconds, on = _seconds(rng), between(rng, 0.05, 0.5)
    pulses = pattern(rng, (1, on, 0, on * between(rng, 0.2, 1)), seconds)
    return horns.piezo(rng, tones.gate(pulses, seconds, between(rng, 0.003, 0.02)))


def _unbroken(rng: Generator) -> Wave:
    """Sound without a break, as the first detectors did."""
    voice = (horns.piezo, horns.buzzer, horns.warble)[rng.integers(3)]
    return voice(rng, np.ones(len(clock(_seconds(rng)))))


def _horn(rng: Generator) -> Wave:
    return horns.rasp(rng, _coded(rng))


def _buzzer(rng: Generator) -> Wave:
    return horns.buzzer(rng, _coded(rng))


def _klaxon(rng: Generator) -> Wave:
    """Sound it only in pulses: unbroken, it is too like a motor."""
    return horns.klaxon(rng, _pulsed(rng))


def _falling_sweep(rng: Generator) -> Wave:
    """Fall from about 1,200 to 500 Hz once a second, as the German DIN signal does."""
    turn = clock(_seconds(rng)) * between(rng, 0.8, 1.5) % 1
    return horns.swept(rng, rng.uniform(1100, 1300) - rng.uniform(600, 750) * turn)


def _french_two_tone(rng: Generator) -> Wave:
    """Sound 554 Hz for 0.1 s and 440 Hz for 0.4 s, as the French AFNOR signal does."""
    is_high = clock(_seconds(rng)) * rng.uniform(1.8, 2.2) % 1 < 0.2
    return horns.swept(rng, rng.uniform(0.95, 1.05) * np.where(is_high, 554, 440))


def _warble(rng: Generator) -> Wave:
    return horns.warble(rng, _coded(rng))


def _bell(rng: Generator) -> Wave:
    return horns.bell(rng, _coded(rng))


def _whoop(rng: Generator) -> Wave:
    """Rise slowly from about 500 to 1,200 Hz, rest and rise again."""
    seconds, rest = _seconds(rng), rng.uniform(0.2, 0.55)
    rise = rng.uniform(2.5, 3.8) if rng.random() < 0.6 else rng.uniform(0.7, 1.5)
    pulses = pattern(rng, (1, rise, 0, rest), seconds)
    turn = np.minimum(clock(seconds) % (rise + rest) / rise, 1)
    hertz = rng.uniform(450, 550) + rng.uniform(600, 800) * turn
    return tones.gate(pulses, seconds) * horns.swept(rng, hertz)


def _two_tone(rng: Generator) -> Wave:
    """Switch between about 800 and 970 Hz, or two piezo pitches, as British sounders do."""
    low = rng.uniform(620, 860) if rng.random() < 0.75 else rng.uniform(2300, 2600)
    high = (clock(_seconds(rng)) * between(rng, 1, 4) % 1).round()
    return horns.swept(rng, low * (1 + rng.uniform(0.17, 0.26) * high))


SMOKE: Kinds = {_piezo_t3: 40, _swept_t3: 17, _square_t3: 10, _fast_pulsed: 27, _unbroken: 6}
FIRE: Kinds = {
    _horn: 20,
    _buzzer: 12,
    _klaxon: 13,
    _warble: 15,
    _bell: 14,
    _whoop: 7,
    _two_tone: 7,
    _falling_sweep: 5,
    _french_two_tone: 2,
    _square_t3: 2,
}


def smoke_alarm(rng: Generator) -> Wave:
    """Sound a household detector for 6 to 10 s."""
    wave = tones.pick(rng, SMOKE)
    return effects.overdrive(rng, effects.room(rng, wave)[: len(wave)])


def fire_alarm(rng: Generator) -> Wave:
    """Sound a public building's bell, horn or sounder for 6 to 10 s."""
    wave = tones.pick(rng, FIRE)
    return effects.overdrive(rng, effects.room(rng, wave, 1.8, 2.5)[: len(wave)])


def co_alarm(rng: Generator) -> Wave:
    """Sound two or three groups of T4, with the pauses between them."""
    pulses = pattern(rng, T4, 20, 0.12)[: 4 * rng.choice([2, 2, 2, 3])]
    on = tones.gate(pulses, pulses[-1][0] + 0.6, between(rng, 0.003, 0.015))
    voice = horns.piezo if rng.random() < 0.85 else horns.square
    return effects.overdrive(rng, voice(rng, on))
