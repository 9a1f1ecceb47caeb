"""What the system says about the board. Whatever it does not give is None."""

import platform
import re
from contextlib import suppress
from pathlib import Path

import msgspec

ROOT = Path("/")
_CPU = "sys/devices/system/cpu/cpu0/cpufreq"
_THROTTLED = "sys/devices/platform/soc*/*firmware/get_throttled"
# The firmware's low bits. Sixteen places higher, each says that it has happened since booting.
_FAULTS = ("under-voltage", "frequency capped", "throttled", "temperature limit")


class Board(msgspec.Struct, frozen=True):
    name: str | None
    processor: str | None
    machine: str
    python: str
    governor: str | None
    megahertz: int | None
    celsius: int | None
    throttling: list[str] | None


def describe_board() -> Board:
    processor = re.search(r"^model name\s*: (.*)", _read("proc/cpuinfo") or "", re.MULTILINE)
    return Board(
        name=_read("proc/device-tree/model"),
        processor=processor[1] if processor else None,
        machine=f"{platform.machine()}, {platform.architecture()[0]}",
        python=platform.python_version(),
        governor=_read(f"{_CPU}/scaling_governor"),
        megahertz=_thousands(f"{_CPU}/scaling_cur_freq"),
        celsius=_thousands("sys/class/thermal/thermal_zone0/temp"),
        throttling=_throttling(),
    )


def _throttling() -> list[str] | None:
    if (text := _read(_THROTTLED)) is None:
        return None
    bits = int(text, 16)
    faults = []
    for bit, fault in enumerate(_FAULTS):
        if bits & (1 << bit):
            faults.append(f"{fault} now")
        elif bits & (1 << (bit + 16)):
            faults.append(f"{fault} earlier")
    return faults


def _thousands(pattern: str) -> int | None:
    return round(int(text) / 1000) if (text := _read(pattern)) else None


def _read(pattern: str) -> str | None:
    for path in ROOT.glob(pattern):
        with suppress(OSError):
            return path.read_text(errors="replace").strip("\0\n ")
    return None
