"""A system clock that is wrong, and jumps."""

import json
import time
from types import SimpleNamespace

import pytest

from edge_aec.service import wall_clock
from edge_aec.service.wall_clock import WallClock, milliseconds
from tests.helpers import STDIN, hiss, listening, run, until
from tests.service.daemons import alarms, ask, rows, serving, sound, start_unseen

DAY = 86_400
TIMES = "SELECT onset FROM events UNION SELECT onset FROM clips UNION SELECT ended FROM listening"


def is_now(time_ms):
    return abs(time_ms / 1000 - time.time()) < 600


@pytest.mark.parametrize("wrong_by", [-3 * DAY, "1970", 730 * DAY])
def test_events_are_dated_by_the_corrected_clock(clock, state, broker, alarm, wrong_by):
    clock.shift(1000 - time.time() if wrong_by == "1970" else wrong_by)
    path = state / "history.sqlite"
    flags = "--history", "--clips", "alarm", "--mqtt", broker.url, "--name", "hall"
    with serving(*STDIN, *flags, env=clock.env) as daemon:
        sound(daemon, alarm)
        until(lambda: alarms(path) == 1)
        assert not is_now(milliseconds(daemon.out.json()[0]["time"]))
        clock.shift(0)
        sound(daemon, alarm)
        seen = start_unseen(broker, daemon)
        until(lambda: len(seen.said("edge-aec/hall/main/events")) == len(daemon.out))
        assert all(is_now(milliseconds(x["time"])) for x in seen.json("edge-aec/hall/main/events"))
        shown = json.loads(ask(daemon, "/api/live")[1])["events"]
        assert {is_now(x["onset"]) for x in shown} == {True}
        first = next(x for x in reversed(shown) if x["playable"])
        assert ask(daemon, "/api/clip?label=alarm&onset={onset}".format(**first))[0] == 200
    assert alarms(path) == 2
    assert all(is_now(x) for (x,) in rows(path, TIMES))
    assert run("report", "--format", "csv").stdout.count("\nday,") <= 2


def test_a_clock_two_years_ahead_loses_nothing(clock, state, alarm):
    path = state / "history.sqlite"
    with listening(*STDIN, "--history", "--clips", "alarm", env=clock.env) as daemon:
        for count, shift in enumerate([0, 730 * DAY, 0, 730 * DAY], 1):
            clock.shift(shift)
            daemon.feed(alarm)
            daemon.feed(hiss(9))  # with more, the last would come too far ahead to be dated
            until(lambda n=count: alarms(path) == n)
        daemon.stop()
    assert all(is_now(x) for (x,) in rows(path, TIMES))
    with listening(*STDIN, "--history", env=clock.env) as daemon:  # ahead from its start
        sound(daemon, alarm)
        daemon.stop()
    assert alarms(path) == 5


@pytest.mark.parametrize(
    ("age", "jump", "at_once", "moves_the_past"),
    [
        (60, 3 * DAY, True, True),
        (60, -3600, True, True),
        (60, 730 * DAY, False, True),
        (60, -50 * 365 * DAY, False, False),
        (5 * DAY, 3 * DAY, False, True),
        (5 * DAY, 600, False, False),
        (40 * DAY, 3 * DAY, False, False),
    ],
)
def test_which_jumps_are_believed(monkeypatch, age, jump, at_once, moves_the_past):
    machine = SimpleNamespace(uptime=0, offset=round(time.time()) + DAY)
    machine.time = lambda: machine.uptime + machine.offset
    machine.clock_gettime = lambda _: machine.uptime
    monkeypatch.setattr(wall_clock, "time", machine)
    clock = WallClock()
    machine.uptime += age
    machine.offset += jump
    clock.check()
    assert (clock.now() == 1000 * machine.time()) == at_once
    machine.uptime += wall_clock.SETTLE_MS // 1000
    clock.check()
    assert clock.now() == 1000 * machine.time()
    assert clock.correction == (1000 * jump if moves_the_past else 0)
