"""The daemon's side of the history."""

import io
import resource
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

from edge_aec.history import database, records
from edge_aec.history.retention import prune
from tests.helpers import STDIN, assert_one_line, hiss, listening, run, until

EVENTS = "SELECT label, length FROM events JOIN sounds ON id = sound"


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def test_nothing_is_stored_unless_asked(state, scene):
    with listening(*STDIN, "--web", 0) as daemon:
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        daemon.stop()
    assert [path.name for path in state.rglob("*") if path.is_file()] == ["lock"]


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


def test_retention_by_age_and_then_by_size(tmp_path):
    hour = 3_600_000
    path = tmp_path / "h.db"
    keys = [records.Key("a", "bark", n * hour // 100) for n in range(20_000)]
    with closing(database.open_to_write(path)) as connection:
        entries = [records.Entry(key, None, "Bark", 1, 1) for key in keys]
        clips = [(key, bytes(100_000)) for key in keys[-10:]]
        records.write(connection, entries, [records.CoverageSpan("a", 0, 200 * hour, [])], clips)

        def kept(most_bytes):
            prune(connection, 50 * hour, most_bytes)
            queries = "min(onset) FROM events", "began FROM listening", "count(*) FROM clips"
            return [connection.execute(f"SELECT {x}").fetchone()[0] for x in queries]

        assert kept(1e9) == [50 * hour, 50 * hour, 10]
        first, began, clips = kept(800_000)
        assert (first, began, 0 < clips < 8) == (50 * hour, 50 * hour, True)
        first, began, clips = kept(150_000)
        assert (50 * hour < first == began < 199 * hour, clips) == (True, 0)
    assert path.stat().st_size <= 150_000


@pytest.mark.parametrize("command", [("report",), ("listen", "--demo")])
@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "not an edge-aec history"),
        ("CREATE TABLE states (x)", "not an edge-aec history"),
        ("PRAGMA user_version = 2", "upgrade"),
    ],
)
def test_someone_elses_file_is_left_alone(tmp_path, command, script, words):
    path = tmp_path / "h.db"
    if script:
        rows(path, script)
    else:
        path.write_text("my notes\n" * 100)
    before = path.read_bytes()
    assert_one_line(run(*command, "--history", path), 2, words)
    assert path.read_bytes() == before
