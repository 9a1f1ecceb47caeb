"""The daemon's side of the history."""

import io
import json
import resource
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

from edge_aec.service.wall_clock import milliseconds
from tests.helpers import ROOT, STDIN, assert_one_line, hiss, listening, run, until
from tests.service.daemons import alarms, rows, sound

EVENTS = "SELECT label, length FROM events JOIN sounds ON id = sound"


def test_only_an_alarms_notice_is_stored_unless_asked(state, scene):
    with listening(*STDIN, "--web", 0) as daemon:
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        daemon.stop()
    files = {path.name: path for path in state.rglob("*") if path.is_file()}
    assert files.keys() == {"lock", "notices.json"}
    assert {x["kind"] for x in json.loads(files["notices.json"].read_text())["notices"]} == {
        "alarm"
    }


def test_events_and_only_the_chosen_clips(state, scene):
    with listening(*STDIN, "--history", "--clips", "knock") as daemon:
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        daemon.stop()
    ends = [x for x in daemon.out.json() if x["kind"] == "end"]
    wanted = [(x["label"], round(1000 * (x["offset"] - x["onset"]))) for x in ends]
    path = state / "history.sqlite"
    assert sorted(rows(path, EVENTS)) == sorted(wanted)
    assert path.stat().st_mode & 0o077 == 0
    ((clip,),) = rows(path, "SELECT wav FROM clips")
    samples = soundfile.read(io.BytesIO(clip))[0]
    start = next(x for x in ends if x["label"] == "knock")
    first = round((start["onset"] - 2) * 16_000)
    np.testing.assert_allclose(samples, scene[first:][: len(samples)], atol=1e-4)
    assert len(samples) / 16_000 == pytest.approx(start["offset"] - start["onset"] + 3, abs=0.01)
    assert "Door > Knock, at -" in run("report").stdout


def test_a_kill_loses_nothing_committed_and_leaves_a_gap(usb, alarm, tmp_path):
    usb.plug_in("USB Mic", 1, alarm)
    path = tmp_path / "h.db"
    for count in (1, 2):
        with listening("--device", "hw:1", "--history", path, env=usb.env) as daemon:
            daemon.wait("start", "smoke_alarm")
            until(lambda n=count: [x for x, _ in rows(path, EVENTS)].count("smoke_alarm") == n)
            daemon.process.kill()
        time.sleep(1)
    assert rows(path, "PRAGMA integrity_check") == [("ok",)]
    table = run("report", "--history", path, "--labels", "smoke_alarm", "--format", "csv").stdout
    kinds = [line.split(",")[0] for line in table.splitlines()]
    assert (kinds.count("gap"), kinds.count("episode")) == (1, 1)


def test_a_full_disk_does_not_stop_detection(state, alarm):
    with listening(*STDIN, "--history") as daemon:
        daemon.feed(hiss(1))
        daemon.logs("listening to")
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        for count in (1, 2):
            daemon.feed(alarm)
            daemon.feed(hiss(10))
            daemon.wait("end", "smoke_alarm", times=count)
            daemon.logs("cannot be written")
            time.sleep(0.1)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        daemon.stop()
    assert [label for label, _ in rows(state / "history.sqlite", EVENTS)].count("smoke_alarm") == 2


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "not an edge-aec history"),
        ("CREATE TABLE states (x)", "not an edge-aec history"),
        ("PRAGMA user_version = 3", "upgrade"),
    ],
)
def test_someone_elses_file_is_left_alone(tmp_path, alarm, script, words):
    path = tmp_path / "h.db"
    if script:
        rows(path, script)
    else:
        path.write_text("my notes\n" * 100)
    before = path.read_bytes()
    assert_one_line(run("report", "--history", path), 2, words)
    with listening(*STDIN, "--history", path) as daemon:
        daemon.logs(words)
        sound(daemon, alarm)
        daemon.stop()
    assert path.read_bytes() == before


@pytest.mark.parametrize("harm", ["deleted", "folder deleted", "zeroed", "cut short"])
def test_a_history_that_is_harmed_while_running_is_opened_again(state, alarm, harm):
    path = state / "history.sqlite"
    with listening(*STDIN, "--history") as daemon:
        sound(daemon, alarm)
        until(lambda: alarms(path) == 1)
        rows(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        content = path.read_bytes()
        if harm == "deleted":
            path.unlink()
        elif harm == "folder deleted":
            shutil.rmtree(state)
        else:
            path.write_bytes(bytes(len(content)) if harm == "zeroed" else content[:6000])
        sound(daemon, alarm)
        daemon.logs("was removed" if "deleted" in harm else "set aside")
        daemon.stop()
    last = [x for x in daemon.out.json() if x["label"] == "smoke_alarm"][-2]
    assert (milliseconds(last["time"]),) in rows(path, "SELECT onset FROM events")
    assert (state / "history.damaged").exists() == ("deleted" not in harm)


def test_a_hang_up_ends_the_open_events(state, alarm, request):
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, a child would ignore it
    request.addfinalizer(lambda: signal.signal(signal.SIGHUP, earlier))
    with listening(*STDIN, "--history") as daemon:
        daemon.feed(alarm)
        daemon.wait("start", "smoke_alarm")
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.process.wait() == 0
        daemon.wait("end", "smoke_alarm")
    assert alarms(state / "history.sqlite") == 1


def test_two_daemons_with_one_source_name_are_kept_apart(state, alarm):
    with listening(*STDIN, "--history", "--name", "Hall") as hall:
        sound(hall, alarm)
        with listening(*STDIN, "--history", "--name", "Porch") as porch:
            sound(porch, alarm)
            porch.stop()
        hall.stop()
    with listening(*STDIN, "--history", "--name", "Porch") as porch:  # alone, it keeps its name
        sound(porch, alarm)
        porch.stop()
    query = "SELECT source, count(*) FROM events JOIN sounds ON id = sound WHERE label = 'alarm'"
    assert rows(state / "history.sqlite", f"{query} GROUP BY 1") == [("-", 1), ("- (Porch)", 2)]


def test_the_demo_stays_out_of_the_real_history(state, alarm):
    assert run("listen", "--demo", "--history", "--duration", 3).returncode == 0
    assert "at demo" in run("report").stdout
    with listening(*STDIN, "--history") as daemon:
        sound(daemon, alarm)
        daemon.stop()
    assert rows(state / "history.sqlite", "SELECT DISTINCT source FROM listening") == [("-",)]
    assert "demo" not in run("report").stdout


def test_a_history_of_0_3_0_is_written_on_and_keeps_every_row(tmp_path, alarm):
    with closing(sqlite3.connect(path := tmp_path / "h.db")) as connection:
        connection.executescript((ROOT / "tests/stored/history-1.sql").read_text())
    before = {x: rows(path, f"SELECT * FROM {x}") for x in ("sounds", "events", "listening")}
    (tmp_path / "c.toml").write_text("history.days = 36500")
    with listening(*STDIN, "--history", path, "--config", tmp_path / "c.toml") as daemon:
        sound(daemon, alarm)
        daemon.stop()
    for table, old in before.items():
        assert set(old) < {row[: len(old[0])] for row in rows(path, f"SELECT * FROM {table}")}
    assert rows(path, "PRAGMA user_version") == [(2,)]
    ends = [x for x in daemon.out.json() if x["kind"] == "end"]
    stored = rows(path, "SELECT level, pattern FROM events WHERE level IS NOT NULL")
    assert stored == [(x["level"], "t3") for x in ends]
