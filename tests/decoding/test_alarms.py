"""Evidence over time, on made-up scores, so that no network's mistakes matter."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.patterns import PatternMatch
from edge_aec.decoding.rules import LIFE_SAFETY, Role, Rule, compile_rules
from edge_aec.features import FeatureSpec, Geometry
from edge_aec.ontology import Node, Tree
from edge_aec.streaming.selection import select
from tests.helpers import assert_well_formed, detect_samples, hiss, started

PARENTS = {"alarm": None, **dict.fromkeys(LIFE_SAFETY, "alarm"), "oven": None, "low_battery": None}
TREE = Tree([Node(label, label, parent) for label, parent in PARENTS.items()])
GEOMETRY = Geometry(FeatureSpec(), 16, 2, 1)
TIME = np.arange(500) * 0.08


def on(seconds=40, score=0.9, period=1, duty=1):
    return np.where((seconds > TIME) & (TIME % period < duty * period), score, 0)


def decode(scores, matches=(), off=(), rule=None, cuts=()):
    """`matches` are (seconds, label). The rules state nothing of alarms, as a stored model's."""
    values = np.zeros((len(TIME), len(TREE)), np.float32)
    for label, own in scores.items():
        values[:, TREE.index(label)] = own
    values[:, 0] = values[:, :4].max(axis=1)
    roles = [Role.OFF if label in off else Role.ON for label in TREE.labels]
    rules = [rule or Rule(default=True)] * len(TREE)
    decoder = Decoder(compile_rules(TREE, GEOMETRY, rules, roles, [0.5] * len(TREE), ["oven"]))
    found = [(round(seconds / 0.16), TREE.index(label)) for seconds, label in matches]
    steps = values.reshape(-1, 2, len(TREE))
    events = []
    for first, last in pairwise([0, *sorted(cuts), len(steps)]):
        own = [PatternMatch(step - first, node, 6) for step, node in found if first <= step < last]
        events += decoder.push(steps[first:last], own)
    return events + decoder.finish(len(TIME) * 1280)


def starts(events):
    return {event.label: event.emitted_at for event in events if event.kind == "start"}


@pytest.mark.parametrize(
    "score",
    [
        pytest.param(on(0.5, 1), id="one beep"),
        pytest.param(on(6, 1, duty=0.5), id="six beeps"),
        pytest.param(on(6.5, 1), id="a held note"),
        pytest.param(on(40, 1, 5.7, 0.15), id="a group now and then"),
        pytest.param(on(40, 1, 2, 0.08), id="a blip every two seconds"),
        pytest.param(on(40, 0.45), id="never at the threshold"),
    ],
)
def test_what_does_not_go_on_is_no_alarm(score):
    assert decode({"smoke_alarm": score}) == []


@pytest.mark.parametrize(
    "scores",
    [
        {"smoke_alarm": on(duty=0.5)},
        {"fire_alarm": on()},
        {"smoke_alarm": on(), "fire_alarm": on(), "co_alarm": on()},
        {"smoke_alarm": on(score=0.35), "fire_alarm": on(score=0.35)},
    ],
)
def test_an_alarm_that_goes_on_is_one_smoke_alarm_from_its_first_beep(scores):
    events = decode(scores)
    assert starts(events) == pytest.approx({"alarm": 7.2, "smoke_alarm": 7.2}, abs=0.25)
    assert {(event.onset, event.pattern) for event in events} == {(0, None)}


def test_a_doubtful_alarm_takes_longer():
    doubtful = np.maximum(on(1, 0.5), on(score=0.35))
    assert 15 < starts(decode({"fire_alarm": doubtful}))["smoke_alarm"] < 18


def test_a_rule_can_state_its_own_evidence():
    assert starts(decode({"smoke_alarm": on()}, rule=Rule(evidence=0)))["smoke_alarm"] < 1


@pytest.mark.parametrize(
    ("scores", "matches"), [({"smoke_alarm": on()}, []), ({}, [(8, "smoke_alarm")])]
)
def test_fire_alarm_alone_finds_smoke_alarms(scores, matches):
    assert started(decode(scores, matches, off=["smoke_alarm"])) == {"alarm", "fire_alarm"}


