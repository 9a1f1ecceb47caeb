from types import SimpleNamespace

import pytest

from edge_aec import Model
from edge_aec.audio.source import Block
from edge_aec.streaming import session as sessions
from edge_aec.streaming.selection import select
from edge_aec.streaming.session import Session
from tests.helpers import assert_well_formed, started


@pytest.fixture
def session(model):
    return Session(SimpleNamespace(name="hall", live=True), model, select(model))


@pytest.fixture
def block(alarm):
    """Eight seconds of a smoke alarm."""
    return Block(alarm[:, None], 16_000)


def test_the_clock_runs_on_over_a_gap(session, block, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 8)
    monkeypatch.setattr(sessions, "time", clock)
    before = session.feed(block) + session.gap()
    assert_well_formed(before)
    clock.monotonic = lambda: 108
    after = session.feed(block) + session.close()
    assert [x.onset for x in after] == pytest.approx([x.onset + 100 for x in before])
    assert (session.detector.seconds, session.received_seconds) == (108, 16)
    assert "smoke_alarm" in started(after)


def test_another_model_keeps_the_clock_the_ids_and_the_callbacks(session, block, model):
    ends = []
    session.detector.score_callbacks.append(lambda _scores, end: ends.append(end))
    other = Model.from_bytes(model.content)
    before = session.feed(block) + session.swap_model(other, select(other))
    assert_well_formed(before)
    after = session.feed(block)
    assert ends[-1] == 16 * 16_000
    after += session.close()
    assert_well_formed(before + after)
    assert [x.onset for x in after] == pytest.approx([x.onset + 8 for x in before])
    assert "smoke_alarm" in started(after)


def test_other_rules_end_only_what_they_switch_off(session, block, model):
    session.feed(block)
    assert session.swap_model(model, select(model, muted=["door"])) == []
    ended = session.swap_model(model, select(model, muted=["alarm"]))
    assert [(x.kind, x.label) for x in ended] == [("end", "smoke_alarm"), ("end", "alarm")]
    assert all(x.time for x in ended)
