"""Instructions for each second of audio on an emulated Cortex-A72. They are not cycles.

Usage: python -m bench.instructions YAMNET RECORDING
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.features import SAMPLE_RATE
from experiments.markdown import table

# Seconds, in whole hops of both systems. The difference leaves out the start.
SHORT = 0.96
LONG = 24.96
_SCRIPT = """
import sys, pathlib, numpy, edge_aec
from edge_aec.benchmark.systems import Baseline, EdgeAec
name, yamnet_path, audio, count = sys.argv[1:]
if name == "yamnet":
    system = Baseline(pathlib.Path(yamnet_path))
else:
    system = EdgeAec(edge_aec.Model.load(backend=name))
process = system.stream()
for hop in numpy.load(audio)[: int(count)].reshape(-1, system.hop):
    process(hop)
"""


def count(name: str, yamnet_path: str, audio: Path, seconds: float) -> int:
    command = [
        Path(__file__).parents[1] / "scripts/arm",
        "a72",
        "-c",
        _SCRIPT,
        name,
        yamnet_path,
        audio,
    ]
    command.append(str(round(seconds * SAMPLE_RATE)))
    env = os.environ | {"COUNT_INSTRUCTIONS": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    return int(re.findall(r"instructions: (\d+)", done.stderr)[-1])


def main(yamnet_path: str, recording: str) -> None:
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        audio = Path(folder, "audio.npy")
        np.save(audio, np.resize(read_all(AudioFile(recording)), round(LONG * SAMPLE_RATE)))
        for name in ("yamnet", "tflite", "onnx"):
            # The first run also compiles the modules.
            _, short, long = (count(name, yamnet_path, audio, x) for x in (SHORT, SHORT, LONG))
            costs[name] = (long - short) / (LONG - SHORT) / 1e6
    rows = [[name, f"{x:.1f}", f"{costs['yamnet'] / x:.1f}x"] for name, x in costs.items()]
    table(["", "Million instructions for each second", "Fewer than YAMNet"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
