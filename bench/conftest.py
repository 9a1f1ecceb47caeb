"""Shared inputs, and a closing table of CPU per second of audio."""

from pathlib import Path

import numpy as np
import pytest

from bench.inputs import SHARED
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.synthesis import demo

SECONDS = 120
BASELINE = "YAMNet, 0.48 s hop"
costs = {}
notes = []


def pytest_addoption(parser):
    parser.addoption("--yamnet", type=Path, default=SHARED / "peers" / "yamnet.tflite")
    parser.addoption("--corpus", type=Path, default=SHARED / "corpus")


@pytest.fixture(scope="session")
def audio(request):
    """Join sounds back to back, which keeps the decoder busier than any home would."""
    corpus = request.config.getoption("--corpus")
    if not corpus.exists():
        return np.resize(demo.scene(), SECONDS * SAMPLE_RATE)
    clips = [clip for clip in read_manifest(corpus) if clip.split == "validation"][::16]
    return np.concatenate([read_all(AudioFile(c.path)) for c in clips])[: SECONDS * SAMPLE_RATE]


@pytest.fixture
def measure(benchmark):
    """Times `job`, which gets through `seconds` of audio."""

    def run(name, job, seconds=SECONDS, rounds=9):
        benchmark.pedantic(job, rounds=rounds, warmup_rounds=1)
        if benchmark.stats:
            costs[name] = 1e3 * benchmark.stats["median"] / seconds
            benchmark.extra_info["ms_per_s"] = costs[name]

    return run


@pytest.fixture
def note():
    """Adds a line to the closing table."""
    return notes.append


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("| | CPU ms for each second of audio | Speed-up over the first row |\n|---|---|---|")
    for name, cost in sorted(costs.items(), key=lambda row: not row[0].startswith("YAMNet")):
        ratio = f"{costs[BASELINE] / cost:.1f}x" if BASELINE in costs else ""
        write(f"| {name} | {cost:.2f} | {ratio} |")
    for line in notes:
        write(line)
