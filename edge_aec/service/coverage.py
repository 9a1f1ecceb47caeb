"""When one source is listened to, and for what.

Only that is stored, so a kill, a power cut and a dead microphone all leave a gap by themselves.
"""

from collections import deque

from edge_aec.history.records import CoverageSpan
from edge_aec.service.wall_clock import WallClock

_BREAK_MS = 2000  # between two blocks


class CoverageTracker:
    """Records when a source was listened to, in steady time.

    The source's thread adds to `spans`, and the history's takes them from the front.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self.clock = WallClock()  # the daemon puts its own here
        self.spans = deque[CoverageSpan](maxlen=2000)
        self._open: CoverageSpan | None = None

    def note(self, seconds: float, labels: list[str]) -> None:
        """Record that a block of this length has just been received."""
        now = self.clock.steady()
        span = self._open
        length = round(1000 * seconds)
        if span and span.labels is labels and 0 <= now - span.ended <= length + _BREAK_MS:
            span.ended = now
        else:
            self._open = CoverageSpan(self._source, now - length, now, labels)
            self.spans.append(self._open)

    def interrupt(self) -> None:
        self._open = None

    def forget(self, count: int, also_the_open_one: bool) -> None:
        """Drop the first `count` spans, which are written. The last may still be growing."""
        if also_the_open_one:
            self.interrupt()
        else:
            count -= 1
        for _ in range(count):
            self.spans.popleft()
