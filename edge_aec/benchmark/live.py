"""The CPU that a system takes in real time, on 48 kHz stereo as a microphone gives it."""

import itertools
import time
from collections.abc import Callable, Iterator

import numpy as np
import soxr

from edge_aec.audio.pacing import Pacer
from edge_aec.features import SAMPLE_RATE, Floats

RATE = 48_000
_SETTLE_SECONDS = 6  # heard at once beforehand, so that the room is known

Listener = Callable[[Floats], object]  # takes a block of (frames, 2)


def plain_listener(process: Listener, longest: int) -> Listener:
    """Feed `process` at most `longest` samples of 16 kHz mono at a time, in the cheapest way."""
    resampler = soxr.ResampleStream(RATE, SAMPLE_RATE, 1)
    mix = np.full(2, 0.5, np.float32)
    return lambda block: process(resampler.resample_chunk(block @ mix)[-longest:])


def paced(frames: Floats, pacer: Pacer) -> Iterator[Floats]:
    """Cut frames into the blocks that a microphone with this pacer would give."""
    start = 0
    end = 0
    while end + pacer.wanted <= len(frames):
        read = frames[end : end + pacer.wanted]
        end += len(read)
        if not pacer.hear(read):
            yield frames[start:end]
            start = end


def cpu_percent(listener: Listener, room: Floats, pacer: Pacer, seconds: float) -> float:
    """Return the percentage of one core that it takes to hear a room, which is looped.

    Between blocks the caches go cold and the governor slows down.
    """
    frames = soxr.resample(room, SAMPLE_RATE, RATE).repeat(2).reshape(-1, 2)
    blocks = itertools.cycle(list(paced(frames, pacer)))
    settled = 0
    while settled < _SETTLE_SECONDS * RATE:
        listener(block := next(blocks))
        settled += len(block)
    began = time.monotonic()
    cpu = time.thread_time()
    heard = 0.0
    while heard < seconds:
        heard += len(block := next(blocks)) / RATE
        time.sleep(max(0, began + heard - time.monotonic()))
        listener(block)
    return 100 * (time.thread_time() - cpu) / (time.monotonic() - began)
