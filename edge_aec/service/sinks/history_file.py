"""The daemon's connection to the history, which follows the file if it is removed or damaged."""

import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge_aec.history import database
from edge_aec.service.damaged import DamagedFiles
from edge_aec.service.faults import Faults

log = logging.getLogger(__name__)


class HistoryFile:
    def __init__(self, path: Path, faults: Faults) -> None:
        self._path = path
        self._damaged = DamagedFiles("history", path, faults)
        self._connection: sqlite3.Connection | None = None
        self._left_as: tuple[int, int, int] | None = None

    def use(self, write: Callable[[sqlite3.Connection], None]) -> None:
        """Call `write` with a connection, and again with a new file if this one is damaged."""
        try:
            self._use(write)
        except sqlite3.Error as error:
            if not database.is_damage(error):
                raise
            self._damaged.set_aside()
            self._use(write)

    def close(self) -> None:
        """Close it, and leave no log behind that SQLite could apply to another file."""
        if self._connection:
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA busy_timeout = 100")
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._connection.close()
            self._connection = None

    def _use(self, write: Callable[[sqlite3.Connection], None]) -> None:
        # SQLite goes on writing to a file that is deleted or overwritten, and reports nothing.
        found = self._signature()
        is_changed = found != self._left_as
        if is_changed:
            if self._connection and found is None:
                log.warning("%s: it was removed, so a new history is started", self._path)
            self.close()
        self._connection = self._connection or database.open_to_write(self._path, is_changed)
        try:
            write(self._connection)
        except sqlite3.Error:
            self.close()
            raise
        finally:
            self._left_as = self._signature()

    def _signature(self) -> tuple[int, int, int] | None:
        try:
            status = os.stat(self._path)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
