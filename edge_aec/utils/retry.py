"""How long to wait before trying something again."""

from collections.abc import Iterator
from typing import NamedTuple


class RetryPolicy(NamedTuple):
    """Exponential back-off, in seconds."""

    first_pause: float
    longest_pause: float

    def pauses(self) -> Iterator[float]:
        """Yield the pause before each new attempt, without end."""
        pause = self.first_pause
        while True:
            yield pause
            pause = min(2 * pause, self.longest_pause)
