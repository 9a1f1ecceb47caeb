"""The history file. docs/history.md describes its tables. Times are milliseconds since 1970."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_aec.errors import ConfigError

VERSION = 2
_APPLICATION = int.from_bytes(b"eaec")
# The tables of version 1, and those that were added. `_MIGRATIONS` adds their later columns.
_TABLES = """
CREATE TABLE IF NOT EXISTS sounds (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, label TEXT NOT NULL, parent TEXT,
    name TEXT NOT NULL, UNIQUE (source, label));
CREATE TABLE IF NOT EXISTS events (
    sound INTEGER NOT NULL REFERENCES sounds, onset INTEGER NOT NULL, length INTEGER NOT NULL,
    score REAL NOT NULL, PRIMARY KEY (sound, onset)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS clips (
    sound INTEGER NOT NULL REFERENCES sounds, onset INTEGER NOT NULL, wav BLOB NOT NULL,
    PRIMARY KEY (onset, sound));
CREATE TABLE IF NOT EXISTS mistakes (
    sound INTEGER NOT NULL REFERENCES sounds, onset INTEGER NOT NULL,
    PRIMARY KEY (sound, onset)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS listening (
    source TEXT NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL, labels TEXT NOT NULL,
    PRIMARY KEY (source, began));
CREATE TABLE IF NOT EXISTS limits (
    source TEXT PRIMARY KEY, daemon TEXT NOT NULL, days REAL NOT NULL, megabytes REAL NOT NULL);
CREATE TABLE IF NOT EXISTS recordings (
    source TEXT NOT NULL, start INTEGER NOT NULL, length INTEGER NOT NULL, began INTEGER NOT NULL,
    ended INTEGER NOT NULL, path TEXT NOT NULL, digest TEXT NOT NULL, settings TEXT NOT NULL,
    PRIMARY KEY (source, start));
"""
_MIGRATIONS = {
    2: ["ALTER TABLE events ADD COLUMN level REAL", "ALTER TABLE events ADD COLUMN pattern TEXT"]
}
# Lets a reader see version 1 as the present one, without writing to the file.
_AS_VERSION_2 = "CREATE TEMP VIEW events AS SELECT *, NULL level, NULL pattern FROM main.events"


def open_to_write(path: Path, verify: bool = False) -> sqlite3.Connection:
    """Open the history for writing, and create it or its missing tables if need be.

    A commit outlasts a kill at once, and a power cut when the system has written it out.
    """
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any descriptor of an open database would drop its locks
        path.touch(0o600)
    connection = sqlite3.connect(path, timeout=5)
    try:
        if not _is_new(connection, path) and verify:
            check(connection)
        _migrate(connection)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
            "PRAGMA journal_size_limit = 1000000; PRAGMA wal_autocheckpoint = 250;"
        )
    except BaseException:
        connection.close()
        raise
    return connection


def _migrate(connection: sqlite3.Connection) -> None:
    """Bring the tables up to date in one transaction, which another process may have done."""
    connection.executescript(f"PRAGMA auto_vacuum = INCREMENTAL; BEGIN IMMEDIATE; {_TABLES}")
    with connection:
        for version in range(max(1, _version(connection)) + 1, VERSION + 1):
            for statement in _MIGRATIONS[version]:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION}")
        connection.execute(f"PRAGMA user_version = {VERSION}")


def _version(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def check(connection: sqlite3.Connection) -> None:
    """Read the whole file, and raise if it is damaged."""
    if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
        error = sqlite3.DatabaseError("database disk image is malformed")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def is_damage(error: sqlite3.Error) -> bool:
    """Tell damage from a disk that is full, locked or read-only."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    is_bad_header = "unsupported file format" in str(error)
    return is_bad_header or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def unwritable(path: Path, error: Exception) -> str:
    cause = getattr(error, "strerror", None) or error
    fix = "check the disk's free space, the path and its permissions"
    return f"{path}: the history cannot be written ({cause}); {fix}"


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """Open one consistent view of the history, while the daemon goes on writing."""
    try:
        if not path.stat().st_size:
            raise FileNotFoundError
        address = f"{path.absolute().as_uri()}?mode={'rw' if os.access(path, os.W_OK) else 'ro'}"
        with closing(sqlite3.connect(address, timeout=5, uri=True)) as connection:
            connection.execute("BEGIN")
            if _is_new(connection, path):
                raise FileNotFoundError
            if _version(connection) == 1:
                connection.execute(_AS_VERSION_2)
            yield connection
    except FileNotFoundError:
        raise ConfigError(f"{path}: no history yet; run `edge-aec listen --history`") from None
    except (OSError, sqlite3.Error) as error:
        fix = "check its path, its permissions and the disk"
        raise ConfigError(f"{path}: the history cannot be read ({error}); {fix}") from error


def _is_new(connection: sqlite3.Connection, path: Path) -> bool:
    foreign = ConfigError(f"{path}: not an edge-aec history; give another path")
    try:
        tables = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB and not _was_a_database(path):
            raise foreign from error
        raise
    if tables and connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise foreign
    if _version(connection) > VERSION:
        raise ConfigError(f"{path}: a newer release wrote it; upgrade edge-aec")
    return not tables


def _was_a_database(path: Path) -> bool:
    """Tell a damaged history from some other file that was named by mistake."""
    with path.open("rb") as file:
        return path.suffix == ".sqlite" or file.read(15) in (b"SQLite format 3", bytes(15))
