"""The CPU and memory of running processes, with their capture processes."""

import subprocess
import time
from pathlib import Path

import numpy as np


def family(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True).stdout
    return [process.pid, *map(int, found.split())]


def cpu_seconds(process):
    """Return the CPU time of all its threads, and those of its capture processes."""
    threads = (x for pid in family(process) for x in Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def loads(processes, seconds):
    before = np.array(list(map(cpu_seconds, processes)))
    time.sleep(seconds)
    return 100 * (list(map(cpu_seconds, processes)) - before) / seconds


def mib(process):
    """Return its memory in MiB. A page that several processes share is divided among them."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family(process))
    return sum(int(text.split("Pss:")[1].split()[0]) for text in texts) / 1024
