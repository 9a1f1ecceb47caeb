"""The bounded buffer between the capture thread and the detector."""

import threading
from collections import deque

import numpy as np

from edge_aec.features import Floats


class Ring:
    """A bounded queue of frames for one writer, which never waits for the reader, and one reader.

    When it is full the oldest frames go. Every lost frame is reported at the place in the
    stream where it was lost, so the reader's clock stays right. It keeps the writer's arrays,
    since copying them through seconds of memory would miss the cache every time.
    """

    def __init__(self, capacity: int, channels: int) -> None:
        self._capacity = capacity
        self._no_frames = np.zeros((0, channels), np.float32)
        self._blocks = deque[Floats]()
        self._held = 0  # frames
        self._dropped = 0  # just before those
        self._lock = threading.Lock()
        self._news = threading.Lock()  # free while there is some; far cheaper than a Condition
        self._news.acquire()

    def write(self, frames: Floats, lost_before: int = 0, can_wait: bool = False) -> None:
        """Add frames, which the caller must not change afterwards.

        With `can_wait` the reader is not woken for them.
        """
        with self._lock:
            if lost_before:  # the ring holds one unbroken stretch
                self._drop(self._held)
                self._dropped += lost_before
            self._blocks.append(frames)
            self._held += len(frames)
            self._drop(self._held - self._capacity)
            if not can_wait and self._news.locked():
                self._news.release()

    def read(self, timeout: float) -> tuple[Floats, int]:
        """Return all that is waiting, and how many frames were lost just before it."""
        self._news.acquire(timeout=timeout)
        with self._lock:
            self._news.acquire(blocking=False)  # a write since then is taken now too
            blocks = list(self._blocks) or [self._no_frames]
            dropped = self._dropped
            self._blocks.clear()
            self._held = 0
            self._dropped = 0
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks), dropped

    def _drop(self, count: int) -> None:
        while count > 0:
            oldest = self._blocks.popleft()
            if len(oldest) > count:
                self._blocks.appendleft(oldest[count:])
            taken = min(count, len(oldest))
            self._held -= taken
            self._dropped += taken
            count -= taken
