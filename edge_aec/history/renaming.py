"""Carries what the history holds about a source over to its new name."""

import sqlite3

_TABLES = "sounds", "listening", "limits"


def rename_source(connection: sqlite3.Connection, old: str, new: str) -> None:
    """Rename a source, unless something is stored under the new name already."""
    with connection:
        known = " UNION ".join(f"SELECT 1 FROM {table} WHERE source = :new" for table in _TABLES)
        if not connection.execute(known, {"new": new}).fetchone():
            for table in _TABLES:
                connection.execute(f"UPDATE {table} SET source = ? WHERE source = ?", (new, old))
