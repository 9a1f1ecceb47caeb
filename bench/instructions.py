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

SHORT, LONG = 0.96, 24.96  # seconds; whole hops of both. The difference leaves out the start.
_PROGRAM = """
import sys, pathlib, numpy, edge_aec
from edge_aec.benchmark.contenders import Ours, Yamnet
name, peer, audio, count = sys.argv[1:]
if name == "yamnet":
    who = Yamnet(pathlib.Path(peer), 7680)
else:
    who = Ours(edge_aec.Model.load(backend=name), None)
hear = who.listener()
for hop in numpy.load(audio)[: int(count)].reshape(-1, who.hop):
    hear(hop)
"""


def count(name: str, peer: str, audio: Path, seconds: float) -> int:
    command = [Path(__file__).parents[1] / "scripts/arm", "a72", "-c", _PROGRAM, name, peer, audio]
    command.append(str(round(seconds * SAMPLE_RATE)))
    env = os.environ | {"COUNT_INSTRUCTIONS": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    return int(re.findall(r"instructions: (\d+)", done.stderr)[-1])


def main(peer: str, recording: str) -> None:
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        audio = Path(folder, "audio.npy")
        np.save(audio, np.resize(read_all(AudioFile(recording)), round(LONG * SAMPLE_RATE)))
        for name in ("yamnet", "tflite", "onnx"):
            # The first run also compiles the modules.
            _, short, long = (count(name, peer, audio, x) for x in (SHORT, SHORT, LONG))
            costs[name] = (long - short) / (LONG - SHORT) / 1e6
    rows = [[name, f"{x:.1f}", f"{costs['yamnet'] / x:.1f}x"] for name, x in costs.items()]
    table(["", "Million instructions for each second", "Fewer than YAMNet"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
