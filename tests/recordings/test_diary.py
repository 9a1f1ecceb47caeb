"""`detect --history`, and `report` on what it stores."""

import csv
import io
import os
import shutil
import sys
import time
from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import soundfile

from tests.helpers import STDIN, assert_one_line, hiss, json_lines, listening, run, until
from tests.rig.terminal import terminal
from tests.service.daemons import rows

EVENTS = (
    "SELECT label, onset, length, score, level, pattern FROM events JOIN sounds ON id = sound "
    "ORDER BY label, onset"
)
NOON = round(1000 * datetime(2026, 6, 1, 12, tzinfo=UTC).timestamp())


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def write(path, samples):
    path.parent.mkdir(exist_ok=True)
    soundfile.write(path, (samples * 32767).astype("<i2"), 16_000)
    return path


def detect(history, *arguments, **options):
    return run("detect", *arguments, "--history", history, "--timezone", "UTC", **options)


def compare_with_live(clock, folder, scene, zone, change):
    """The clocks change 10 s into the scene, and each file ends within a sound."""
    live, read = folder / "live.db", folder / "read.db"
    began = change - 10
    clock.shift(began - 3600 - time.time())
    with listening(*STDIN, "--history", live, "--clips", "doorbell", env=clock.env) as daemon:
        until(live.exists)
        zero = int(time.time()) + 1
        clock.shift(began - zero)
        for number, part in enumerate(scene.reshape(-1, 2560), 1):
            time.sleep(max(0, zero + 0.16 * number - time.time()))
            daemon.feed(part)
        daemon.process.stdin.close()
        assert daemon.process.wait() == 0
    for start, end in pairwise([0, 2, 9, 14, 20]):
        name = f"{datetime.fromtimestamp(began + start, ZoneInfo(zone)):%Y%m%d_%H%M%S}.wav"
        path = write(folder / "card" / name, scene[16_000 * start : 16_000 * end])
        os.utime(path, (0, began + end))
    flags = "--history", read, "--clips", "doorbell", "--timezone", zone
    assert run("detect", folder / "card", *flags).returncode == 0

    heard, found = rows(live, EVENTS), rows(read, EVENTS)
    assert [(x[0], *x[2:]) for x in found] == [(x[0], *x[2:]) for x in heard]
    assert "t3" in [x[-1] for x in found]
    lags = [one[1] - other[1] for one, other in zip(heard, found, strict=True)]
    assert max(map(abs, lags)) < 1500  # a busy machine delays the live one
    clips = [rows(path, "SELECT wav FROM clips")[0][0][44:] for path in (live, read)]
    assert clips[1].startswith(clips[0])

    def diary(path):
        lines = table(
            run("report", "--history", path, "--timezone", zone, "--format", "csv").stdout
        )
        keys = "record", "label", "events", "episodes", "level"
        return [(x["start"][:13], x["start"][19:], *map(x.get, keys)) for x in lines]

    assert diary(read) == diary(live)
    return diary(read), lags


def test_it_agrees_with_the_live_diary_across_midnight_and_a_clock_change(clock, tmp_path, scene):
    """Havana's clocks go forward at midnight."""
    change = datetime(2026, 3, 8, 5, tzinfo=UTC).timestamp()
    diary, _ = compare_with_live(clock, tmp_path, scene, "America/Havana", change)
    assert ("2026-03-07T23", "-05:00", "day", "doorbell", "1", "1", "") in diary
    assert ("2026-03-08T01", "-04:00", "day", "smoke_alarm", "1", "1", "") in diary


