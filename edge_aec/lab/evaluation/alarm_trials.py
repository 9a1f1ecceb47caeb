"""Synthesized alarms and chirps in hard conditions, for measuring how they are recognised."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.decoding.patterns import Timing
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.synthesis import alarms, tones

TIMING_ERROR = 0.1
SNR_DB = 5
CHIRP_SNR_DB = 10  # of its loudest 25 ms
HIGH_SWEEP = (2200.0, 3400.0)  # Hz, as some household horns sweep in each pulse
WHOOP = (500.0, 1200.0)


class AlarmTrial(NamedTuple):
    samples: Floats
    onset: float
    deadline: float  # the end of the last cycle


def trial(
    rng: Generator,
    timing: Timing,
    pitch: float | tuple[float, float],
    background: Floats | None = None,
    cycles: int = 2,
) -> AlarmTrial:
    """Synthesize an alarm in a room, over a background that is noise by default.

    Every pulse, gap and pause has its own timing error. Given two pitches, each pulse sweeps
    from the first to the second.
    """
    onset = rng.uniform(0.5, 2)
    now = onset
    pulses = []
    for _ in range(cycles):
        for rest in [timing.off] * (timing.pulses - 1) + [timing.pause]:
            on, off = np.array([timing.on, rest]) * rng.uniform(
                1 - TIMING_ERROR, 1 + TIMING_ERROR, 2
            )
            pulses.append((now, on))
            now += on + off
    if isinstance(pitch, tuple):
        clean = _swept(rng, pitch, pulses, now)
    else:
        clean = alarms.sounder(rng, pitch, pulses, now)
    wave = tones.reverberate(rng, clean, rng.uniform(0.2, 0.8), rng.uniform(0.3, 1.5))[: len(clean)]
    power = np.sum(wave**2) / (SAMPLE_RATE * sum(on for _, on in pulses))
    if background is None:
        noise = tones.noise(rng, len(wave), rng.uniform(0, 1.5))
    else:
        noise = background[: len(wave)].astype(float)
    wave += noise * np.sqrt(power / np.mean(noise**2)) * 10 ** (-SNR_DB / 20)
    return AlarmTrial((0.3 * tones.normalise(wave)).astype(np.float32), onset, now)


def chirp_trial(
    rng: Generator, background: Floats | None = None, chirp: Floats | None = None, count: int = 4
) -> AlarmTrial:
    """Repeat a low-battery chirp every 30 to 60 s, over a background.

    The chirp is synthesized unless one is given, and the background is noise by default.
    """
    if chirp is None:
        pulse = [(0.0, tones.between(rng, 0.03, 0.15))]
        dry = alarms.sounder(rng, rng.uniform(2800, 3800), pulse, 0.2)
        wave = tones.reverberate(rng, dry, rng.uniform(0.2, 0.8), rng.uniform(0.3, 1.5))
    else:
        wave = chirp.astype(float)
    times = rng.uniform(2, 5) + rng.uniform(30, 60) * np.arange(count)
    length = round((times[-1] + 3) * SAMPLE_RATE)
    if background is None:
        track = np.resize(tones.noise(rng, 1 << 17, rng.uniform(0, 1.5)), length)
    else:
        track = np.resize(background, length).astype(float)
    loudest = np.convolve(wave**2, np.full(400, 1 / 400)).max()  # over 25 ms
    wave *= np.sqrt(np.mean(track**2) / loudest) * 10 ** (CHIRP_SNR_DB / 20)
    for time in times:
        tones.add(track, wave, time)
    samples = (0.3 * tones.normalise(track)).astype(np.float32)
    return AlarmTrial(samples, float(times[0]), length / SAMPLE_RATE)


def _swept(
    rng: Generator, pitches: tuple[float, float], pulses: alarms.Pulses, seconds: float
) -> tones.Wave:
    on = tones.gate(pulses, seconds)
    hertz = np.full(len(on), pitches[0])
    for start, length in pulses:
        tones.add(hertz, (pitches[1] - pitches[0]) * tones.clock(length) / length, start)
    return on * tones.oscillator(hertz, [1, tones.between(rng, 0.005, 0.3), 0.02])
