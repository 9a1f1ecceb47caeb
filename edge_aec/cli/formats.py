"""Writes events as lines."""

import csv
import json
import sys
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from edge_aec.errors import is_formula, printable
from edge_aec.events import Event

if TYPE_CHECKING:
    from edge_aec.ontology import Tree

# A writer is given whole steps, so it sees a sound together with its ancestors.
Writer = Callable[[Sequence[Event]], None]
TABLES = ("csv", "dcase", "audacity")
_HEADERS = {
    "csv": ["source", "label", "audioset_id", "path", "onset", "offset", "score", "level"],
    "dcase": ["filename", "onset", "offset", "event_label"],
}


def make_writer(
    name: str, tree: "Tree", with_source: bool = False, with_time: bool = False
) -> Writer:
    if name == "text":
        return _Text(tree, with_source)
    return _json_lines if name == "jsonl" else _table(name, tree, with_time)


def without_ancestors(write: Writer) -> Writer:
    """Pass on only the ends of the events that had no child, which gives each sound one row."""
    parents = set[str]()

    def write_deepest(events: Sequence[Event]) -> None:
        deepest = []
        for event in events:
            if event.kind == "start":
                parents.discard(event.label)
                parents.update(event.path[:-1])
            elif event.label not in parents:
                deepest.append(event)
        write(deepest)

    return write_deepest


def _json_lines(events: Sequence[Event]) -> None:
    for event in events:
        print(json.dumps(event.to_dict()))


class _Text:
    """Writes events as lines for people.

    Leaves out an ancestor that starts with its child: the child's line names it.
    """

    def __init__(self, tree: "Tree", with_source: bool) -> None:
        self._tree = tree
        self._with_source = with_source
        self._hidden: set[tuple[str, int]] = set()

    def __call__(self, events: Sequence[Event]) -> None:
        starts = [event for event in events if event.kind == "start"]
        named = {(e.source, e.emitted_at, x) for e in starts for x in e.path[:-1]}
        for event in events:
            if event.kind == "start" and (event.source, event.emitted_at, event.label) in named:
                self._hidden.add((event.source, event.id))
            elif (event.source, event.id) in self._hidden:
                self._hidden.remove((event.source, event.id))
            else:
                print(self._line(event))

    def _line(self, event: Event) -> str:
        source = f"{printable(event.source)}  " if self._with_source else ""
        when = event.time[11:19] if event.time else f"{event.offset or event.onset:8.2f}"
        note = (
            f"{event.score:.2f}" if event.offset is None else f"{event.offset - event.onset:.1f} s"
        )
        if event.pattern:
            note += f", {event.pattern} pattern"
        return f"{source}{when}  {event.kind:5}  {self._tree.describe(event.path)}  ({note})"


def _table(name: str, tree: "Tree", with_time: bool) -> Writer:
    """Make a writer that gives each event a row when it ends."""
    table = csv.writer(sys.stdout, delimiter="," if name == "csv" else "\t", lineterminator="\n")
    if name in _HEADERS:
        table.writerow(_HEADERS[name] + (["start"] if with_time and name == "csv" else []))

    def row(event: Event) -> list[object]:
        times = f"{event.onset:.3f}", f"{event.offset:.3f}"
        if name == "audacity":
            return [*times, tree.describe(event.label)]
        source = _as_text(event.source)
        if name == "dcase":
            return [source, *times, event.label]
        sound = event.label, event.audioset_id, "/".join(event.path)
        start = [_time_of_onset(event)] if with_time else []
        return [source, *sound, *times, event.score, event.level, *start]

    return lambda events: table.writerows(row(event) for event in events if event.kind == "end")


def _time_of_onset(end: Event) -> str:
    length = timedelta(seconds=(end.offset or end.onset) - end.onset)
    return (datetime.fromisoformat(end.time or "") - length).isoformat("T", "milliseconds")


def _as_text(path: str) -> str:
    """Keep a file's name from being taken for a formula.

    `./=x.wav` is the same file as `=x.wav`, and no spreadsheet runs it as a formula.
    """
    return f"./{path}" if path != "-" and is_formula(path) else path
