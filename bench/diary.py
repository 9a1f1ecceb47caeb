"""Times `detect --history` on days of recordings, and gives its peak memory.

Usage: python -m bench.diary FOLDER [--hours N]
"""

import argparse
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

from edge_aec.audio import wav
from edge_aec.features import SAMPLE_RATE
from edge_aec.synthesis import demo

FIRST = datetime(2026, 10, 22, tzinfo=UTC)  # Europe's clocks go back on the 25th
SCENES_AN_HOUR = 6


def write_hours(folder: Path, hours: int) -> None:
    """Write an hour of a quiet room with the demo's sounds in it, and link each hour to it."""
    samples = 1e-3 * np.random.default_rng(0).standard_normal(3600 * SAMPLE_RATE, np.float32)
    scene = demo.scene()
    for part in np.split(samples, SCENES_AN_HOUR):
        part[len(part) // 2 :][: len(scene)] += scene
    folder.mkdir(parents=True)
    paths = [folder / f"{FIRST + timedelta(hours=x):%Y%m%dT%H%M%SZ}.wav" for x in range(hours)]
    paths[0].write_bytes(wav.encode(samples))
    for path in paths[1:]:
        path.hardlink_to(paths[0])


def measure(*arguments: object) -> str:
    """Run a command in a small parent, since a child's peak memory starts at its parent's."""
    probe = (
        "import os, subprocess, sys; quiet = subprocess.DEVNULL;"
        "child = subprocess.Popen(sys.argv[1:], stdout=quiet, stderr=quiet);"
        "_, code, used = os.wait4(child.pid, 0);"
        "print(f'{used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1024:.0f} MiB');"
        "sys.exit(os.waitstatus_to_exitcode(code))"
    )
    command = [sys.executable, "-m", "edge_aec", *map(str, arguments)]
    return subprocess.check_output([sys.executable, "-c", probe, *command], text=True).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder, for the audio and the histories")
    parser.add_argument("--hours", type=int, default=168)
    options = parser.parse_args()
    audio = options.folder / "audio"
    write_hours(audio, options.hours)
    first = audio / min(os.listdir(audio))
    whole = "--history", options.folder / "whole.sqlite"
    clips = "--clips", "knock"
    print("one hour:", measure("detect", first, "--history", options.folder / "1.sqlite", *clips))
    print(f"{options.hours} hours:", measure("detect", audio, *whole, *clips), flush=True)
    print("the same again:", measure("detect", audio, *whole, *clips))
    print("report:", measure("report", *whole, "--format", "html"))


if __name__ == "__main__":
    main()
