"""The weak, strong and unlabelled tables of DESED and the DCASE challenges."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.datasets.labels import split_labels
from edge_aec.lab.datasets.readers.locate import AudioIndex
from edge_aec.lab.datasets.table import Table, read_times

UNLABELLED = ("filename",)
WEAK = ("filename", "event_labels")
STRONG = ("filename", "onset", "offset", "event_label")
# Its other eight classes are named as in the household tree.
_SYNONYMS = {"alarm_bell_ringing": None, "electric_shaver_toothbrush": None}
_YOUTUBE = re.compile(r"Y([\w-]{11})_[\d.]+_[\d.]+")
_NO_VALUE = ("", "nan", "na", "n/a")


def read_unlabelled(table: Table) -> list[Clip]:
    return [clip for clip, _, _ in _rows(table, UNLABELLED)]


def read_weak(table: Table) -> list[Clip]:
    rows = _rows(table, WEAK)
    return [replace(clip, labels=split_labels(row["event_labels"])) for clip, row, _ in rows]


def read_strong(table: Table) -> list[Clip]:
    """Read strong labels. A row with only a file name is a clip in which nothing happens."""
    events: dict[Clip, list[Annotation]] = {}
    for clip, row, place in _rows(table, STRONG):
        spans = events.setdefault(clip, [])
        onset, offset, label = (row[x] for x in STRONG[1:])
        if label.lower() not in _NO_VALUE:
            spans.append(Annotation(*read_times(place, onset, offset), label.lower()))
        elif onset.lower() not in _NO_VALUE:
            raise ConfigError(f"{place}: the event has no label; fill it in or delete the row")
    return [clip.timed(spans) for clip, spans in events.items()]


def _rows(table: Table, columns: tuple[str, ...]) -> Iterator[tuple[Clip, dict[str, str], str]]:
    index = AudioIndex(table.path)
    for number, row in table.rows(columns):
        place = f"{table.path}:{number}"
        name = row["filename"]
        if not name:
            raise ConfigError(f"{place}: the file name is empty; fill it in or delete the row")
        video = _YOUTUBE.fullmatch(PureWindowsPath(name).stem)
        recording = f"youtube/{video[1]}" if video else ""
        clip = Clip(index.find(name), table.path.stem, recording=recording, synonyms=_SYNONYMS)
        yield clip, row, place