def test_a_file_counts_once(tmp_path, scene):
    history = tmp_path / "h.db"
    path = write(tmp_path / "a/20260601_120000.wav", scene)
    copy = shutil.copytree(path.parent, tmp_path / "copy")
    first = detect(history, path, path, copy, "--format", "jsonl")
    assert f"{path}: begins at 2026-06-01 12:00:00+00:00, by its name" in first.stderr
    stored = rows(history, EVENTS)
    starts = [x for x in json_lines(first.stdout) if x["kind"] == "start"]
    assert [x[:2] for x in stored] == sorted(
        (x["label"], NOON + round(1000 * x["onset"])) for x in starts
    )
    assert starts[0]["time"].startswith("2026-06-01T12:00:00.")
    assert_one_line(detect(history, copy), 0, "in the history already")
    assert rows(history, EVENTS) == stored
    assert detect(history, path, "--start", "2026-06-01 13:00", "--labels", "knock").returncode == 0
    assert [(x[0], (x[1] - NOON) // 60_000) for x in rows(history, EVENTS)] == [
        ("door", 60),
        ("knock", 60),
    ]
    assert rows(history, "SELECT ended - began FROM listening") == [(20_000,)]
    other = write(tmp_path / "b/20260601_130000.wav", hiss(20))
    assert_one_line(detect(history, other), 1, "overlaps", "--source")
    assert detect(history, other, "--source", "Garden").returncode == 0


def test_gaps_overlaps_and_bad_files_in_parallel(tmp_path, scene):
    write(tmp_path / "a/20260601_120000.wav", scene[:96_000])
    write(tmp_path / "a/20260601_120002.wav", scene[32_000:])  # which repeats the knock
    cut = write(tmp_path / "a/20260601_130000.wav", np.concatenate([scene, hiss(200)]))
    os.truncate(cut, 44 + 32_000 * 150)
    write(tmp_path / "a/REC1.wav", scene)
    result = detect(history := tmp_path / "h.db", tmp_path / "a", "--jobs", 2)
    assert result.returncode == 1
    assert "REC1.wav: neither name nor metadata" in result.stderr
    assert "130000.wav: truncated" in result.stderr
    lines = table(
        run("report", "--history", history, "--labels", "knock", "--format", "csv").stdout
    )
    assert sum(int(x["events"]) for x in lines if x["record"] == "day") == 2
    assert sum(float(x["listening_seconds"]) for x in lines if x["record"] == "day") == 170
    assert [x["record"] for x in lines].count("gap") == 1
    assert "truncated" in detect(history, cut).stderr  # it is not taken for read


def test_a_piped_recording_is_never_dated_by_the_wall_clock(tmp_path, scene):
    history = tmp_path / "h.db"
    content = write(tmp_path / "a.wav", np.concatenate([scene, hiss(60)])).read_bytes()
    result = run("listen", "--input", "-", "--format", "jsonl", "--history", history, input=content)
    assert result.returncode == 1
    assert b"detect --history" in result.stderr
    assert {"time" in x for x in json_lines(result.stdout)} == {False}
    assert rows(history, EVENTS) == rows(history, "SELECT * FROM listening") == []
    assert detect(history, "-", "--start", "2026-06-01T12:00Z", input=content).returncode == 0
    assert rows(history, "SELECT began, ended FROM listening") == [(NOON, NOON + 80_000)]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--clips bark", "add --history"),
        ("--history h.db --start 2026-06-01", "write it as"),
        ("--history h.db --clips brak", "'bark'"),
        ("--history . --start 2026-06-01T12:00", "cannot be written"),
    ],
)
def test_a_mistake_gets_one_line(scene_file, tmp_path, flags, words):
    assert_one_line(run("detect", scene_file, *flags.split(), cwd=tmp_path), 2, words)


def test_a_long_job_shows_its_progress(scene, tmp_path):
    path = write(tmp_path / "long.wav", np.tile(scene, 2))
    program = (
        "from edge_aec.cli import main, progress;"
        "progress._DELAY_SECONDS = progress._REDRAW_SECONDS = 0; main.main()"
    )
    with terminal("detect", path, command=[sys.executable, "-c", program]) as screen:
        screen.expect(r"[1-9]\d?% \[#+ +\] 00:\d\d, \d\d:\d\d to go")


def test_from_the_wheel(wheel, scene, tmp_path):
    write(tmp_path / "20260601_120000.wav", scene)
    flags = "--history", "h.db", "--timezone", "UTC"
    more = "--clips", "knock", "--format", "csv", "--no-ancestors"
    found = table(wheel.run("detect", "20260601_120000.wav", *flags, *more, cwd=tmp_path).stdout)
    assert [x["label"] for x in found] == ["doorbell", "knock", "telephone", "smoke_alarm"]
    knock = found[1]
    assert knock["start"] == f"2026-06-01T12:00:0{knock['onset']}+00:00"
    text = wheel.run(
        "report", *flags, "--labels", "door", "--save-clips", "out", cwd=tmp_path
    ).stdout
    assert "Door, at recordings" in text
    assert max(found[0]["level"], knock["level"], key=float) in text
    (clip,) = tmp_path.glob("out/*")
    assert clip.name == f"2026-06-01_12-00-0{knock['onset']}+0000_knock_recordings.wav"
    samples = soundfile.read(clip)[0]
    first = round(16_000 * (float(knock["onset"]) - 2))
    last = round(16_000 * (float(knock["offset"]) + 1))
    np.testing.assert_allclose(samples, scene[first:last], atol=1e-4)
    program = (
        "import edge_aec, soundfile; samples, rate = soundfile.read('20260601_120000.wav');"
        "print(*(event.name for event in edge_aec.detect(samples, sample_rate=rate)))"
    )
    assert "Smoke alarm" in wheel.python("-c", program, cwd=tmp_path).stdout
