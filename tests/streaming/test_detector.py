import dataclasses
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_aec import AudioError, ConfigError, Detector
from edge_aec.lab.evaluation.frame_scores import score
from tests.helpers import assert_well_formed, detect_samples, hiss, started

DEMO = {"doorbell", "knock", "telephone", "smoke_alarm"}


def test_the_demo_scene(scene):
    events = detect_samples(scene)
    assert_well_formed(events)
    assert started(events) == DEMO | {"door", "alarm"}
    onsets = {event.label: event.onset for event in events if event.label in DEMO}
    expected = {"doorbell": 0.6, "knock": 4.5, "telephone": 7.5, "smoke_alarm": 11.5}
    assert onsets == pytest.approx(expected, abs=0.35)


@pytest.mark.parametrize("rate", [16_000, 44_100])
@settings(max_examples=8)
@given(cuts=st.lists(st.floats(0, 1), max_size=60))
def test_any_cutting_gives_identical_events(scene, rate, cuts):
    mono = (soxr.resample(scene, 16_000, rate) * 32767).astype("<i2")
    stereo = np.stack([mono, mono // 2], axis=1)
    data = stereo.tobytes()
    detector = Detector(None, rate, 2)
    events = []
    edges = [0, *sorted(int(cut * len(data)) for cut in cuts), len(data)]
    for start, end in pairwise(edges):
        events += detector.push(data[start:end])  # even in the middle of a sample
    assert events + detector.flush() == detect_samples(stereo, rate) != []


@settings(max_examples=10)
@given(st.integers(2560, 80_000), st.integers(1, 9000))
def test_later_audio_never_changes_earlier_scores(model, scene, at, size):
    whole = score(model, [scene[:96_000]])
    other = np.concatenate([scene[:at], hiss(1, 0.3)])
    changed = score(model, np.split(other, range(size, len(other), size)))
    steps = at // 2560
    np.testing.assert_array_equal(changed.fine[:steps], whole.fine[:steps])
    np.testing.assert_array_equal(changed.coarse[:steps], whole.coarse[:steps])
    assert not np.array_equal(changed.fine[steps + 1], whole.fine[steps + 1])


def test_no_child_exceeds_its_parent(model, scene):
    scored = score(model, [scene])
    for child, node in enumerate(model.tree.nodes):
        for scores in (scored.fine, scored.coarse) if node.parent else ():
            assert (scores[..., child] <= scores[..., model.tree.index(node.parent)]).all()


@pytest.mark.parametrize("level", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("offset", [0, 0.3])
def test_silence_and_hiss_have_no_label(level, offset):
    assert detect_samples(hiss(60, level) + np.float32(offset)) == []


def test_no_drift_after_twenty_minutes(scene):
    events = detect_samples(np.concatenate([*[hiss(60)] * 20, scene]))
    assert started(events) >= DEMO
    assert min(event.onset for event in events) > 1200


def test_skipped_audio_ends_events_and_keeps_the_clock(alarm):
    detector = Detector()
    before = detector.push(alarm) + detector.skip(100 * 16_000)
    assert_well_formed(before)
    after = detector.push(alarm) + detector.flush()
    assert [e.onset for e in after] == pytest.approx([e.onset + 108 for e in before])
    assert_well_formed(before + after)
    assert before


def test_tags_follow_the_sound(alarm):
    detector = Detector()
    assert set(detector.tags.values()) == {0}
    detector.push(alarm[:48_000])
    assert detector.tags["alarm"] > 0.5
    detector.push(hiss(4))
    assert detector.tags["alarm"] < 0.1


def test_events_are_frozen_and_know_their_ancestors(alarm):
    event = next(event for event in detect_samples(alarm) if event.label == "smoke_alarm")
    assert event.is_a("alarm")
    assert not event.is_a("door")
    with pytest.raises(dataclasses.FrozenInstanceError):
        event.label = "bark"


def test_threads_can_share_a_model(scene):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(detect_samples, [scene] * 4)) == [detect_samples(scene)] * 4


def test_choosing_sounds(scene):
    assert started(detect_samples(scene, labels=["knock"])) == {"door", "knock"}
    assert started(detect_samples(scene, labels=["door"])) == {"door", "knock", "doorbell"}
    assert started(detect_samples(scene, labels=["all"])) > started(detect_samples(scene))
    assert "knock" not in started(detect_samples(scene, thresholds={"knock": 0.99999}))
    assert started(detect_samples(scene, sensitivity=1e-9)) == {
        "alarm",
        "smoke_alarm",
    }  # by its pattern


@pytest.mark.parametrize(
    "samples",
    [np.full(9, np.nan), np.full(9, 32767.0), np.zeros((2, 999)), np.zeros(9, np.int64), [0.0]],
)
def test_bad_samples_are_refused_and_harm_nothing(alarm, samples):
    detector = Detector()
    events = detector.push(alarm[:20_000])
    with pytest.raises(AudioError):
        detector.push(samples)
    assert events + detector.push(alarm[20_000:]) + detector.flush() == detect_samples(alarm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_rate": 0}, "1000 to 768000"),
        ({"channels": 0}, "1 to 64"),
        ({"labels": ["brak"]}, "did you mean 'bark'"),
        ({"thresholds": {"bark": 1}}, "between 0 and 1"),
        ({"sensitivity": float("nan")}, "between 0 and 1"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ConfigError, match=message):
        Detector(**options)
