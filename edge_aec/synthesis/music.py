"""Tunes on the very timbres of chimes and alarms, so that timbre alone names neither."""

import numpy as np
from numpy.random import Generator

from edge_aec.synthesis import door, tones
from edge_aec.synthesis.tones import Wave, between, clock

_SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 2, 4, 7, 9))


def tune(rng: Generator) -> Wave:
    """A lead over a bass or chords, often with drums."""
    seconds, beat, key = rng.uniform(4, 7), between(rng, 0.11, 0.35), between(rng, 130, 260)
    scale = _SCALES[rng.integers(len(_SCALES))]
    pitches = key * 2 ** (np.add.outer(12 * np.arange(-1, 5), scale).ravel() / 12)
    wave = np.zeros(len(clock(seconds)))
    voices: list[tuple[float, tuple[int, ...], float]] = [
        (rng.uniform(2.3, 4.8), (1, 1, 2, 4), 1.0)
    ]
    voices += [
        (rng.uniform(0, 2.3), (2, 4, 8), between(rng, 0.2, 1)) for _ in range(rng.integers(1, 4))
    ]
    for octave, lengths, level in voices:
        strike = door.chime(rng) if octave > 2 and rng.random() < 0.45 else None
        harmonics = tones.timbre(rng, 9, rng.uniform(0.6, 2.2), rng.choice([0.05, 1]))
        now, place, held = 0.0, round(octave * len(scale)), rng.uniform(0.5, 1)
        vibrato = rng.choice([0, 0.004, 0.015]) * np.sin(2 * np.pi * rng.uniform(4, 8) * clock(3))
        while now < seconds:
            length = beat * rng.choice(lengths)
            place = int(np.clip(place + rng.integers(-3, 4), 0, len(pitches) - 1))
            if strike:
                note = strike(pitches[place])
            else:
                gate = tones.gate([(0, held * length)], length, 0.01)
                note = gate * tones.oscillator(
                    pitches[place] * (1 + vibrato[: len(gate)]), harmonics
                )
            tones.add(wave, level * tones.normalise(note), now)
            now += length
    if rng.random() < 0.6:
        drums = [tones.click(rng, between(rng, 0.01, 0.05), slope) for slope in (2.5, -1, 0.5, -1)]
        for count, start in enumerate(np.arange(0, seconds, beat * rng.choice([1, 2]))):
            tones.add(wave, drums[count % 4] * (0.4 if count % 2 else 1.5), start)
    return tones.reverberate(rng, wave, rng.uniform(0.2, 1.5), between(rng, 0.05, 0.8))
