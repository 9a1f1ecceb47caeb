"""Oscillators, resonators and noise that the synthesized sounds are built from."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from edge_aec.features import SAMPLE_RATE

Wave = NDArray[np.float64]
Kinds = dict[Callable[[Generator], Wave], float]  # each way to make a sound, and its weight
TOP_HZ = 7_700


def between(rng: Generator, low: float, high: float) -> float:
    """Uniform on a log scale, as pitches and durations are heard."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def clock(seconds: float) -> Wave:
    return np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE


def normalise(wave: Wave) -> Wave:
    return wave / max(float(np.abs(wave).max()), 1e-12)


def convolve(wave: Wave, response: Wave) -> Wave:
    length = len(wave) + len(response) - 1
    size = 1 << (length - 1).bit_length()
    return np.fft.irfft(np.fft.rfft(wave, size) * np.fft.rfft(response, size), size)[:length]


def oscillator(hertz: Wave, harmonics: ArrayLike) -> Wave:
    """A tone whose pitch is given for each sample. Harmonics drop out rather than alias."""
    phase = (2 * np.pi * (np.cumsum(hertz) / SAMPLE_RATE % 1)).astype(np.float32)
    wave = np.zeros(len(hertz))
    for number, level in enumerate(np.asarray(harmonics), 1):
        if level and number * hertz.min() < TOP_HZ:
            wave += level * np.sin(number * phase) * (number * hertz < TOP_HZ)
    return wave


def timbre(rng: Generator, count: int, slope: float, even: float = 1.0) -> Wave:
    """Harmonic levels that fall as 1 / n ** slope, as uneven as a small loudspeaker's."""
    numbers = np.arange(1.0, count + 1)
    return numbers**-slope * np.where(numbers % 2, 1, even) * rng.lognormal(0, 0.6, count)


def gate(pulses: Iterable[tuple[float, float]], seconds: float, edge: float = 0.004) -> Wave:
    """One during each (start, length), with soft edges."""
    envelope = np.zeros(round(seconds * SAMPLE_RATE))
    for start, length in pulses:
        time = clock(length)
        add(envelope, np.clip(np.minimum(time, length - time) / edge, 0, 1), start)
    return envelope


def add(track: Wave, wave: Wave, seconds: float) -> None:
    """Mix `wave` into `track`, cutting what does not fit."""
    part = track[round(seconds * SAMPLE_RATE) :][: len(wave)]
    part += wave[: len(part)]


def ring(hertz: Wave, levels: Wave, decays: Wave, seconds: float) -> Wave:
    """A struck object: modes that each fall by 1/e in their own decay time."""
    time = clock(seconds).astype(np.float32)
    wave = np.zeros(len(time))
    for pitch, level, decay in zip(hertz.tolist(), levels.tolist(), decays.tolist(), strict=True):
        if pitch < TOP_HZ:
            wave += level * np.exp(-time / decay) * np.sin(2 * np.pi * pitch * time)
    return wave


def noise(rng: Generator, count: int, slope: float) -> Wave:
    """Unit-power noise whose power falls as 1 / f ** slope: 0 is white, 1 pink, 2 brown."""
    hertz = np.maximum(np.fft.rfftfreq(count, 1 / SAMPLE_RATE), 40)
    wave = np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * hertz ** (-slope / 2), count)
    return np.asarray(wave / wave.std())


def click(rng: Generator, decay: float, slope: float = 0.0) -> Wave:
    time = clock(8 * decay)
    return normalise(noise(rng, len(time), slope) * np.exp(-time / decay))


def reverberate(rng: Generator, wave: Wave, seconds: float, wet: float) -> Wave:
    """A diffuse tail that falls 60 dB in `seconds`, with `wet` times the direct amplitude."""
    time = clock(seconds)
    response = noise(rng, len(time), 0.4) * 10 ** (-3 * time / seconds)
    response *= wet / np.linalg.norm(response)
    response[0] += 1
    return convolve(wave, response)


def hammered_bell(rng: Generator, pitches: Iterable[float], rate: float, on: Wave) -> Wave:
    """Gongs that a clapper strikes in turn, `rate` times a second each, while `on` is one."""
    seconds, decay = len(on) / SAMPLE_RATE, between(rng, 0.08, 0.6)
    wave = np.zeros(len(on))
    for turn, pitch in enumerate(pitches):
        ratios = np.array([1, 2.0, 2.6, 3.4, 4.6, 5.4, 6.9, 8.3]) * rng.uniform(0.9, 1.1, 8)
        gong = ring(pitch * ratios, rng.lognormal(0, 0.9, 8), decay / ratios**0.5, 2.0)
        add(gong, click(rng, 0.003) * between(rng, 0.5, 8), 0)
        times = np.arange(0.002 + turn / (2 * rate), seconds - 0.01, 1 / rate)
        times += rng.uniform(-1e-3, 1e-3, len(times))
        strikes = np.zeros(len(on))
        strikes[(times * SAMPLE_RATE).astype(int)] = rng.uniform(0.6, 1, len(times))
        add(wave, convolve(strikes * on, gong), 0)
    return wave


def pick(rng: Generator, kinds: Kinds) -> Wave:
    """Make a sound of one of `kinds`, drawn by weight, with a peak of one."""
    weights = np.array(list(kinds.values()))
    return normalise(list(kinds)[rng.choice(len(kinds), p=weights / weights.sum())](rng))


def wander(rng: Generator, count: int, rate: float) -> Wave:
    """Draw a curve of about unit size that takes a new direction `rate` times a second."""
    place = np.arange(count) * (rate / SAMPLE_RATE)
    knots = np.arange(int(place[-1]) + 2)
    return np.asarray(np.interp(place, knots, rng.standard_normal(len(knots))))


def sine(hertz: float, time: Wave) -> Wave:
    """Make a steady sine, in single precision for speed."""
    return np.sin((2 * np.pi * (hertz * time % 1)).astype(np.float32)).astype(np.float64)


def buzz(hertz: Wave, harmonics: Wave) -> Wave:
    """Play many harmonics of a nearly steady pitch from a table of one cycle."""
    size = 8192
    audible = harmonics[: int(TOP_HZ / hertz.mean())]
    cycle = normalise(np.fft.irfft(np.append(0, -1j * audible), size))
    return cycle[(np.cumsum(hertz) * (size / SAMPLE_RATE)).astype(int) % size]
