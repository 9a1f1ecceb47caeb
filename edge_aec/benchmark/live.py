"""The CPU that a system takes in real time, on 48 kHz stereo as a microphone gives it."""

import time
from collections.abc import Callable

import numpy as np
import soxr

from edge_aec.features import SAMPLE_RATE, Floats

RATE = 48_000
_SETTLE_SECONDS = 6  # heard at once beforehand, so that the room is known

Listener = Callable[[Floats], object]  # takes a block of (frames, 2)


def plain_listener(process: Listener, longest: int) -> Listener:
    """Feed `process` at most `longest` samples of 16 kHz mono at a time, in the cheapest way."""
    resampler = soxr.ResampleStream(RATE, SAMPLE_RATE, 1)
    mix = np.full(2, 0.5, np.float32)
    return lambda block: process(resampler.resample_chunk(block @ mix)[-longest:])


def cpu_percent(listener: Listener, room: Floats, wake_seconds: float, seconds: float) -> float:
    """Return the percentage of one core that it takes to hear a room, which is looped.

    Between blocks the caches go cold and the governor slows down.
    """
    size = round(wake_seconds * RATE)
    mono = soxr.resample(room, SAMPLE_RATE, RATE)
    blocks = mono[: len(mono) // size * size].repeat(2).reshape(-1, size, 2)
    first = round(_SETTLE_SECONDS / wake_seconds)
    for block in blocks[:first]:
        listener(block)
    began = time.monotonic()
    cpu = time.thread_time()
    for number in range(1, max(1, round(seconds / wake_seconds)) + 1):
        time.sleep(max(0, began + number * wake_seconds - time.monotonic()))
        listener(blocks[(first + number - 1) % len(blocks)])
    return 100 * (time.thread_time() - cpu) / (time.monotonic() - began)
