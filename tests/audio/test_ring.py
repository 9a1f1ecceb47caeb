import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from edge_aec.audio.ring import Ring


def numbered(first, count):
    """Each frame holds its own position in the stream."""
    return np.repeat(np.arange(first, first + count, dtype=np.float32)[:, None], 2, axis=1)


@given(
    st.integers(1, 20),
    st.lists(st.tuples(st.integers(0, 50), st.sampled_from([0, 0, 0, 7]), st.booleans())),
)
def test_the_readers_clock_stays_right(capacity, script):
    ring = Ring(capacity, 2)
    written = 0
    clock = 0
    unread = 0
    for count, lost, then_read in script:
        ring.write(numbered(written + lost, count), lost)
        written += lost + count
        unread = count + (0 if lost else unread)
        if then_read:
            frames, dropped = ring.read(0)
            np.testing.assert_array_equal(frames, numbered(clock + dropped, min(unread, capacity)))
            clock = clock + dropped + len(frames)
            unread = 0
            assert clock == written


def test_across_threads():
    ring = Ring(64, 2)
    clock = 0
    writer = threading.Thread(target=lambda: [ring.write(numbered(9 * i, 9)) for i in range(5000)])
    writer.start()
    while clock < 45_000:
        frames, dropped = ring.read(10)
        assert len(frames)
        np.testing.assert_array_equal(frames, numbered(clock + dropped, len(frames)))
        clock += dropped + len(frames)
    writer.join()
