import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.patterns import PatternMatch
from edge_aec.decoding.rules import Role, Rule, compile_rules
from edge_aec.ontology import Node, Tree
from tests.helpers import assert_well_formed

PARENTS = {"animal": None, "dog": "animal", "bark": "dog", "cat": "animal", "door": None}
TREE = Tree([Node(label, label, parent) for label, parent in PARENTS.items()])
PLAIN = Rule(default=True, smoothing=0, gap=0.24)


def scores(frames, **spans):
    """Each span is (first frame, last frame, score). Frame n describes 0.08 * (n - 1) s on."""
    values = np.zeros((frames, len(TREE)), np.float32)
    for label, (first, last, score) in spans.items():
        values[first : last + 1, TREE.index(label)] = score
    return through_tree(values)


def through_tree(values):
    return np.stack([values[:, below].max(axis=1) for below in TREE.on_path.T], axis=1)


def decode(model, values, rules=None, cuts=(), matches=()):
    rules = [(rules or {}).get(label, PLAIN) for label in TREE.labels]
    roles = [Role.ON if rule.alone else Role.GROUP for rule in rules]
    thresholds = [rule.threshold for rule in rules]
    decoder = Decoder(compile_rules(TREE, model.spec.geometry, rules, roles, thresholds), "test")
    events = []
    for part in np.split(values.reshape(-1, 2, len(TREE)), sorted(cuts)):
        events += decoder.push(part, matches)
    return events + decoder.finish(len(values) * 1280)


def ends(events):
    return [(e.label, e.onset, e.offset) for e in events if e.kind == "end"]


def test_a_child_starts_its_ancestors(model):
    events = decode(model, scores(30, bark=(6, 10, 0.9)))
    assert [(e.kind, e.label, e.id, e.emitted_at) for e in events] == [
        ("start", "animal", 1, 0.64),
        ("start", "dog", 2, 0.64),
        ("start", "bark", 3, 0.64),
        ("end", "bark", 3, 1.28),
        ("end", "dog", 2, 1.28),
        ("end", "animal", 1, 1.28),
    ]
    assert ends(events)[0] == ("bark", 0.4, 0.8)


def test_only_the_parent_starts_when_no_child_is_sure(model):
    events = decode(model, scores(30, dog=(6, 20, 0.9), bark=(6, 20, 0.4)))
    assert ends(events) == [("dog", 0.4, 1.6), ("animal", 0.4, 1.6)]


def test_a_grouping_never_starts_alone(model):
    rules = {"animal": Rule(default=True, alone=False)}
    assert decode(model, scores(30, animal=(2, 29, 1)), rules) == []


def test_one_stray_frame_is_no_event(model):
    assert decode(model, scores(30, door=(6, 6, 1))) == []


def test_smoothing_delays_the_start_but_not_the_onset(model):
    start, _ = decode(model, scores(30, door=(6, 20, 1)), {"door": Rule(default=True, smoothing=1)})
    assert (start.onset, start.emitted_at) == (
        0.4,
        1.28,
    )  # 1 - exp(-9 * 0.08) is the first past 0.5


def test_a_weaker_score_sustains_an_event_but_starts_none(model):
    weak = scores(30, door=(2, 20, 0.3))
    assert decode(model, weak) == []
    assert ends(decode(model, weak + scores(30, door=(2, 3, 0.6)))) == [("door", 0.08, 1.6)]


@pytest.mark.parametrize(("resumes", "count"), [(9, 1), (10, 2)])
def test_a_short_pause_does_not_end_an_event(model, resumes, count):
    values = scores(30, door=(2, 5, 1)) + scores(30, door=(resumes, 15, 1))
    assert len(ends(decode(model, values))) == count


@pytest.mark.parametrize(("door", "cat", "count"), [(0.6, 0, 1), (0.6, 1, 0), (0.9, 1, 1)])
def test_a_sound_must_be_clearer_beside_its_rival(model, door, cat, count):
    rules = {"door": Rule(default=True, smoothing=0, rivals=(("cat", 0.3),))}
    events = decode(model, scores(30, door=(2, 9, door), cat=(0, 29, cat)), rules)
    assert [label for label, *_ in ends(events)].count("door") == count


@pytest.mark.parametrize(("door", "cat", "count"), [(0.4, 0, 0), (0.4, 1, 1), (0.3, 1, 0)])
def test_a_sound_may_be_fainter_beside_its_masker(model, door, cat, count):
    rules = {"door": Rule(default=True, smoothing=0, maskers=(("cat", 0.5),))}
    events = decode(model, scores(30, door=(2, 9, door), cat=(0, 29, cat)), rules)
    assert [label for label, *_ in ends(events)].count("door") == count


@pytest.mark.parametrize(("pulsed", "count"), [(False, 0), (True, 1)])
def test_pauses_do_not_count_against_a_pulsed_sound(model, pulsed, count):
    beeps = sum(scores(100, door=(first, first + 5, 0.9)) for first in range(2, 90, 12))
    rules = {"door": Rule(default=True, threshold=0.7, smoothing=1.2, pulsed=pulsed)}
    assert len(ends(decode(model, beeps, rules))) == count


def test_a_pattern_starts_an_event_from_its_first_pulse(model):
    events = decode(model, scores(40), matches=[PatternMatch(9, TREE.index("cat"), 1.0)])
    assert ends(events) == [("cat", 0.6, 1.52), ("animal", 0.6, 1.52)]


RULES = st.builds(
    Rule,
    default=st.just(True),
    alone=st.booleans(),
    pulsed=st.booleans(),
    threshold=st.floats(0.05, 0.95),
    smoothing=st.floats(0, 0.5),
    shortest=st.floats(0, 0.4),
    gap=st.floats(0, 1),
    evidence=st.sampled_from([None, None, 1.0]),
)


@given(
    st.integers(0, 2**32),
    st.fixed_dictionaries(dict.fromkeys(PARENTS, RULES)),
    st.lists(st.integers(1, 199), unique=True),
)
def test_any_scores_give_well_formed_events_however_they_are_cut(model, seed, rules, cuts):
    rng = np.random.default_rng(seed)
    values = np.repeat(rng.random((100, len(TREE)), "f4") ** 5, 4, axis=0)
    whole = decode(model, values, rules)
    assert_well_formed(whole)
    assert decode(model, values, rules, cuts) == whole
