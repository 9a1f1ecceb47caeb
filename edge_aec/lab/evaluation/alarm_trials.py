"""Synthesized T3 and T4 alarms under hard conditions, for measuring how they are recognised."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.decoding.patterns import Timing
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.synthesis import alarms, tones

TIMING_ERROR = 0.1
SNR_DB = 5


class AlarmTrial(NamedTuple):
    samples: Floats
    onset: float
    deadline: float  # the end of the second cycle


def trial(
    rng: Generator, timing: Timing, pitch: float, background: Floats | None = None, cycles: int = 2
) -> AlarmTrial:
    """Synthesize an alarm in a room, over a background that is noise by default.

    Every pulse, gap and pause has its own timing error.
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
    clean = alarms.sounder(rng, pitch, pulses, now)
    wave = tones.reverberate(rng, clean, rng.uniform(0.2, 0.8), rng.uniform(0.3, 1.5))[: len(clean)]
    power = np.sum(wave**2) / (SAMPLE_RATE * sum(on for _, on in pulses))
    if background is None:
        noise = tones.noise(rng, len(wave), rng.uniform(0, 1.5))
    else:
        noise = background[: len(wave)].astype(float)
    wave += noise * np.sqrt(power / np.mean(noise**2)) * 10 ** (-SNR_DB / 20)
    return AlarmTrial((0.3 * tones.normalise(wave)).astype(np.float32), onset, now)
