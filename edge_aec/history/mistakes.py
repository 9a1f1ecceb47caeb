"""The events that a user has marked as wrong, which a report leaves out."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from edge_aec.history.clock import Times
from edge_aec.history.records import SOUND_ID, Key

_ROUNDING = 2  # ms by which a child's onset can seem to precede its parent's


def write(connection: sqlite3.Connection, marks: Mapping[Key, bool]) -> None:
    """Mark events as wrong, or take the marks back."""
    add = f"REPLACE INTO mistakes SELECT sound, onset FROM events WHERE sound = {SOUND_ID}"
    remove = f"DELETE FROM mistakes WHERE sound = {SOUND_ID}"
    with connection:
        for key, is_wrong in marks.items():
            connection.execute(f"{add if is_wrong else remove} AND onset = ?3", key)


def read(connection: sqlite3.Connection) -> set[Key]:
    """Return the marked events. A file that this release has not yet written to has none."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'mistakes'").fetchone():
        return set()
    query = "SELECT source, label, onset FROM mistakes JOIN sounds ON id = sound"
    return {Key(*row) for row in connection.execute(query)}


def spread(
    events: Mapping[str, Times], parents: Mapping[str, str | None], marked: set[tuple[str, int]]
) -> dict[str, NDArray[np.bool_]]:
    """Tell which of one source's events are wrong, given the labels and onsets that are marked.

    A mark covers the children within the event, and a parent that has no other child then.
    """
    onsets = defaultdict[str, list[int]](list)
    for label, onset in marked:
        onsets[label].append(onset)
    wrong = {label: np.isin(times[0], onsets[label]) for label, times in events.items()}

    def count_within(child: str, parent: str, chosen: NDArray[np.bool_]) -> Times:
        begun = events[child][0][chosen]
        starts, ends = events[parent]
        return begun.searchsorted(ends, "right") - begun.searchsorted(starts - _ROUNDING)

    def visit(label: str) -> None:
        children = [x for x in events if parents[x] == label]
        starts, ends = events[label][:, wrong[label]]
        for child in children:
            begun = events[child][0]
            opened = (starts - _ROUNDING).searchsorted(begun, "right")
            wrong[child] |= opened > ends.searchsorted(begun)
            visit(child)
        if any(wrong[child].any() for child in children):
            false = np.sum([count_within(x, label, wrong[x]) for x in children], axis=0)
            true = np.sum([count_within(x, label, ~wrong[x]) for x in children], axis=0)
            wrong[label] |= (false > 0) & (true == 0)

    if marked:
        for root in (label for label in events if parents[label] not in events):
            visit(root)
    return wrong
