"""Instructions for each second of audio on an emulated Cortex-A72. They are not cycles.

Usage: python -m bench.instructions [--model PATH] [--yamnet PATH] [--corpus PATH]
"""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench import inputs
from edge_aec.benchmark.yamnet import HOP
from edge_aec.features import SAMPLE_RATE
from edge_aec.model.model import BUNDLED
from experiments.markdown import table

_ARM = Path(__file__).parents[1] / "scripts/arm"
# Both systems get 0.48 s at a time. `getppid` makes the emulator print its count.
_SCRIPT = f"""
import json, os, sys, pathlib, numpy, edge_aec
from edge_aec.benchmark.systems import Baseline
for is_yamnet, path, audio, settling, counted in json.loads(sys.argv[1]):
    if is_yamnet:
        process = Baseline(pathlib.Path(path)).stream()
    else:
        process = edge_aec.Detector(edge_aec.Model.load(path)).push
    hops = list(numpy.load(audio).reshape(-1, {HOP})) * 2
    for part in hops[:settling], hops[settling : settling + counted]:
        for hop in part:
            process(hop)
        os.getppid()
"""


def main() -> None:
    options = inputs.parser(__doc__).parse_args()
    runs = {  # the model, the room, the hops that are not counted, and those that are
        "YAMNet, 0.48 s hop": (options.yamnet, "talk", 1, 5),
        "TFLite, quiet room": (options.model, "quiet room", 10, 125),
        "TFLite, talk": (options.model, "talk", 10, 48),
        "ONNX Runtime, talk": (BUNDLED["onnx"], "talk", 10, 24),
    }
    with tempfile.TemporaryDirectory() as folder:
        for room, audio in inputs.real_rooms(options.corpus).items():
            np.save(Path(folder, room), audio)
        jobs = [
            [path == options.yamnet, str(path.resolve()), f"{folder}/{room}.npy", *hops]
            for path, room, *hops in runs.values()
        ]
        command = [str(_ARM), "a72", "-c", _SCRIPT, json.dumps(jobs)]
        env = os.environ | {"COUNT_INSTRUCTIONS": "1"}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    marks = re.findall(r"instructions: (\d+)", done.stderr)[-2 * len(runs) - 1 : -1]
    seconds = np.array([run[-1] for run in runs.values()]) * HOP / SAMPLE_RATE
    millions = np.diff(np.array(marks, float))[::2] / seconds / 1e6
    rows = [
        [name, f"{own:.1f}", f"{millions[0] / own:.1f}x"]
        for name, own in zip(runs, millions, strict=True)
    ]
    table(["", "Million instructions for each second of audio", "Reduction from YAMNet"], rows)


if __name__ == "__main__":
    main()
