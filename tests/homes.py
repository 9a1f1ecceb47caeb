"""Sounds that only one home has."""

import numpy as np

from edge_aec.decoding.patterns import T3
from edge_aec.synthesis import alarms, tones

TUNE = (660, 880, 740, 1100, 990)
OTHER_TUNE = (700, 520, 1250, 620, 830)
NEAR_TUNE = tuple(1.05 * pitch for pitch in TUNE)


def chime(pitches):
    track = np.zeros(32_000)
    for place, pitch in enumerate(pitches):
        modes = pitch * np.array([1, 2, 3.1]), np.array([1, 0.5, 0.2]), np.array([0.3, 0.2, 0.1])
        tones.add(track, tones.ring(*modes, 1), 0.25 * place)
    return track


def warble():
    """Like nothing that is built in."""
    time = tones.clock(1.2)
    return tones.oscillator(90 + 60 * time, np.ones(30)) * np.sin(2 * np.pi * 4.5 * time) ** 2


def recording(sound, seed):
    """In some room, with quiet around it."""
    rng = np.random.default_rng(seed)
    track = np.pad(tones.normalise(sound), (rng.integers(14_000, 24_000), 20_000))
    track = tones.normalise(tones.reverberate(rng, track, rng.uniform(0.2, 0.4), 0.4))
    return (rng.uniform(0.1, 0.5) * track + 0.001 * tones.noise(rng, len(track), 1)).astype("f4")


def smoke_alarm(seconds=12):
    """The standard T3 pattern."""
    rng = np.random.default_rng(3)
    sound = alarms.sounder(rng, 3200, alarms.pattern(rng, T3, seconds), seconds)
    return (0.2 * tones.normalise(sound) + 0.001 * tones.noise(rng, len(sound), 1)).astype("f4")
