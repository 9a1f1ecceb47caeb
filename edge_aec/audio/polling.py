"""Reads a PortAudio stream by the clock, so that a block of any length costs one wake-up.

A callback or a blocking read would wake for each of the driver's periods, and a blocking read of
a stalled card never returns.
"""

import threading
import time
from typing import Any

import numpy as np

from edge_aec.features import Floats

_RETRY_SECONDS = 0.005  # doubled for as long as the audio is late
_CREEP = 0.0005  # a share by which each wait is cut short, in case the card's clock is fast


class PollingReader:
    """Takes only what a stream has ready, and sleeps until the rest is due.

    `period_seconds` is how much the driver was asked to deliver at a time. Releasing `closing` ends
    the reading.
    """

    def __init__(self, stream: Any, period_seconds: float, closing: threading.Lock) -> None:
        self._stream = stream
        self._rate = stream.samplerate
        self._channels = stream.channels
        self._period_seconds = period_seconds
        self._closing = closing
        # A driver may give a far smaller buffer than was asked for.
        self._longest_sleep = max(_RETRY_SECONDS, stream.latency / 3)
        self._arrived = time.monotonic()  # when the last frame that was read came in

    def read(self, count: int) -> tuple[Floats, bool] | None:
        """Return the next frames and whether the driver overran before them, or None on closing."""
        due = self._arrived + (1 - _CREEP) * count / self._rate
        parts: list[Floats] = []
        missing = count
        has_overrun = False
        retry_seconds = _RETRY_SECONDS
        wake_at = due
        while self._sleep_until(wake_at):
            ready = self._stream.read_available
            # Even a read of nothing is needed: it starts a stream again after an overrun.
            data, overran = self._stream.read(taken := min(ready, missing))
            if overran:
                has_overrun = True
                missing = count
                parts.clear()
            parts.append(np.ndarray((taken, self._channels), np.float32, data))
            missing -= taken
            now = time.monotonic()
            if not missing:
                latest = now - (ready - taken) / self._rate
                # One late block moves the schedule only a little.
                expected = due + (_RETRY_SECONDS if wake_at > due else 0)
                self._arrived = min(max(expected, latest - self._period_seconds), latest)
                return parts[0] if len(parts) == 1 else np.concatenate(parts), has_overrun
            if now >= wake_at:
                wake_at = now + retry_seconds
                retry_seconds = min(2 * retry_seconds, self._period_seconds / 2)
        return None

    def _sleep_until(self, moment: float) -> bool:
        """Sleep until then, or for as long as the driver's buffer allows. Tell whether to go on."""
        seconds = min(max(0, moment - time.monotonic()), self._longest_sleep)
        return not self._closing.acquire(True, seconds)
