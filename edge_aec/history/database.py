"""The history file. docs/history.md describes its tables. Times are milliseconds since 1970."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_aec.errors import ConfigError

VERSION = 1
_APPLICATION = int.from_bytes(b"eaec")
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS sounds (
    id INTEGER PRIMARY KEY, source TEXT NOT NULL, label TEXT NOT NULL, parent TEXT,
    name TEXT NOT NULL, UNIQUE (source, label));
CREATE TABLE IF NOT EXISTS events (
    sound INTEGER NOT NULL REFERENCES sounds, onset INTEGER NOT NULL, length INTEGER NOT NULL,
    score REAL NOT NULL, PRIMARY KEY (sound, onset)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS clips (
    sound INTEGER NOT NULL REFERENCES sounds, onset INTEGER NOT NULL, wav BLOB NOT NULL,
    PRIMARY KEY (onset, sound));
CREATE TABLE IF NOT EXISTS listening (
    source TEXT NOT NULL, began INTEGER NOT NULL, ended INTEGER NOT NULL, labels TEXT NOT NULL,
    PRIMARY KEY (source, began));
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""


def open_to_write(path: Path) -> sqlite3.Connection:
    """Open the history for writing, and create it if need be.

    A commit outlasts a kill at once, and a power cut when the system has written it out.
    """
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if not path.exists():  # closing any descriptor of an open database would drop its locks
        path.touch(0o600)
    connection = sqlite3.connect(path, timeout=5)
    try:
        if _is_new(connection, path):
            connection.executescript(_SCHEMA)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;"
            "PRAGMA journal_size_limit = 1000000; PRAGMA wal_autocheckpoint = 250;"
        )
    except BaseException:
        connection.close()
        raise
    return connection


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
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise foreign from error
        raise
    if tables and connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
        raise foreign
    if connection.execute("PRAGMA user_version").fetchone()[0] > VERSION:
        raise ConfigError(f"{path}: a newer release wrote it; upgrade edge-aec")
    return not tables
