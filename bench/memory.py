"""Peak memory of `edge-aec detect` on a long recording.

Usage: python -m bench.memory [HOURS]   (default 10; needs 115 MB of temporary disk an hour)
"""

import sys
import tempfile
from pathlib import Path

import soundfile

from edge_aec.benchmark.process import cli_script, run_python
from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import demo


def main(hours: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.wav")
        scene = demo.scene()
        with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
            for _ in range(round(hours * 3600 / demo.SECONDS)):
                file.write(scene)
        seconds, peak = run_python(cli_script("detect", str(path)))
        print(f"{hours:g} hours: peak {peak:.0f} MiB, {seconds:.0f} s")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
