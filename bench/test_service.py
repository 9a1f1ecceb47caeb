"""Cameras, stalls, the event loop's lag, teaching and reports."""

import os
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile

import edge_aec
from bench.inputs import with_taught_sounds
from bench.processes import loads, mib
from bench.test_speed import cpu_seconds, push_all
from edge_aec.benchmark.process import cli_script, run_python
from edge_aec.benchmark.timing import hops
from edge_aec.history import database, records
from edge_aec.synthesis import demo
from tests.helpers import listening, until
from tests.homes import TUNE, chime, recording
from tests.rig import microphones, servers


@pytest.fixture
def usb(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return microphones.UsbMicrophones(microphones.build_plugin(tmp_path), tmp_path)


@pytest.fixture
def broker(tmp_path):
    server = servers.Mosquitto(tmp_path)
    yield server.start()
    server.kill()


def test_32_cameras_on_one_core(usb, broker, audio, tmp_path, note):
    soundfile.write(tmp_path / "a.wav", audio, 16_000)
    camera = servers.Camera(tmp_path).start()
    port = servers.free_port()
    (tmp_path / "c.toml").write_text(
        "".join(f'sources.c{n}.input = "{camera.url("a")}"\n' for n in range(32))
    )
    flags = "--config", tmp_path / "c.toml", "--mqtt", broker.url, "--web", port
    one_core = {"preexec_fn": lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])}
    with ExitStack() as stack:
        stack.callback(camera.kill)
        stack.enter_context(camera.sending(tmp_path / "a.wav", "a", "-c:a aac -ar 48000"))
        daemon = stack.enter_context(listening(*flags, **one_core))
        until(lambda: sum("listening to" in line for line in daemon.log) == 32)
        lines = len(daemon.log)
        (load,) = loads([daemon.process], 30)
        faults = len(daemon.log) - lines
        note(f"32 cameras, one core: {load:.0f}%, {mib(daemon.process):.0f} MiB, {faults} faults")


@pytest.mark.parametrize("kind", ["microphone", "camera"])
def test_time_from_a_stall_to_unavailable(usb, broker, tmp_path, note, kind):
    seen = servers.Subscriber(broker)
    alarm = demo.scene()[176_000:304_000]
    with ExitStack() as stack:
        if kind == "camera":
            soundfile.write(tmp_path / "a.wav", alarm, 16_000)
            camera = servers.Camera(tmp_path).start()
            stack.callback(camera.kill)
            stack.enter_context(camera.sending(tmp_path / "a.wav", "a", "-c:a aac"))
            source = "--input", camera.url("a")
            stall = partial(camera.process.send_signal, signal.SIGSTOP)
        else:
            source = "--device", "hw:1"
            stall = usb.plug_in("Mic", 1, alarm).with_suffix(".raw.stall").touch
        stack.enter_context(listening(*source, "--mqtt", broker.url, "--name", "a", env=usb.env))
        seen.wait("edge-aec/a/main/sound/alarm", "ON")
        began = time.monotonic()
        stall()
        seen.wait("edge-aec/a/main/audio", "offline")
        note(f"a stalled {kind} is unavailable after {time.monotonic() - began:.1f} s")


@pytest.mark.parametrize("source", ["microphone", "file"])
def test_event_loop_lag(usb, audio, tmp_path, note, source):
    """In a new process, so that imports count."""
    usb.plug_in("Mic", 1, audio)
    soundfile.write(tmp_path / "a.wav", np.tile(audio, 20), 16_000)
    script = Path(__file__).with_name("loop_lag.py")
    arguments = ["hw:1" if source == "microphone" else tmp_path / "a.wav"]
    lag = subprocess.check_output([sys.executable, script, *arguments], env=usb.env, text=True)
    note(f"longest lag under alisten, {source}: {lag.strip()}")


def test_teaching(tmp_path, note):
    for seed in range(5):
        soundfile.write(tmp_path / f"{seed}.wav", recording(np.tile(chime(TUNE), 2), seed), 16_000)
    runs = [
        run_python(cli_script("teach", "a", str(tmp_path), "--out", f"{tmp_path}/{n}.tflite"))
        for n in range(3)
    ]
    note(
        f"edge-aec teach, five examples of 4 s: {statistics.median(x.seconds for x in runs):.1f} s"
    )


@pytest.mark.benchmark(timer=cpu_seconds)
@pytest.mark.parametrize("count", [1, 10])
def test_push_with_taught_sounds(measure, audio, count):
    detector = edge_aec.Detector(with_taught_sounds(edge_aec.Model.load(), count))
    blocks = hops(audio, 2560)
    measure(f"`push`, 160 ms at a time, {count} taught", lambda: push_all(detector, blocks))


@pytest.mark.parametrize("spread", ["in bouts", "evenly"])
def test_report(tmp_path, note, spread):
    """A year of five sounds. Spread evenly, nearly half of the events are episodes of their own."""
    rng = np.random.default_rng(0)
    year = 365 * 86_400_000
    first = 1_767_225_600_000
    with closing(database.open_to_write(path := tmp_path / "h.db")) as connection:
        for label in "abcde":
            onsets = rng.integers(
                first, first + year, (200_000, 1) if spread == "evenly" else (10_000, 1)
            )
            onsets = onsets + rng.integers(300_000, size=(len(onsets), 200_000 // len(onsets)))
            keys = (records.Key("hall", label, onset) for onset in np.unique(onsets).tolist())
            records.write(
                connection, (records.Entry(x, None, label, x.onset % 4000, 0.9) for x in keys), []
            )
        days = range(first, first + year, 86_400_000)
        records.write(
            connection,
            [],
            (records.CoverageSpan("hall", x, x + 86_000_000, [*"abcde"]) for x in days),
        )
    for style in ("text", "csv", "html"):
        script = cli_script(
            "report", "--history", str(path), "--timezone", "Europe/London", "--format", style
        )
        seconds = statistics.median(run_python(script).seconds for _ in range(3))
        note(f"report, a million events {spread}, {style}: {seconds:.2f} s")