def test_a_late_pattern_shows_in_the_end():
    events = decode({"smoke_alarm": on()}, [(11, "smoke_alarm")])
    assert [event.pattern for event in events] == [None, None, "t3", "t3"]
    assert ["pattern" in event.to_dict() for event in events] == [False, False, True, True]


def test_t4_is_never_a_smoke_alarm_too():
    matches = [(seconds, "co_alarm") for seconds in np.arange(7, 39, 5.7)]
    events = decode({"smoke_alarm": on(40, 1, 5.7, 0.25)}, matches)
    assert {(x.label, x.pattern) for x in events} == {("alarm", "t4"), ("co_alarm", "t4")}
    assert starts(decode({"fire_alarm": on()}, matches))["smoke_alarm"] > 30  # a fire as well


def test_a_taught_sound_wins_unless_it_goes_on_or_has_a_pattern():
    assert started(decode({"smoke_alarm": on(25), "oven": on(25)})) == {"oven"}
    both = {"smoke_alarm": on(), "oven": on()}
    assert starts(decode(both))["smoke_alarm"] == pytest.approx(30, abs=0.3)
    assert starts(decode(both, [(7, "smoke_alarm")]))["smoke_alarm"] < 7.5
    assert starts(decode({"smoke_alarm": on(), "oven": on(2)}))["smoke_alarm"] < 7.5


def test_a_low_battery_is_one_event_and_comes_only_from_its_pattern():
    assert decode({"low_battery": on()}) == []
    start, end = decode({}, [(7, "low_battery"), (37, "low_battery")])
    assert (start.pattern, end.offset) == ("chirp", pytest.approx(37, abs=0.2))


@given(
    st.integers(0, 2**32),
    st.lists(st.tuples(st.floats(0.2, 39), st.sampled_from(["smoke_alarm", "co_alarm"]))),
    st.lists(st.integers(1, 249), unique=True),
)
def test_any_scores_and_matches_give_well_formed_events_however_they_are_cut(seed, matches, cuts):
    rng = np.random.default_rng(seed)
    scores = {label: np.repeat(rng.random(25) ** 3, 20) for label in TREE.labels}
    whole = decode(scores, matches)
    assert_well_formed(whole)
    assert "fire_alarm" not in started(whole)
    assert decode(scores, matches, cuts=cuts) == whole


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, {"smoke_alarm"}),
        ({"labels": LIFE_SAFETY}, {"smoke_alarm"}),
        ({"labels": ["all"]}, {"smoke_alarm"}),
        ({"labels": ["fire_alarm"]}, {"fire_alarm"}),
        ({"muted": ["smoke_alarm"]}, set()),
        ({"muted": ["fire_alarm"]}, {"smoke_alarm"}),
    ],
)
def test_the_name_follows_the_selection(alarm, selection, expected):
    assert started(detect_samples(alarm, **selection)) & {*LIFE_SAFETY} == expected


def test_a_fire_alarms_threshold_can_only_lower_the_shared_one(model):
    def threshold(**thresholds):
        rules = select(model, thresholds=thresholds)
        return rules.by_node[model.tree.index("smoke_alarm")].threshold

    assert (threshold(fire_alarm=0.01), threshold(fire_alarm=0.999)) == (0.01, threshold())


def test_one_group_of_a_real_alarms_beeps_starts_nothing(alarm):
    assert "alarm" not in started(detect_samples(np.concatenate([alarm[:48_000], hiss(8)])))


@pytest.mark.parametrize(
    ("lost", "same_stream", "expected"), [(0.32, True, True), (3, True, False), (0, False, False)]
)
def test_evidence_outlasts_short_dropouts(lost, same_stream, expected):
    count = len(TREE)
    decoder = Decoder(
        compile_rules(TREE, GEOMETRY, [Rule()] * count, [Role.ON] * count, [0.5] * count)
    )
    three_seconds = np.zeros((19, 2, count), np.float32)
    three_seconds[..., :2] = 0.9
    events = []
    for _ in range(4):
        events += decoder.push(three_seconds) + decoder.finish(decoder.now)
        decoder.restart(decoder.now + round(lost * 16_000), same_stream)
    assert_well_formed(events)
    assert ("smoke_alarm" in started(events)) == expected
