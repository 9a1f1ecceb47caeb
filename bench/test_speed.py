"""CPU time through each interface, beside YAMNet on ai-edge-litert. All on one thread."""

import asyncio
import resource
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
import soxr

import edge_aec
from bench.conftest import PEER, SECONDS
from edge_aec.data.yamnet import HOP, WINDOW


def cpu_seconds():
    """Of this process and the commands that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


pytestmark = pytest.mark.benchmark(timer=cpu_seconds)


@pytest.mark.parametrize(("name", "hop"), [(PEER, HOP), ("YAMNet, 0.975 s hop", WINDOW)])
def test_yamnet(measure, request, audio, name, hop):
    path = request.config.getoption("--yamnet")
    if not path.exists():
        pytest.skip("give --yamnet PATH")
    from ai_edge_litert.interpreter import Interpreter

    yamnet = Interpreter(str(path), num_threads=1)
    yamnet.allocate_tensors()
    source, sink = yamnet.get_input_details()[0]["index"], yamnet.get_output_details()[0]["index"]

    def job():
        for start in range(0, len(audio) - WINDOW, hop):
            yamnet.set_tensor(source, audio[start : start + WINDOW])
            yamnet.invoke()
            yamnet.get_tensor(sink)

    measure(name, job)


def push_all(detector, blocks):
    for block in blocks:
        detector.push(block)


@pytest.mark.parametrize("milliseconds", [20, 160, 1000 * SECONDS])
def test_push(measure, audio, milliseconds):
    detector, blocks = edge_aec.Detector(), np.split(audio, 1000 * SECONDS // milliseconds)
    measure(f"push, {milliseconds} ms at a time", lambda: push_all(detector, blocks))


def test_push_48k_stereo_bytes(measure, audio):
    mono = (soxr.resample(audio, 16_000, 48_000).clip(-1, 1) * 32767).astype("<i2")
    blocks = [block.tobytes() for block in mono.repeat(2).reshape(-1, 2 * 7680)]
    detector = edge_aec.Detector(sample_rate=48_000, channels=2)
    measure("push, 160 ms of 48 kHz stereo bytes", lambda: push_all(detector, blocks))


def test_alisten(measure, audio, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", audio, 16_000)

    async def job():
        async with edge_aec.alisten(path) as events:
            return [event async for event in events]

    measure("alisten, WAV", lambda: asyncio.run(job()))


@pytest.mark.parametrize(
    ("suffix", "rate", "seconds"),
    [("wav", 16_000, 1), ("wav", 16_000, 3600), ("flac", 44_100, 600), ("mp3", 44_100, 600)],
)
def test_detect_command(measure, audio, tmp_path, suffix, rate, seconds):
    samples = np.resize(soxr.resample(audio, 16_000, rate).clip(-1, 1), rate * seconds)
    soundfile.write(path := tmp_path / f"a.{suffix}", samples, rate)
    command = [sys.executable, "-m", "edge_aec", "detect", path]
    measure(
        f"edge-aec detect, {seconds} s of {rate} Hz {suffix}",
        lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True),
        seconds,
        rounds=3,
    )
