"""Peak memory of `edge-aec detect` on a long recording.

Usage: python -m bench.memory [HOURS]   (default 10; needs 115 MB of temporary disk an hour)
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from edge_aec.data import demo
from edge_aec.features import SAMPLE_RATE

# The command reports on itself: getrusage would also count this process's memory at the fork.
_COMMAND = """
import sys
from edge_aec.cli.main import main
code = main()
print(*(line for line in open("/proc/self/status") if "VmHWM" in line), file=sys.stderr)
sys.exit(code)
"""


def peak_mib(path: Path) -> float:
    command = [sys.executable, "-c", _COMMAND, "detect", str(path)]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(result.stderr.split()[-2]) / 1024


def main(hours: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, scene = Path(folder, "long.wav"), demo.scene()
        with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
            for _ in range(round(hours * 3600 / demo.SECONDS)):
                file.write(scene)
        began = time.monotonic()
        peak = peak_mib(path)
        print(f"{hours:g} hours: peak {peak:.0f} MiB, {time.monotonic() - began:.0f} s")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
