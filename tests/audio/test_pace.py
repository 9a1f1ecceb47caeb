from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest

from edge_aec.audio import pace
from edge_aec.audio.source import NOTHING_YET, Block

BLOCK = Block(np.zeros((125, 1), np.float32), 1000)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([(600, 1)], [False]),
        ([(7200, 1.001)], [False]),  # a quick sound card
        ([(7, 1000), (60, 1)], [False]),  # a camera's first burst
        ([(20, 1000), (1, 0)], [False]),
        ([(20, 1000)], [True]),
        ([(300, 100)], [True]),
        ([(300, 4)], [True]),
        ([(9, 1), (30, 0), (30, 1000), (60, 1)], [False]),  # after a stall
        ([(9, 1), (300, 1000), (60, 1)], [False, True, False]),
    ],
)
def test_what_counts_as_faster_than_real_time(monkeypatch, parts, expected):
    """Each part has its seconds and its speed. At speed 0 nothing comes."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pace, "time", clock)

    def blocks():
        for seconds, speed in parts:
            for _ in range(8 * seconds):
                clock.now += 0.125 / (speed or 1)
                yield BLOCK if speed else NOTHING_YET

    marks = [block.is_ahead for block in pace.mark_ahead(blocks()) if len(block.samples)]
    assert len(marks) == 8 * sum(seconds for seconds, speed in parts if speed)
    assert [mark for mark, _ in groupby(marks)] == expected
