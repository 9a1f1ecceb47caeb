"""Keeps the history within its age and its size, without trusting the clock."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from edge_aec.history.clock import DAY, HOUR

_OLDEST = "SELECT min((SELECT min(onset) FROM events WHERE sound = id)) FROM sounds"
_SOURCES = "SELECT source FROM sounds UNION SELECT source FROM listening"
_PROOF = 7 * DAY
_YEAR_2000 = 946_684_800_000  # an earlier row was dated by a clock that was never set


class Limits(NamedTuple):
    daemon: str
    days: float
    megabytes: float


def declare(connection: sqlite3.Connection, sources: Iterable[str], limits: Limits) -> None:
    """Store a daemon's limits, so that another with lower ones leaves its sources alone."""
    stored = {row[0]: Limits(*row[1:]) for row in connection.execute("SELECT * FROM limits")}
    own = {*sources, *(source for source, old in stored.items() if old.daemon == limits.daemon)}
    with connection:
        rows = [(source, *limits) for source in own if stored.get(source) != limits]
        connection.executemany("REPLACE INTO limits VALUES (?, ?, ?, ?)", rows)


def prune(connection: sqlite3.Connection, now: int, limits: Limits) -> None:
    """Delete what is too old or too much. For size, the oldest clips go before any event."""
    stored = {row[0]: Limits(*row[1:]) for row in connection.execute("SELECT * FROM limits")}
    sources = {x: stored.get(x, limits) for (x,) in connection.execute(_SOURCES).fetchall()}
    for days in {own.days for own in sources.values()}:
        if (expiry := _expiry(connection, now, round(days * DAY))) is not None:
            alike = [source for source, own in sources.items() if own.days == days]
            _forget(connection, alike, _YEAR_2000, expiry)
    most_bytes = 1e6 * max(own.megabytes for own in (limits, *sources.values()))
    while _used(connection) > most_bytes:
        with connection:
            first = "SELECT min(rowid) FROM clips"
            if connection.execute(f"DELETE FROM clips WHERE rowid = ({first})").rowcount:
                continue
        if (onset := connection.execute(_OLDEST).fetchone()[0]) is None:
            break
        _forget(connection, sources, min(onset, 0), onset + HOUR)
    connection.executescript("PRAGMA incremental_vacuum")


def _expiry(connection: sqlite3.Connection, now: int, age: int) -> int | None:
    """Return the time before which rows are surely older than `age`, if any are.

    A long gap may be a clock that has leapt ahead, so it counts in full only once the history
    has gone on for a week after it. Until then it counts as a short one, which the margin covers.
    """
    margin = min(DAY, age // 10)
    proof = min(_PROOF, age)
    proved = 0
    reached = now
    spans = "SELECT began, ended FROM listening WHERE began < ? ORDER BY ended DESC"
    for began, ended in connection.execute(spans, [now]):
        proved += min(margin, max(0, reached - ended)) + max(0, min(reached, ended) - began)
        reached = min(reached, began)
        if proved >= proof:
            return reached + proved - margin - age
    return None


def _forget(connection: sqlite3.Connection, sources: Iterable[str], since: int, until: int) -> None:
    """Delete what these sources heard in a period.

    The listening goes with the events, or a report would call that time quiet.
    """
    heard = "sound IN (SELECT id FROM sounds WHERE source = ?1) AND onset >= ?2 AND onset < ?3"
    listened = "source = ?1 AND began >= ?2"
    with connection:
        for statement in (
            f"DELETE FROM events WHERE {heard}",
            f"DELETE FROM clips WHERE {heard}",
            f"DELETE FROM mistakes WHERE {heard}",
            f"DELETE FROM recordings WHERE {listened} AND ended <= ?3",
            f"DELETE FROM listening WHERE {listened} AND ended <= ?3",
            f"UPDATE OR REPLACE listening SET began = ?3 WHERE {listened} AND began < ?3",
        ):
            connection.executemany(statement, [(source, since, until) for source in sources])


def _used(connection: sqlite3.Connection) -> int:
    names = "page_count", "freelist_count", "page_size"
    pages, free, size = (connection.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
    return (pages - free) * size
