from datetime import datetime
from itertools import count
from types import SimpleNamespace

import pytest

from edge_aec import Event
from edge_aec.config import Config, RuleConfig
from edge_aec.service.sinks.alerts.deafness import DeafnessWatch
from edge_aec.service.sinks.alerts.matcher import RuleMatcher
from edge_aec.service.source_status import SourceState, SourceStatus


@pytest.fixture
def play(model):
    def play(sounds, hour=14, **rule):
        """Give each alert's second and sentence. A sound is (label, onset, offset)."""
        matcher = RuleMatcher(RuleConfig(**rule), "Hall")
        opened = {}
        ids = count()
        said = []

        def event(kind, label, now):
            number, onset = opened[label]
            offset = now if kind == "end" else None
            path = model.tree.paths[label]
            return Event(kind, label, None, path, 1, onset, offset, now, "a", number)

        for now in range(max(offset for *_, offset in sounds) + 1):
            paths = [model.tree.paths[x] for x, onset, offset in sounds if onset <= now < offset]
            active = dict.fromkeys(label for path in paths for label in path)
            events = [event("end", x, now) for x in reversed(opened) if x not in active]
            new = [label for label in active if label not in opened]
            opened = {label: opened.get(label) or (next(ids), now) for label in active}
            events += [event("start", label, now) for label in new]
            alerts = matcher.take(events, model, now, datetime(2027, 1, 2, hour))
            said += [(now, alert.sentence) for alert in alerts]
        return said

    return play


def test_by_default_only_the_deepest_name_of_what_matters_is_sent(play):
    sounds = "speech music bark ding_dong knock shatter baby_cry low_battery cough slam co_alarm"
    said = play([(label, 5 * i, 5 * i + 2) for i, label in enumerate(sounds.split())])
    assert [text.removesuffix(" in Hall") for _, text in said] == [
        "Ding-dong",
        "Knock",
        "Breaking glass",
        "Baby cry",
        "An alarm's low-battery chirp",
        "Carbon monoxide alarm",
    ]


def test_one_ring_is_one_alert_and_repeats_wait_for_the_pause(play):
    assert play([("doorbell", 0, 200), ("ding_dong", 100, 110)]) == [(0, "Doorbell in Hall")]
    assert play([("doorbell", 0, 200), ("ding_dong", 0, 2)]) == [(0, "Ding-dong in Hall")]
    knocks = [("knock", x, x + 2) for x in range(0, 140, 10)]
    assert [second for second, _ in play(knocks)] == [0, 60, 120]


def test_an_alarm_repeats_while_it_lasts_and_at_length_more_slowly(play):
    said = play([("smoke_alarm", 0, 1000)], pause_seconds=3600)
    assert [second for second, _ in said] == [*range(0, 601, 30), 900]
    assert said[1][1] == "Smoke alarm in Hall is still sounding"


def test_an_alarm_gets_its_exact_name_at_once_and_its_parent_is_not_news(play):
    said = play([("alarm", 0, 25), ("co_alarm", 5, 20)])
    assert said == [(0, "Alarm in Hall"), (5, "Carbon monoxide alarm in Hall")]


def test_an_alarm_that_starts_again_soon_is_told_at_the_next_repeat(play):
    said = play([("smoke_alarm", 0, 10), ("smoke_alarm", 20, 40)])
    assert said == [(0, "Smoke alarm in Hall"), (30, "Smoke alarm in Hall")]


def test_a_sound_that_must_last(play):
    rule = {"labels": ["Running_Water"], "lasting_seconds": 300}
    assert play([("running_water", 0, 200), ("running_water", 240, 500)], **rule) == []
    assert play([("running_water", 0, 200), ("running_water", 220, 650)], **rule) == [
        (300, "Running water in Hall for 5 minutes"),
        (600, "Running water in Hall for 10 minutes"),
    ]


def test_a_sound_that_must_recur(play):
    barks = [("bark", x, x + 1) for x in (0, 20, 100, 120, 140, 160)]
    assert play(barks, labels=["dog"], times=3) == [(140, "Bark in Hall, 3 times")]


@pytest.mark.parametrize(
    ("hours", "open_at"),
    [("22:00-07:00", [0, 6, 22]), ("7:00 - 22:00", [7, 21]), ("00:00-24:00", [0, 6, 7, 21, 22])],
)
def test_hours(play, hours, open_at):
    assert [x for x in (0, 6, 7, 21, 22) if play([("knock", 0, 1)], x, hours=hours)] == open_at


def test_only_what_was_told_is_told_to_have_stopped(play):
    said = play([("knock", 0, 2), ("knock", 10, 12)], ends=True)
    assert said == [(0, "Knock in Hall"), (2, "Knock in Hall has stopped")]


def test_a_rule_for_fire_alarms_hears_them_under_their_reported_name(play):
    assert play([("smoke_alarm", 0, 2)], labels=["fire_alarm"]) == [(0, "Smoke alarm in Hall")]


def test_a_source_that_flaps_is_deaf_once_and_a_short_fault_is_not_told():
    source = SimpleNamespace(name="a", live=True, heartbeat=float("inf"))
    watch = DeafnessWatch(source, "Hall", Config().deaf_seconds)
    said = []
    for second in range(1, 400):
        is_down = 10 <= second < 30 or (100 <= second < 300 and second % 10 < 7)
        source.status = SourceStatus(SourceState.RECEIVING, "silence" if is_down else None)
        if alert := watch.check(1000 * second):
            said.append((second, alert.reason))
    assert said == [(130, "deaf"), (302, "hearing")]
