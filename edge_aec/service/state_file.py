"""A small JSON file of the daemon's. Nothing that goes wrong with it stops the daemon."""

import os
import threading
from pathlib import Path
from typing import Generic, TypeVar

import msgspec

from edge_aec.errors import EdgeAecError
from edge_aec.service.damaged import DamagedFiles
from edge_aec.service.faults import Faults
from edge_aec.service.state import make_folder
from edge_aec.utils.files import write_whole

_MOST_BYTES = 16 << 20


class Stored(msgspec.Struct, frozen=True):
    format: int = 1


T = TypeVar("T", bound=Stored)


class StateError(EdgeAecError):
    """A stored file cannot be used. One that is not `damaged` must be left as it is."""

    def __init__(self, message: str, damaged: bool) -> None:
        super().__init__(message)
        self.damaged = damaged


def read(path: Path, schema: type[T]) -> T:
    """Read a stored file, or return the defaults if there is none."""
    if not os.path.exists(path):
        return schema()
    try:
        if not path.is_file() or path.stat().st_size > _MOST_BYTES:
            raise ValueError("not a small file")
        content = path.read_bytes()
        if msgspec.json.decode(content, type=Stored).format > schema().format:
            raise StateError(f"{path}: a newer release wrote it; upgrade edge-aec", damaged=False)
        return msgspec.json.decode(content, type=schema)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        cause = getattr(error, "strerror", None) or error
        fix = "check the disk, and restore it or move it away"
        raise StateError(f"{path}: it cannot be read ({cause}); {fix}", damaged=True) from error


class StateFile(Generic[T]):
    """Sets a damaged file aside, and repeats a write that fails until it succeeds.

    A file is replaced whole and synced. One that changes with every event is written `in_place`
    instead, which outlasts a kill and reaches the card only every half minute.
    """

    def __init__(
        self, part: str, path: Path, schema: type[T], faults: Faults, in_place: bool = False
    ) -> None:
        self._path = path
        self._schema = schema
        self._in_place = in_place
        self._damaged = DamagedFiles(part, path, faults)
        self._fault_log = faults.add(part, review=self._write)
        self._may_write = True
        self._is_ours = False  # whether what is at the path was read or written by this run
        self._unwritten: bytes | None = None
        self._lock = threading.RLock()

    def load(self) -> T:
        self._is_ours = os.path.lexists(self._path)
        try:
            if self._in_place and self._path.is_file() and not self._path.stat().st_size:
                return self._schema()  # a kill came between its creation and its first write
            return read(self._path, self._schema)
        except OSError:
            return self._schema()  # the folder's own fault says why
        except StateError as error:
            if not (error.damaged and self._set_aside()):
                self._may_write = False
                self._fault_log.fail(str(error))
            return self._schema()

    def save(self, value: T) -> None:
        with self._lock:
            self._unwritten = msgspec.json.encode(value)
            self._write()

    def _set_aside(self) -> bool:
        try:
            self._damaged.set_aside()
        except OSError:
            return False
        return True

    def _write(self) -> None:
        with self._lock:
            if self._unwritten is None or not self._may_write:
                return
            try:
                make_folder(self._path.parent)
                if not self._is_ours and os.path.lexists(self._path):
                    self._damaged.set_aside()  # its folder could not be read at the start
                self._is_ours = True
                if self._in_place:
                    with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                        file.write(self._unwritten.ljust(os.fstat(file.fileno()).st_size))
                else:
                    write_whole(self._path, self._unwritten)
            except OSError as error:
                fix = "check the disk's free space and the permissions"
                self._fault_log.fail(f"{self._path}: cannot be written ({error.strerror}); {fix}")
            else:
                self._unwritten = None
                self._fault_log.recover(f"{self._path}: it is written again")
