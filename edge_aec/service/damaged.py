"""Sets damaged files aside. Each counts as a fault until the user removes it."""

import glob
import itertools
import os
from contextlib import suppress
from pathlib import Path

from edge_aec.service.faults import Faults

_COMPANIONS = "-wal", "-shm", "-journal"  # SQLite would apply them to the next file of that name


def set_aside_from(path: Path) -> list[Path]:
    """Find the files that were once at this path."""
    stem = glob.escape(str(path.with_suffix("")))
    return sorted(map(Path, glob.glob(f"{stem}.damaged") + glob.glob(f"{stem}.[0-9]*.damaged")))


def describe(path: Path, found: list[Path]) -> str:
    names = ", ".join(x.name for x in found)
    fix = "restore it from a backup, or move that away to clear this fault"
    return f"{path}: it could not be read, and is set aside as {names}; {fix}"


class DamagedFiles:
    """What has been set aside from one path, in this run or an earlier one."""

    def __init__(self, part: str, path: Path, faults: Faults) -> None:
        self._path = path
        self.fault_log = faults.add(part, review=self._review)
        self._look()

    def set_aside(self) -> None:
        """Rename the file to a name that is free, or raise OSError."""
        numbered = (f".{number}.damaged" for number in itertools.count(2))
        names = map(self._path.with_suffix, itertools.chain([".damaged"], numbered))
        target = next(name for name in names if not os.path.lexists(name))
        self._path.rename(target)
        for ending in _COMPANIONS:
            with suppress(FileNotFoundError):
                os.rename(f"{self._path}{ending}", f"{target}{ending}")
        self._look()

    def _review(self) -> None:
        if self.fault_log.fault:
            self._look()

    def _look(self) -> None:
        if self._path.name and (found := set_aside_from(self._path)):
            self.fault_log.fail(describe(self._path, found))
        else:
            self.fault_log.recover(f"{self._path}: nothing is set aside any more")
