from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_aec import Detector
from edge_aec.decoding.rules import Rule
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.model.backend import Outputs
from edge_aec.streaming.steady import RestingSession
from tests.helpers import assert_well_formed, hiss
from tests.homes import smoke_alarm

RATE = 16_000
STEP = 2560
BAND = 40  # that the stand-in network listens to


class StandIn:
    """A network whose one sound is any loud step in BAND, whatever the bundled weights hear."""

    def __init__(self, loud):
        self.loud = loud
        self.heard = set()

    def __call__(self, features):
        self.heard |= {step.tobytes() for step in features}
        scores = (features[:, :, BAND].mean(axis=1, keepdims=True) > self.loud).astype("f4")
        return Outputs(scores[:, None].repeat(2, 1), scores, scores[:, :0])


def listen(model, samples, loud=np.inf):
    """Return which steps the network heard, and the score of each."""
    features = model.lfbe(np.pad(samples, (240, 0), "reflect"))
    features = features[: len(features) // 16 * 16].reshape(-1, 16, 64)
    network = StandIn(loud)
    outputs = RestingSession(network, model.spec.geometry, [Rule()])(features)
    return np.array([step.tobytes() in network.heard for step in features]), outputs.coarse[:, 0]


def tone(model, seconds, level):
    hertz = model.spec.features.centres()[BAND]
    return level * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


@pytest.mark.parametrize("level", [3e-5, 1e-3, 0.1])
def test_a_faint_tone_wakes_the_network_however_loud_the_room_is(model, level):
    room = hiss(32, level)
    room[150 * STEP : 151 * STEP] += tone(model, 0.16, 0.3 * level)  # 13 dB below the noise
    heard, _ = listen(model, room)
    assert heard[:18].all()
    assert heard[20:148].mean() < 0.2
    assert heard[148:157].all()
    assert heard[160:].mean() < 0.3


def test_a_steady_sound_is_never_background_and_ends_on_time(model):
    room = hiss(80)
    room[100 * STEP : 400 * STEP] += tone(model, 48, 0.1)
    heard, scores = listen(model, room, loud=-4)
    assert heard[100:412].all()
    assert np.flatnonzero(scores).tolist() == list(range(100, 400))
    assert heard[430:].mean() < 0.3


def test_a_new_hum_that_is_no_sound_becomes_background(model):
    room = hiss(48)
    room[100 * STEP :] += tone(model, 32, 0.1)
    heard, _ = listen(model, room)
    assert heard[100:118].all()
    assert heard[135:].mean() < 0.2


def test_a_sound_that_fades_in_is_found_within_one_rest(model):
    room = hiss(120) + tone(model, 120, np.geomspace(1e-5, 0.1, 120 * RATE))
    heard, scores = listen(model, room, loud=-6)
    loud = model.lfbe(room)[:, BAND] > -6
    assert 0 <= scores.argmax() - loud.argmax() / 16 < 31 + 16
    assert np.diff(np.flatnonzero(heard)).max() <= 32
    assert scores[-100:].all()


@settings(max_examples=5)
@given(st.lists(st.floats(0, 1), max_size=80))
def test_any_cutting_rests_alike(model, scene, cuts):
    room = hiss(24)
    room[10 * RATE : 13 * RATE] += scene[: 3 * RATE]
    whole = score(model, [room])
    edges = [0, *sorted(int(cut * len(room)) for cut in cuts), len(room)]
    parts = score(model, [room[start:end] for start, end in pairwise(edges)])
    np.testing.assert_array_equal(parts.fine, whole.fine)
    np.testing.assert_array_equal(parts.coarse, whole.coarse)


def test_an_alarm_after_a_rest_gives_the_same_event_and_every_step_is_passed_on(model):
    room = hiss(45)
    alarm = smoke_alarm()
    room[20 * RATE :][: len(alarm)] += alarm
    resting = Detector(model)
    never = Detector(model)
    never.scorer.network = model.new_session()
    passed = []
    resting.score_callbacks.append(lambda scores, _: passed.append(scores.samples.copy()))
    times = []
    for detector in (resting, never):
        assert_well_formed(events := detector.push(room))
        (end,) = (x for x in events if x.label == "smoke_alarm" and x.kind == "end")
        times.append((end.onset, end.offset, end.emitted_at))
    assert times[0] == pytest.approx(times[1], abs=0.2)
    assert resting.scorer.network.skipped_steps > 50
    np.testing.assert_array_equal(np.concatenate(passed), room[: len(room) // STEP * STEP])
