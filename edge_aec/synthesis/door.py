"""Plain door chimes: struck bars, and chips that imitate them."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import tones
from edge_aec.synthesis.tones import Wave, between, clock

# Semitones from the first note. The first three are phrases of the Westminster Quarters.
_TUNES = (
    (0, -4, -2, -9, -9, -2, 0, -4),
    (0, 4, 2, -5, 0, 2, 4, 0),
    (0, -2, -4, -9),
    (0, -3, -7),
    (0, -4, -7),
    (0, -4, 0, -4),
    (0,),
)


def chime(rng: Generator) -> Callable[[float], Wave]:
    """One instrument: struck bars or tubes, or a chip that imitates them."""
    decay, kind = between(rng, 0.2, 1.1), rng.random()
    if kind < 0.55:
        ratios = np.array([1, 1.003, 2.756, 5.404, 8.933, rng.uniform(1.5, 4.5)])
        levels = np.array([1, 0.15, 0.15, 0.12, 0.05, 0.02]) * rng.lognormal(0, 1.1, 6)
        levels[0] = 1
        decays = decay / ratios ** rng.uniform(0.4, 1.3)
    else:
        ratios = np.arange(1.0, 12)
        levels = tones.timbre(rng, 11, rng.uniform(0.7, 2.8), rng.choice([0.05, 1]))
        decays = decay / ratios ** rng.uniform(0, 0.7)
    plunger = between(rng, 0.02, 1) if kind < 0.55 else 0.0
    tremolo = 1 + rng.choice([0, 0, 0.3]) * np.sin(2 * np.pi * rng.uniform(3, 9) * clock(3))

    def strike(pitch: float) -> Wave:
        wave = tones.normalise(tones.ring(pitch * ratios, levels, decays, 3)) * tremolo
        tones.add(wave, plunger * tones.click(rng, between(rng, 0.003, 0.02), 1), 0)
        return wave * np.minimum(1, 3 - clock(3))

    return strike


def _play(rng: Generator, notes: Iterable[tuple[float, float]]) -> Wave:
    """Notes are (start, semitones)."""
    strike, pitch, played = chime(rng), between(rng, 520, 1250), list(notes)
    pitch *= 1.7 if rng.random() < 0.1 else 1
    wave = np.zeros(len(clock(played[-1][0] + rng.uniform(1, 2.5))))
    damped = rng.random() < 0.25  # a chip with one voice cuts each note at the next
    for start, semitones in played:
        if damped:
            wave[len(clock(start)) :] = 0
        tones.add(wave, strike(pitch * 2 ** (semitones / 12)) * rng.uniform(0.6, 1), start)
    return wave


def ding_dong(rng: Generator) -> Wave:
    gap, interval = between(rng, 0.2, 0.9), rng.choice([-3, -4, -4, -5]) + rng.normal(0, 0.25)
    presses = np.arange(rng.choice([1, 1, 2])) * (gap + rng.uniform(0.4, 1.5))
    return _play(rng, [note for at in presses for note in ((at, 0), (at + gap, interval))])


def melody(rng: Generator) -> Wave:
    tune, beat = _TUNES[rng.integers(len(_TUNES))], between(rng, 0.28, 0.7)
    return _play(rng, [((i + i // 4) * beat, note) for i, note in enumerate(tune)])
