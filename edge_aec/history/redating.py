"""Writes one run's rows, and moves them when the run learns that its clock was wrong."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from edge_aec.history import records
from edge_aec.history.records import SOUND_ID, CoverageSpan, Entry, Key


class RunWriter:
    """Takes times without the `correction`, and sources by the keys of `names`.

    It remembers each row that it wrote, since a wrong clock can put them among older ones.
    """

    def __init__(self, names: Mapping[str, str]) -> None:
        self.correction = 0
        self._names = names
        self._remembers = True
        self._onsets = defaultdict[tuple[str, str], "array[int]"](lambda: array("q"))
        self._beginnings = set[tuple[str, int]]()

    def write(
        self,
        connection: sqlite3.Connection,
        entries: Sequence[Entry],
        spans: Sequence[CoverageSpan],
        clips: Iterable[tuple[Key, bytes]] = (),
    ) -> None:
        records.write(
            connection,
            [entry._replace(key=self._stored_key(entry.key)) for entry in entries],
            list(map(self._stored_span, spans)),
            [(self._stored_key(key), wav) for key, wav in clips],
        )
        if self._remembers:
            for source, label, onset in (entry.key for entry in entries):
                self._onsets[self._names[source], label].append(onset)
            self._beginnings.update((self._names[span.source], span.began) for span in spans)

    def redate(self, connection: sqlite3.Connection, correction: int, may_change: bool) -> None:
        """Move every row to a new correction. Unless that `may_change` again, forget the rows."""
        if shift := correction - self.correction:
            old = self.correction
            keys = {(*sound, x + old, shift) for sound, own in self._onsets.items() for x in own}
            spans = [(source, began + old, shift) for source, began in self._beginnings]
            with connection:  # the foremost first, so that no row lands on one that has yet to move
                for table in ("events", "clips", "mistakes"):
                    connection.executemany(
                        f"UPDATE OR IGNORE {table} SET onset = onset + ?4 "
                        f"WHERE sound = {SOUND_ID} AND onset = ?3",
                        sorted(keys, reverse=shift > 0),
                    )
                connection.executemany(
                    "UPDATE OR IGNORE listening SET began = began + ?3, ended = ended + ?3 "
                    "WHERE source = ?1 AND began = ?2",
                    sorted(spans, reverse=shift > 0),
                )
            self.correction = correction
        if not may_change:
            self._remembers = False
            self._onsets.clear()
            self._beginnings.clear()

    def _stored_key(self, key: Key) -> Key:
        return Key(self._names[key.source], key.label, key.onset + self.correction)

    def _stored_span(self, span: CoverageSpan) -> CoverageSpan:
        began = span.began + self.correction
        ended = span.ended + self.correction
        return replace(span, source=self._names[span.source], began=began, ended=ended)
