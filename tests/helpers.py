import fcntl
import json
import subprocess
import sys
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread, Timer

import numpy as np

from edge_aec import Detector

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
STDIN = "--input", "-", "--rate", 16_000
COMMAND = [sys.executable, "-m", "edge_aec"]


def run(*arguments, **options):
    options.setdefault("text", "input" not in options)
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=300, **options)


@contextmanager
def running(*arguments, **options):
    """A command in the background. It is killed if the test would otherwise hang."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options) as process:
        timer = Timer(180, process.kill)
        timer.start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


class Lines(list):
    """What a pipe has given so far."""

    def __init__(self, pipe):
        self.reader = Thread(target=self._read, args=[pipe], daemon=True)
        self.reader.start()

    def _read(self, pipe):
        with suppress(ValueError):  # it was closed
            for line in pipe:
                self.append(line)

    def json(self):
        return json_lines("".join(self))


class Daemon:
    def __init__(self, process):
        self.process = process
        self.out = Lines(process.stdout)
        self.log = Lines(process.stderr)

    def feed(self, samples):
        self.process.stdin.buffer.write((samples * 32767).astype("<i2").tobytes())
        self.process.stdin.flush()

    def feed_as_one_block(self, samples):
        """Wait until the pipe is empty first, so that a slow reader cannot join two writes."""
        until(lambda: not unread_bytes(self.process.stdin), pause=0.002)
        self.feed(samples)

    def count(self, kind, label, source=None):
        found = [x for x in self.out.json() if (x["kind"], x["label"]) == (kind, label)]
        return sum(source in (None, x["source"]) for x in found)

    def wait(self, kind, label, source=None, times=1, seconds=40):
        until(lambda: self.count(kind, label, source) >= times, seconds)

    def logs(self, words):
        until(lambda: words in "".join(self.log))

    def stop(self):
        """Ends it as systemd would, and checks all that it has printed."""
        self.process.terminate()
        assert self.process.wait() == 0
        self.out.reader.join()
        self.log.reader.join()
        assert "Traceback" not in "".join(self.log)
        for source in {event["source"] for event in self.out.json()}:
            assert_well_formed([x for x in self.out.json() if x["source"] == source])


@contextmanager
def listening(*arguments, **options):
    arguments = "listen", "--format", "jsonl", *arguments
    with running(*arguments, stdin=subprocess.PIPE, **options) as process:
        daemon = Daemon(process)
        try:
            yield daemon
        finally:
            print(*daemon.log, sep="")  # pytest shows it if the test fails


def unread_bytes(pipe):
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def until(condition, seconds=30, pause=0.03):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(pause)
    return result


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def read_until_start(process, label):
    events = []
    for line in process.stdout:
        events.append(json.loads(line))
        if (events[-1]["kind"], events[-1]["label"]) == ("start", label):
            return events
    raise AssertionError(f"{label} never started: {process.stderr.read()}")


def assert_one_line(result, code, *words):
    assert result.returncode == code, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    for word in words:
        assert word in result.stderr


def assert_well_formed(events):
    """Every start has one end, and each child lies within its parent."""
    opened = {}
    ids = set()
    child_end = {}
    for event in (e if isinstance(e, dict) else e.to_dict() for e in events):
        label = event["label"]
        parents = event["path"][:-1]
        assert all(opened[parent]["onset"] <= event["onset"] for parent in parents)
        assert 0 <= event["onset"] <= event["emitted_at"]
        if event["kind"] == "start":
            assert label not in opened
            assert event["id"] not in ids
            assert event["offset"] is None
            opened[label] = event
            ids.add(event["id"])
        else:
            start = opened.pop(label)
            assert (start["id"], start["onset"]) == (event["id"], event["onset"])
            assert max(event["onset"], child_end.get(label, 0)) <= event["offset"]
            assert event["offset"] <= event["emitted_at"]
            child_end.update({p: max(child_end.get(p, 0), event["offset"]) for p in parents})
    assert not opened


def detect_samples(samples, rate=16_000, **options):
    detector = Detector(sample_rate=rate, **options)
    return detector.push(samples) + detector.flush()


def started(events):
    return {event.label for event in events if event.kind == "start"}


def hiss(seconds, level=1e-3):
    noise = np.random.default_rng(0).standard_normal(round(seconds * 16_000))
    return (level * noise).astype(np.float32)
