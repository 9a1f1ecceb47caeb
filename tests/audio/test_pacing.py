"""How often a microphone is read. The card and the clock are simulated, so no test waits."""

from types import SimpleNamespace

import numpy as np
import pytest

from edge_aec.audio import polling
from edge_aec.audio.pacing import Pacer
from edge_aec.benchmark.live import paced

RATE = 48_000
STEP = 7680


def room(seconds, channels=2, level=1e-3):
    return level * np.random.default_rng(0).standard_normal((seconds * RATE, channels), np.float32)


def steps_in_blocks(frames, **settings):
    return [len(block) // STEP for block in paced(frames, Pacer(RATE, 0.16, **settings))]


@pytest.mark.parametrize("level", [0, 1e-5, 0.1])
def test_a_steady_room_is_scored_half_as_often_however_loud_it_is(level):
    assert set(steps_in_blocks(room(30, level=level) + 0.2)[4:]) == {6}


@pytest.mark.parametrize("channels", [1, 2, 7])
@pytest.mark.parametrize("onset", range(30, 36))
def test_a_knock_on_any_channel_is_followed_step_by_step(channels, onset):
    frames = room(12, channels)
    frames[onset * STEP + 100 :][:1000, -1] *= 30
    ends = np.cumsum(steps_in_blocks(frames))
    assert {onset + 3, onset + 4, onset + 5} <= set(ends)
    assert np.diff(ends)[-1] == 6


def test_a_sound_that_goes_on_is_read_at_the_usual_pace():
    frames = room(20)
    frames.reshape(-1, STEP, 2)[::2] *= 10
    assert set(steps_in_blocks(frames)) == {3}


def test_wake_seconds_fixes_the_pace():
    frames = room(12)
    frames[6 * RATE :] *= 30
    assert set(steps_in_blocks(frames, wake_seconds=0.32)) == {2}


def test_nothing_is_held_back_in_a_short_buffer():
    assert set(steps_in_blocks(room(12), longest_seconds=0.67)) == {3}


class Card:
    """A stream whose frames hold their own numbers, and the clock that its reader sleeps by."""

    samplerate = RATE
    channels = 1

    def __init__(self, period, periods, speed):
        self.latency = (periods - 1) * period / RATE
        self.now = 0.0
        self.taken = 0
        self.sleeps = 0
        self._period = period
        self._size = periods * period
        self._rate = speed * RATE

    @property
    def read_available(self):
        captured = int((self.now - 0.02) * self._rate) // self._period * self._period
        assert captured - self.taken < self._size, "it has overrun"
        return max(0, captured - self.taken)

    def read(self, count):
        assert count <= self.read_available, "the read would block"
        self.taken += count
        return np.arange(self.taken - count, self.taken, dtype=np.float32).tobytes(), False

    def acquire(self, _blocking, seconds):
        self.now += seconds + 1e-4
        self.sleeps += 1
        return False

    def lateness(self):
        return self.now - 0.02 - self.taken / self._rate


def read_blocks(monkeypatch, card, sizes):
    """Check that every frame arrives in order, and return how late each block is."""
    monkeypatch.setattr(polling, "time", SimpleNamespace(monotonic=lambda: card.now))
    reader = polling.PollingReader(card, 0.16, card)
    lateness = []
    for steps in sizes:
        first = card.taken
        frames, _ = reader.read(steps * STEP)
        np.testing.assert_array_equal(frames[:, 0], np.arange(first, first + steps * STEP))
        lateness.append(card.lateness())
    return lateness


@pytest.mark.parametrize("speed", [0.9997, 1, 1.0003])
def test_reading_keeps_to_the_cards_clock_with_about_one_wake_up_a_block(monkeypatch, speed):
    card = Card(STEP, 12, speed)
    lateness = read_blocks(monkeypatch, card, [3, 3, 1, 1, 3] * 100)
    assert max(lateness[10:]) < 0.01
    assert card.sleeps < 1.1 * len(lateness)


@pytest.mark.parametrize(("period", "periods"), [(1024, 4), (1920, 24), (STEP, 2), (3 * STEP, 4)])
def test_no_audio_is_lost_whatever_buffer_the_driver_gives(monkeypatch, period, periods):
    lateness = read_blocks(monkeypatch, Card(period, periods, 1), [3, 3, 1, 1, 3] * 20)
    assert max(lateness) < period / RATE + 0.1
