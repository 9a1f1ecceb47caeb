"""Writes the history's rows, and reads single ones back."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from edge_aec.events import Event
from edge_aec.history.clock import to_milliseconds
from edge_aec.ontology import Tree

# The sound of a `Key` that is given as the first parameters of a query.
SOUND_ID = "(SELECT id FROM sounds WHERE source = ?1 AND label = ?2)"


class Key(NamedTuple):
    source: str
    label: str
    onset: int


class Entry(NamedTuple):
    key: Key
    parent: str | None
    name: str  # with its ancestors'
    length: int  # so far, if it is still heard
    score: float
    level: float | None = None  # rows of version 1 have neither this nor a pattern
    pattern: str | None = None


def entry_of(event: Event, key: Key, tree: Tree) -> Entry:
    parent = event.path[-2] if len(event.path) > 1 else None
    end = event.emitted_at if event.offset is None else event.offset
    length = to_milliseconds(end - event.onset)
    name = tree.describe(event.path)
    return Entry(key, parent, name, length, event.score, event.level, event.pattern)


@dataclass
class CoverageSpan:
    """A time in which a source was listened to for these sounds. The gaps lie between spans."""

    source: str
    began: int
    ended: int
    labels: list[str]


def write(
    connection: sqlite3.Connection,
    entries: Iterable[Entry],
    spans: Iterable[CoverageSpan],
    clips: Iterable[tuple[Key, bytes]] = (),
) -> None:
    """Write all of these rows or none. One that is there already is brought up to date."""
    sound = "SELECT id, ?3, {} FROM sounds WHERE source = ?1 AND label = ?2"
    with connection:
        for entry in entries:
            connection.execute(
                "INSERT INTO sounds (source, label, parent, name) VALUES (?1, ?2, ?3, ?4) "
                "ON CONFLICT (source, label) DO UPDATE SET parent = ?3, name = ?4 WHERE name != ?4",
                (*entry.key[:2], entry.parent, entry.name),
            )
            values = *entry.key, entry.length, entry.score, entry.level, entry.pattern
            connection.execute(f"REPLACE INTO events {sound.format('?4, ?5, ?6, ?7')}", values)
        rows = ((*key, wav) for key, wav in clips)
        connection.executemany(f"REPLACE INTO clips {sound.format('?4')}", rows)
        connection.executemany(
            "INSERT INTO listening VALUES (?1, ?2, ?3, ?4) "
            "ON CONFLICT (source, began) DO UPDATE SET ended = ?3",
            ((x.source, x.began, x.ended, json.dumps(x.labels)) for x in spans),
        )


def latest(connection: sqlite3.Connection, count: int) -> list[tuple[Entry, bool]]:
    """Return the latest entries, oldest first, each with whether it has a clip."""
    found = []
    for number, source, label, *names in connection.execute("SELECT * FROM sounds").fetchall():
        rows = connection.execute(
            "SELECT onset, length, score, level, pattern, "
            "EXISTS (SELECT 1 FROM clips c WHERE c.onset = e.onset AND c.sound = ?1) "
            "FROM events e WHERE sound = ?1 ORDER BY onset DESC LIMIT ?2",
            (number, count),
        )
        for onset, *measures, has_clip in rows:
            entry = Entry(Key(source, label, onset), names[0], names[1], *measures)
            found.append((entry, bool(has_clip)))
    return sorted(found, key=lambda row: (row[0].key.onset, row[0].name))[-count:]


def clip(connection: sqlite3.Connection, key: Key) -> bytes | None:
    query = (
        "SELECT wav FROM clips JOIN sounds ON id = sound WHERE (source, label, onset) = (?, ?, ?)"
    )
    return next((wav for (wav,) in connection.execute(query, key)), None)
