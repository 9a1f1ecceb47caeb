"""CPU time through each interface, beside YAMNet on ai-edge-litert. All on one thread."""

import asyncio
import resource
import time

import numpy as np
import pytest
import soundfile
import soxr

import edge_aec
from bench.conftest import SECONDS
from edge_aec.benchmark.live import plain_listener
from edge_aec.benchmark.process import cli_script, run_python
from edge_aec.benchmark.systems import Baseline
from edge_aec.benchmark.timing import hops
from edge_aec.benchmark.yamnet import HOP, WINDOW


def cpu_seconds():
    """Return the CPU time of this process and of the commands that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


pytestmark = pytest.mark.benchmark(timer=cpu_seconds)


@pytest.mark.parametrize("hop", [HOP, WINDOW])
def test_yamnet(measure, request, audio, hop):
    path = request.config.getoption("--yamnet")
    if not path.exists():
        pytest.skip("give --yamnet PATH")
    yamnet = Baseline(path, hop)
    process = yamnet.stream()
    blocks = hops(audio, hop)
    measure(yamnet.name, lambda: [process(block) for block in blocks])


def test_yamnet_48k_stereo(measure, request, audio):
    path = request.config.getoption("--yamnet")
    if not path.exists():
        pytest.skip("give --yamnet PATH")
    process = plain_listener(Baseline(path).stream(), WINDOW)
    blocks = [np.frombuffer(x, "<i2").reshape(-1, 2) for x in stereo_bytes(audio, 480)]
    measure(
        "YAMNet, 0.48 s hop, from 48 kHz stereo bytes",
        lambda: [process(block * np.float32(1 / 32768)) for block in blocks],
    )


def stereo_bytes(audio, milliseconds):
    mono = (soxr.resample(audio, 16_000, 48_000).clip(-1, 1) * 32767).astype("<i2")
    return [block.tobytes() for block in mono.repeat(2).reshape(-1, 2 * 48 * milliseconds)]


def push_all(detector, blocks):
    for block in blocks:
        detector.push(block)


@pytest.mark.parametrize("milliseconds", [20, 160, 480, 1000 * SECONDS])
def test_push(measure, audio, milliseconds):
    detector = edge_aec.Detector()
    blocks = np.split(audio, 1000 * SECONDS // milliseconds)
    measure(f"`push`, {milliseconds:,} ms at a time", lambda: push_all(detector, blocks))


def test_push_onnx(measure, audio):
    detector = edge_aec.Detector(edge_aec.Model.load(backend="onnx"))
    blocks = hops(audio, 2560)
    measure("`push`, 160 ms at a time, on ONNX Runtime", lambda: push_all(detector, blocks))


@pytest.mark.parametrize("milliseconds", [160, 480])
def test_push_48k_stereo_bytes(measure, audio, milliseconds):
    blocks = stereo_bytes(audio, milliseconds)
    detector = edge_aec.Detector(sample_rate=48_000, channels=2)
    measure(f"`push`, {milliseconds} ms of 48 kHz stereo bytes", lambda: push_all(detector, blocks))


def test_alisten(measure, audio, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", audio, 16_000)

    async def job():
        async with edge_aec.alisten(path) as events:
            return [event async for event in events]

    measure("`alisten`, a WAV file", lambda: asyncio.run(job()))


@pytest.mark.parametrize("jobs", [1, 2])
def test_detect_a_folder(audio, tmp_path, note, jobs):
    for number in range(30):
        soundfile.write(tmp_path / f"{number}.wav", audio, 16_000)
    runs = [run_python(cli_script("detect", str(tmp_path), "--jobs", str(jobs))) for _ in range(3)]
    note(
        f"detect, an hour in 30 files, --jobs {jobs}: {sorted(runs)[1].seconds:.2f} s on the clock"
    )
