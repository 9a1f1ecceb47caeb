"""No channel cancels or drowns another, whichever way the audio comes."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from edge_aec import Detector
from edge_aec.audio.pcm import MonoResampler
from edge_aec.audio.source import Block
from edge_aec.service.signal_monitor import SignalMonitor
from edge_aec.streaming.selection import select
from edge_aec.streaming.session import Session
from tests.helpers import assert_one_line, detect_samples, run, started

# A letter for each channel: microphone, inverted, late, zero, dead, noisy, humming, playback.
HEARD = "mi im ml mz zm dm nm mn hm mmp mmpp mlmp dmpp zmlp nmmm mimi zzzm mlmlmp mmmmpp zmmmmp"
HEARD += " mnmmmp mmhmpp mmmmmmpp nmlmlmpp zzmzzz ddmddd mmzzzz zzzzmz dddzdm"


def arrange(sound, letters):
    rng = np.random.default_rng(0)
    time = np.arange(len(sound)) / 16_000

    def noise(level):
        return level * rng.standard_normal(len(sound))

    makers = {
        "m": lambda: sound + noise(3e-5),
        "i": lambda: -sound + noise(3e-5),
        "l": lambda: np.roll(sound, 13) + noise(3e-5),  # 2.5 periods of a smoke alarm
        "z": lambda: 0 * sound,
        "d": lambda: noise(3e-5),
        "n": lambda: noise(0.2),
        "h": lambda: 0.3 * np.sign(np.sin(2 * np.pi * 50 * time + 0.1)),
        "p": lambda: noise(0.2) * (1 + 0.8 * np.sin(2 * np.pi * 2 * time)),
    }
    return np.stack([makers[letter]() for letter in letters], axis=1).astype(np.float32)


def mixed(frames, rate=16_000, edges=()):
    resampler = MonoResampler(rate, 1, 16_000)
    parts = [resampler.push(frames[a:b]) for a, b in pairwise([0, *edges, len(frames)])]
    return np.concatenate([*parts, resampler.flush()])


@pytest.mark.parametrize("letters", HEARD.split())
def test_a_quiet_alarm_is_heard_at_its_level(alarm, letters):
    frames = arrange(alarm / 30, letters)
    assert "smoke_alarm" in started(detect_samples(frames))
    assert 0.45 < mixed(frames)[16_000:].std() / (alarm[16_000:] / 30).std() < 1.1


def test_opposite_phase_gives_the_events_of_one_channel(scene):
    assert started(detect_samples(np.stack([scene, -scene], 1))) == started(detect_samples(scene))


@pytest.mark.parametrize("letters", ["ddm", "ddmm", "dddm", "dddddm", "ddddmm", "ddddddmm"])
def test_playback_alone_raises_nothing(alarm, letters):
    assert detect_samples(arrange(alarm, letters)) == []


def test_an_array_with_a_dead_fourth_microphone_is_no_surround_sound(alarm):
    frames = arrange(alarm / 30, "mmmzmp")
    assert mixed(frames)[16_000:].std() < 1.1 * (alarm[16_000:] / 30).std()


def test_ordinary_stereo_is_averaged(scene):
    np.testing.assert_allclose(mixed(np.stack([scene, scene / 2], 1)), 0.75 * scene, atol=1e-6)


def test_each_side_of_stereo_keeps_its_own_sounds(scene):
    left = np.where(np.arange(len(scene)) < 7 * 16_000, scene, 0)
    frames = np.stack([left, scene - left], 1)
    assert started(detect_samples(frames)) == started(detect_samples(scene))


def test_a_long_tone_beside_a_dead_channel_is_not_taken_for_hum():
    tone = 0.2 * np.sin(2 * np.pi * 3000 * np.arange(90 * 16_000) / 16_000)
    assert mixed(arrange(tone, "dm"))[-16_000:].std() > 0.02 * tone.std()


@given(
    st.text("milzdnhp", min_size=2, max_size=8),
    st.sampled_from([16_000, 44_100]),
    st.lists(st.integers(0, 40_000), max_size=40),
)
def test_any_cutting_gives_identical_samples(alarm, letters, rate, cuts):
    frames = arrange(alarm[:40_000], letters)
    whole = mixed(frames, rate)
    np.testing.assert_array_equal(mixed(frames, rate, sorted(cuts)), whole)
    assert len(whole) == round(len(frames) * 16_000 / rate)


def test_the_channel_count_may_change_without_losing_a_frame(alarm):
    resampler = MonoResampler(16_000, 1, 16_000)
    shapes = zip(np.split(alarm, [9001, 20_003]), (2, 1, 6), strict=True)
    parts = [resampler.push(np.tile(part[:, None], count)) for part, count in shapes]
    np.testing.assert_allclose(np.concatenate([*parts, resampler.flush()]), alarm, atol=1e-6)


def test_mixing_delays_no_step(alarm):
    detector = Detector()
    ends = []
    detector.score_callbacks.append(lambda _scores, end: ends.append(end))
    detector.push(arrange(alarm[:2560], "mi"))
    assert ends == [2560]


@pytest.mark.parametrize(("letters", "is_loud"), [("mi", True), ("dddddm", False)])
def test_health_is_judged_on_what_the_detector_gets(model, alarm, letters, is_loud):
    session = Session(type("Source", (), {"name": "hall", "live": False}), model, select(model))
    monitor = SignalMonitor()
    for frames in np.split(arrange(alarm, letters), 50):
        session.feed(block := Block(frames, 16_000))
        monitor.update(block, session.heard(block))
    assert monitor.level() > -40 if is_loud else monitor.level() < -85


def test_a_channel_that_is_left_out_is_named_and_can_be_chosen(alarm, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", arrange(alarm, "dddddm"), 16_000)
    assert_one_line(result := run("detect", path), 0, "playback", "--channel 6")
    assert result.stdout == ""
    assert "Smoke alarm" in run("detect", path, "--channel", 6).stdout
    assert "Smoke alarm" in run("tag", path, "--channel", 6).stdout
    piped = run("listen", "--input", "-", "--channel", 6, input=path.read_bytes())
    assert b"Smoke alarm" in piped.stdout
    assert_one_line(run("detect", path, "--channel", 7), 1, "no channel 7")
