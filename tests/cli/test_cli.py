import csv
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import edge_aec
from tests.helpers import (
    assert_one_line,
    assert_well_formed,
    json_lines,
    read_until_start,
    run,
    running,
    until,
)

FIELDS = "kind label audioset_id path score onset offset emitted_at source id name level"


def without(events, *keys):
    return [{key: value for key, value in event.items() if key not in keys} for event in events]


@pytest.fixture(scope="module")
def expected(scene_file):
    return [event.to_dict() for event in edge_aec.detect(scene_file)]


def test_json_lines(scene_file, expected):
    assert list(expected[0]) == FIELDS.split()
    assert json_lines(run("detect", scene_file, "--format", "jsonl").stdout) == expected
    assert json_lines(run("listen", "--input", scene_file, "--format", "jsonl").stdout) == expected


@pytest.mark.parametrize(
    ("skip", "flags"), [(0, []), (44, ["--rate", 16_000]), (0, ["--rate", 8000])]
)
def test_stdin_as_wav_or_raw(scene_file, expected, skip, flags):
    data = scene_file.read_bytes()[skip:]
    result = run("listen", "--input", "-", "--format", "jsonl", *flags, input=data)
    assert without(json_lines(result.stdout), "source", "time") == without(expected, "source")


def test_raw_stdin_needs_a_rate(scene_file):
    assert_one_line(run("detect", "-", input=scene_file.read_bytes()[44:]), 1, b"--rate")


def fill_stdout(process):
    """Fill the pipe with spaces, which JSON ignores, so that the process's next write waits."""
    pipe = os.open(f"/proc/{process.pid}/fd/1", os.O_WRONLY | os.O_NONBLOCK)
    with suppress(BlockingIOError):
        while True:
            os.write(pipe, b" ")
    os.close(pipe)


def ignores(process, number):
    status = Path(f"/proc/{process.pid}/status").read_text()
    mask = int(re.search(r"SigIgn:\s*(\w+)", status)[1], 16)
    return mask & (1 << (number - 1))


@pytest.mark.parametrize(("command", "code"), [(["listen", "--input"], 0), (["detect"], 130)])
def test_a_repeated_signal_interrupts_an_idle_pipe(scene_file, command, code):
    with running(*command, "-", "--format", "jsonl", stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write(scene_file.read_bytes()[: 2 * 312_000])
        process.stdin.flush()
        events = read_until_start(process, "smoke_alarm")
        fill_stdout(process)  # so that it cannot end before the second signal
        process.terminate()
        until(lambda: ignores(process, signal.SIGTERM))  # or the two could merge into one
        assert process.poll() is None
        process.terminate()
        assert_well_formed(events + json_lines(process.stdout.read()))
        assert process.wait() == code


def test_text_shows_the_deepest_node(scene_file):
    starts = [line for line in run("detect", scene_file).stdout.splitlines() if " start " in line]
    assert [line.split("  ")[-2] for line in starts] == [
        "Door > Doorbell",
        "Door > Knock",
        "Telephone",
        "Alarm > Smoke alarm",
    ]


def test_tables_keep_a_file_name_as_text(tmp_path, scene_file, expected):
    shutil.copy(scene_file, tmp_path / (name := '=1+1, "hall".wav'))
    ends = [(e["label"], e["onset"], e["offset"]) for e in expected if e["kind"] == "end"]

    def table(form):
        return run("detect", name, "--format", form, cwd=tmp_path).stdout.splitlines()

    for form, mark, source, label in [
        ("csv", ",", "source", "label"),
        ("dcase", "\t", "filename", "event_label"),
    ]:
        rows = list(csv.DictReader(table(form), delimiter=mark))
        assert [(row[label], float(row["onset"]), float(row["offset"])) for row in rows] == ends
        assert {row[source] for row in rows} == {f"./{name}"}
    assert table("audacity")[0] == f"{ends[0][1]:.3f}\t{ends[0][2]:.3f}\tDoor > Doorbell"


def test_folders(tmp_path, scene_file):
    (tmp_path / "b").mkdir()
    for name in ("b/2.WAV", "1.wav"):
        shutil.copy(scene_file, tmp_path / name)
    for name in ("._1.wav", "notes.txt"):
        (tmp_path / name).write_text("not audio")
    result = run("tag", ".", "--format", "jsonl", cwd=tmp_path)
    assert [line["source"] for line in json_lines(result.stdout)] == ["./1.wav", "./b/2.WAV"]
    assert result.returncode == 0


def test_tag_and_labels_cover_every_node(scene_file):
    nodes = {node["label"]: node for node in json_lines(run("labels", "--format", "jsonl").stdout)}
    bark = {"name": "Bark", "audioset_id": "/m/05tny_", "parent": "dog", "default": True}
    assert nodes["bark"].items() >= bark.items()
    scores = json_lines(run("tag", scene_file, "--format", "jsonl").stdout)[0]["scores"]
    assert scores.keys() == nodes.keys()
    assert all(scores[x] <= scores[node["parent"]] for x, node in nodes.items() if node["parent"])
    assert scores["doorbell"] > 0.5 > scores["bark"]


def test_the_demo_on_a_terminal_shows_the_level_and_what_it_hears():
    ours, theirs = pty.openpty()
    shown = b""
    with running("listen", "--demo", "--duration", 3, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # how a terminal ends
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"dBFS  D" in shown
    assert b"start  Door > Doorbell" in shown


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("", "COMMAND"),
        ("listen --demo --device hw:1", "not allowed"),
        ("listen --demo --duration -1", "above 0"),
        ("listen --demo --labels brak", "'bark'"),
        ("listen --demo --threshold bark", "bark=0.4"),
        ("listen --input - --rate 5", "sample rate"),
        ("detect rtsp://me:hunter2@127.0.0.1/cam", "listen --input"),
        ("labels --backend torch", "onnx"),
        ("labels --model gone.onnx", "No such file"),
        ("detect a.wav b.wav --format audacity", "one file"),
    ],
)
def test_bad_usage(arguments, word):
    result = run(*arguments.split())
    assert_one_line(result, 2, word)
    assert "hunter2" not in result.stderr


def test_a_closed_pipe_is_no_error(scene_file):
    with running("detect", *[scene_file] * 200) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_listening_loads_nothing_heavy_and_writes_nothing(tmp_path, scene_file):
    script = f"""if True:
        import logging, os, sys, edge_aec
        assert len(os.listdir("/proc/self/task")) == 1 and not logging.root.handlers
        from edge_aec.cli.main import main
        main(["listen", "--input", {str(scene_file)!r}])
        main(["listen", "--demo", "--duration", ".2"])
        assert not {{"torch", "onnx", "scipy", "pandas", "av", "asyncio"}} & set(sys.modules)
    """
    env = {"HOME": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=env, cwd=tmp_path, check=True, timeout=60)
    assert list(tmp_path.iterdir()) == []
