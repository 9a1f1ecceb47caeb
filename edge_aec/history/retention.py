"""Keeps the history within its age and its size."""

import sqlite3

from edge_aec.history.clock import HOUR

_OLDEST = "SELECT min((SELECT min(onset) FROM events WHERE sound = id)) FROM sounds"


def prune(connection: sqlite3.Connection, oldest: int, most_bytes: float) -> None:
    """Delete what is too old or too much. For size, the oldest clips go before any event."""
    _forget(connection, oldest)
    while _used(connection) > most_bytes:
        with connection:
            first = "SELECT rowid FROM clips ORDER BY onset LIMIT 1"
            if connection.execute(f"DELETE FROM clips WHERE rowid IN ({first})").rowcount:
                continue
        if (onset := connection.execute(_OLDEST).fetchone()[0]) is None:
            break
        _forget(connection, onset + HOUR)
    connection.executescript("PRAGMA incremental_vacuum")


def _forget(connection: sqlite3.Connection, before: int) -> None:
    """Delete everything before a time.

    The listening goes with the events, or a report would call that time quiet.
    """
    with connection:
        for statement in (
            "DELETE FROM events WHERE sound IN (SELECT id FROM sounds) AND onset < ?1",
            "DELETE FROM clips WHERE onset < ?1",
            "DELETE FROM listening WHERE ended <= ?1",
            "UPDATE OR REPLACE listening SET began = ?1 WHERE began < ?1",
        ):
            connection.execute(statement, [before])


def _used(connection: sqlite3.Connection) -> int:
    names = "page_count", "freelist_count", "page_size"
    pages, free, size = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return (pages - free) * size
