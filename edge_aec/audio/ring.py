"""The bounded buffer between the audio callback and the detector."""

import threading

import numpy as np

from edge_aec.features import Floats


class Ring:
    """A ring buffer for one writer, which never waits for the reader, and one reader.

    When it is full the oldest frames go. Every lost frame is reported at the place in the
    stream where it was lost, so the reader's clock stays right.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self._frames = np.zeros((capacity, channels), np.float32)
        self._ready = threading.Condition(threading.Lock())
        # Positions in the stream, counting lost frames too.
        self._read = 0
        self._oldest = 0
        self._written = 0

    def write(self, frames: Floats, lost_before: int = 0) -> None:
        capacity = len(self._frames)
        with self._ready:
            if lost_before:  # the ring holds one unbroken stretch
                self._written = self._written + lost_before
                self._oldest = self._written
            self._written += len(frames)
            self._oldest = max(self._oldest, self._written - capacity)
            frames = frames[-capacity:]
            start = (self._written - len(frames)) % capacity
            fits = min(len(frames), capacity - start)
            self._frames[start : start + fits] = frames[:fits]
            self._frames[: len(frames) - fits] = frames[fits:]
            self._ready.notify()

    def read(self, timeout: float) -> tuple[Floats, int]:
        """Return all that is waiting, and how many frames were lost just before it."""
        with self._ready:
            if self._read == self._written:
                self._ready.wait(timeout)
            start = max(self._read, self._oldest)
            first = self._frames[start % len(self._frames) :][: self._written - start]
            frames = np.concatenate([first, self._frames[: self._written - start - len(first)]])
            dropped = start - self._read
            self._read = self._written
            return frames, dropped
