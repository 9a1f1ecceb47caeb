"""Remembers which ways of writing `--device` mean the same microphone.

A daemon is named after the way that was used first, so a new one keeps its controls and entities.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_aec.audio import devices
from edge_aec.audio.microphone import OPEN_SECONDS, Microphone
from edge_aec.errors import EdgeAecError
from edge_aec.service import state, state_file
from edge_aec.utils.files import write_whole

NAME = "microphones.json"


class MicrophonesFile(state_file.Stored, frozen=True):
    spellings: dict[str, str] = {}  # the one that each stands for
    hardware: dict[str, str] = {}  # the first spelling of each microphone


def first_spelling(root: Path, microphone: Microphone) -> str:
    with suppress(EdgeAecError, OSError):
        stored = state_file.read(root / NAME, MicrophonesFile)
        return stored.spellings.get(microphone.name, microphone.name)
    return microphone.name


def learn(root: Path, microphone: Microphone, folder_of: Callable[[str], Path]) -> None:
    """Find out what a new spelling means. One that has a folder already keeps to it."""
    spelling = microphone.name
    with suppress(EdgeAecError, OSError, subprocess.SubprocessError):  # then it stands for itself
        stored = state_file.read(root / NAME, MicrophonesFile)
        if spelling in stored.spellings:
            return
        hardware = _hardware(microphone)
        first = stored.hardware.setdefault(hardware, spelling)
        is_apart = folder_of(spelling).exists() or state.is_running(folder_of(first))
        stored.spellings[spelling] = spelling if is_apart else first
        state.make_folder(folder_of(stored.spellings[spelling]))
        write_whole(root / NAME, msgspec.json.encode(stored))


def _hardware(microphone: Microphone) -> str:
    """Ask a child process for a microphone's lasting name, since PortAudio can hang."""
    wanted = "" if microphone.device is None else str(microphone.device)
    return subprocess.run(
        [sys.executable, "-P", "-m", __name__, wanted],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
        timeout=OPEN_SECONDS,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    ).stdout.strip()


if __name__ == "__main__":
    inputs = devices.list_inputs()
    print(devices.lasting_name(devices.resolve(sys.argv[1], inputs).index, inputs))
