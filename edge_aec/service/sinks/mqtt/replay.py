"""Alarms that Home Assistant may have missed.

After an outage it reconnects later than this daemon does, and it ignores retained events.
"""

import math
import time
from collections import deque

Message = tuple[str, str]
DOUBT_SECONDS = 120  # Home Assistant is back within this, if it was away at all
KEEP_SECONDS = 3600


class MissedAlarms:
    def __init__(self) -> None:
        self._kept = deque[tuple[float, Message]](maxlen=50)
        self._doubtful_until = 0.0

    def doubt(self) -> None:
        """Note a new connection, after which Home Assistant may still be away."""
        self._doubtful_until = max(self._doubtful_until, time.monotonic() + DOUBT_SECONDS)

    def note(self, message: Message) -> None:
        if (now := time.monotonic()) < self._doubtful_until:
            self._kept.append((min(self._doubtful_until, now + KEEP_SECONDS), message))

    def home_assistant_is(self, online: bool) -> list[Message]:
        """Note that Home Assistant has come or gone, and return what to send again."""
        again = [message for expiry, message in self._kept if online and time.monotonic() < expiry]
        self._kept.clear()  # if it has only now gone, it heard them
        self._doubtful_until = 0.0 if online else math.inf
        return again
