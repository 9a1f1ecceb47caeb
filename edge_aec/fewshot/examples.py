"""Finds the sound in a recording, and keeps it with a little of the quiet around it."""

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio.pcm import to_s16le
from edge_aec.audio.source import Source, naming_errors, read_parts
from edge_aec.errors import AudioError, printable
from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats, Lfbe
from edge_aec.fewshot.format import Example

LONGEST_RECORDING = 600  # seconds
LONGEST_SOUND = 10  # seconds
_LEAD = SAMPLE_RATE
_TAIL = SAMPLE_RATE // 2
_LOUD_DB = -40  # a recording that never changes is taken for a steady sound only above this
_SHORTEST_QUIET = 40  # frames; an encoder or a recorder may add fewer
_PAUSE = 2 * SAMPLE_RATE  # a longer one divides two sounds


def read_example(source: Source) -> Example:
    limit = LONGEST_RECORDING * SAMPLE_RATE
    with naming_errors(source.name):
        samples = next(read_parts(source, limit + 1), np.zeros(0, np.float32))
    if len(samples) > limit:
        raise AudioError(f"{printable(source.name)}: longer than 10 minutes; cut out the sound")
    return cut_example(printable(source.name), samples)


def cut_example(name: str, samples: Floats) -> Example:
    """Cut the sound out of a recording.

    Of several sounds the strongest is taken, so the click of a recorder's button is not.
    """
    hop = FeatureSpec().hop
    strength = _strength(samples)
    if not strength.any():
        fix = "record it nearer, with a second of quiet before and after"
        raise AudioError(f"{name}: silent, or no sound stands out in it; {fix}")
    frames = np.flatnonzero(strength)
    sounds = np.split(frames, np.flatnonzero(np.diff(frames) * hop > _PAUSE) + 1)
    first, last = max(sounds, key=lambda sound: strength[sound].sum())[[0, -1]] * hop
    last = min(last, first + LONGEST_SOUND * SAMPLE_RATE)
    kept = samples[max(0, first - _LEAD) : last + _TAIL]
    return Example(name, to_s16le(kept / max(1, np.abs(kept).max())))


def samples_of(example: Example) -> Floats:
    return np.frombuffer(example.s16le, "<i2") / np.float32(32768)


def sounding(samples: Floats) -> NDArray[np.intp]:
    """Return the places in an example, 10 ms apart, at which its sound is present."""
    strength = _strength(samples)
    frames = np.flatnonzero(strength) if strength.any() else np.arange(len(strength))
    return (frames + 1) * FeatureSpec().hop


def _strength(samples: Floats) -> Floats:
    """Return each feature frame's power over the room's own noise; 0 where it has little."""
    power = np.exp(Lfbe(FeatureSpec())(samples))
    if len(power) < 8:
        return np.zeros(len(power), np.float32)
    # Over 50 ms, since the noise in one band of one frame is often ten times its mean.
    power = np.lib.stride_tricks.sliding_window_view(
        np.pad(power, ((2, 2), (0, 0)), "reflect"), 5, 0
    ).mean(-1)
    room = np.percentile(power, 15, axis=0) + 1e-10
    excess = np.maximum(0, power - 12 * room)
    if np.count_nonzero(excess > 2 * 12 * room) < 8:
        # A long, steady sound is most of its recording, and so was taken for the room.
        level = power.sum(axis=1)
        quiet = level < np.median(level) / 30
        if np.count_nonzero(quiet) >= _SHORTEST_QUIET:
            return np.where(quiet, np.float32(0), level)
        steady = samples.std() > 10 ** (_LOUD_DB / 20)
        return np.full(len(power), 1 if steady else 0, np.float32)
    total = excess.sum(axis=1)
    return np.where(total > total.max() / 300, total, np.float32(0))
