"""When one source is listened to, and for what.

Only that is stored, so a kill, a power cut and a dead microphone all leave a gap by themselves.
"""

import time
from collections import deque

from edge_aec.history.records import CoverageSpan

_BREAK_MS = 2000  # between two blocks; a Pi that learns the time of day makes one too


class CoverageTracker:
    """The source's thread adds to `spans`, and the history's takes them from the front."""

    def __init__(self, source: str) -> None:
        self._source, self.spans = source, deque[CoverageSpan](maxlen=2000)
        self._open: CoverageSpan | None = None

    def note(self, seconds: float, labels: list[str]) -> None:
        """A block of this length has just been heard."""
        now, span, length = round(1000 * time.time()), self._open, round(1000 * seconds)
        if span and span.labels is labels and 0 <= now - span.ended <= length + _BREAK_MS:
            span.ended = now
        else:
            self._open = CoverageSpan(self._source, now - length, now, labels)
            self.spans.append(self._open)

    def interrupt(self) -> None:
        self._open = None

    def forget(self, count: int, also_the_open_one: bool) -> None:
        """The first `count` are written. The last of them may still be growing."""
        if also_the_open_one:
            self.interrupt()
        for _ in range(count - (not also_the_open_one)):
            self.spans.popleft()
