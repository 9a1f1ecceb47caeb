"""The time and memory of a whole process."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from edge_aec.errors import AudioError

# It reports on itself: getrusage would also count this process's memory at the fork.
_REPORT = """
import os, sys
if os.path.exists(status := "/proc/self/status"):
    print(open(status).read(), file=sys.stderr)
"""


class Script(NamedTuple):
    source: str  # Python
    arguments: Sequence[str]


class Usage(NamedTuple):
    seconds: float
    peak_mib: float | None


def cli_script(*arguments: str) -> Script:
    """Return the script that runs `edge-aec` with these arguments."""
    return Script("from edge_aec.cli.main import main\nassert not main()", arguments)


def run_python(script: Script, env: Mapping[str, str] = os.environ) -> Usage:
    """Run a script in a new interpreter, and measure its time and peak memory."""
    command = [sys.executable, "-c", script.source + _REPORT, *script.arguments]
    began = time.monotonic()
    done = subprocess.run(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={"OPENBLAS_NUM_THREADS": "1", **env},
        errors="replace",
    )
    seconds = time.monotonic() - began
    if done.returncode:
        raise AudioError(f"a timed process failed: {' '.join(done.stderr.splitlines()[-1:])}")
    peak = re.search(r"VmHWM:\s*(\d+)", done.stderr)
    return Usage(seconds, int(peak[1]) / 1024 if peak else None)
