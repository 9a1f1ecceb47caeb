"""The recordings that a history was made from, so that none is counted twice."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

_PERIOD = "sound IN (SELECT id FROM sounds WHERE source = ?1) AND onset >= ?2 AND onset < ?3"


class StoredRecording(NamedTuple):
    source: str
    start: int  # as it was dated
    length: int  # of what has been read
    began: int  # the period that its rows lie in; in a series, the audio's own clock decides that
    ended: int
    path: str
    digest: str  # of its content
    settings: str  # a digest of the model and the choices; empty until all of it has been read


def of_source(connection: sqlite3.Connection, source: str) -> list[StoredRecording]:
    rows = connection.execute("SELECT * FROM recordings WHERE source = ? ORDER BY start", [source])
    return [StoredRecording(*row) for row in rows]


def was_live(connection: sqlite3.Connection, source: str) -> bool:
    query = (
        "SELECT 1 FROM listening WHERE source = ?1 "
        "AND NOT EXISTS (SELECT 1 FROM recordings WHERE source = ?1) LIMIT 1"
    )
    return bool(connection.execute(query, [source]).fetchone())


def end_of_last_before(connection: sqlite3.Connection, source: str, start: int) -> int:
    query = (
        "SELECT start + length FROM recordings WHERE source = ? AND start < ? "
        "ORDER BY start DESC LIMIT 1"
    )
    return next((end for (end,) in connection.execute(query, (source, start))), 0)


def write(connection: sqlite3.Connection, recordings: Iterable[StoredRecording]) -> None:
    """Write these rows within the caller's transaction."""
    connection.executemany("REPLACE INTO recordings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", recordings)


def remove(connection: sqlite3.Connection, recordings: Iterable[StoredRecording]) -> None:
    """Delete what was heard in these. Marks stay, and apply again to an event of the same onset."""
    with connection:
        for old in recordings:
            for statement in (
                f"DELETE FROM events WHERE {_PERIOD}",
                f"DELETE FROM clips WHERE {_PERIOD}",
                "DELETE FROM listening WHERE source = ?1 AND began >= ?2 AND ended <= ?3",
            ):
                connection.execute(statement, (old.source, old.began, old.ended))
            connection.execute("DELETE FROM recordings WHERE source = ? AND start = ?", old[:2])
