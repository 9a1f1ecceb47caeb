"""The last audio of one source, in memory only. It exists only for clips and for the web page."""

from collections import deque

import numpy as np

from edge_aec.features import SAMPLE_RATE, Floats

SECONDS = 120
PRE_ROLL = 2.0
POST_ROLL = 1.0
LONGEST_CLIP = 30.0


class AudioHistory:
    """A pre-roll buffer. Times are seconds on the source's clock, as in its events."""

    def __init__(self, step: int) -> None:
        self._steps = deque[tuple[int, Floats]](maxlen=SECONDS * SAMPLE_RATE // step)
        self._step = step
        self.end = 0.0

    def record(self, samples: Floats, end: int) -> None:
        for start in range(0, len(samples), self._step):
            self._steps.append(
                (end - len(samples) + start, samples[start : start + self._step].copy())
            )
        self.end = end / SAMPLE_RATE

    def holds(self, time: float) -> bool:
        return bool(self._steps) and self._steps[0][0] <= time * SAMPLE_RATE

    def cut(self, start: float, end: float) -> Floats:
        first = round(start * SAMPLE_RATE)
        last = round(end * SAMPLE_RATE)
        parts = [x[max(0, first - at) : last - at] for at, x in self._steps.copy() if at < last]
        return np.concatenate([np.zeros(0, np.float32), *parts])

    def clip(self, onset: float, offset: float) -> Floats:
        return self.cut(onset - PRE_ROLL, min(offset + POST_ROLL, onset + LONGEST_CLIP))
