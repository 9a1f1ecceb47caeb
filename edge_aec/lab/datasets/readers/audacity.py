"""Audacity's label files: `kitchen.txt` beside `kitchen.wav`, with one event a line."""

import csv
import re
from collections.abc import Sequence

from edge_aec.audio.files import SUFFIXES
from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.datasets.table import Table, read_times

POINT_SECONDS = 0.5  # a label without a length marks the start of a short sound
_ROW = re.compile(r'\s*"?-?\d[\d.,eE+-]*?"?\s*([\t;,]| +)\s*"?-?\d')


def is_label_file(lines: Sequence[str]) -> bool:
    """Tell a label file from a note or a licence. An empty file is one with no events."""
    return any(map(_ROW.match, lines)) or not "".join(lines).strip()


def with_labels(clip: Clip) -> Clip:
    """Give the clip the events of the label file beside it, if there is one."""
    for path in (clip.path.with_suffix(suffix) for suffix in (".txt", ".TXT")):
        if path.is_file() and is_label_file((table := Table(path)).lines):
            return clip.timed(_events(table))
    return clip


def read(table: Table) -> Clip:
    path = table.path
    beside = sorted(x for x in path.parent.iterdir() if x.stem == path.stem)
    audio = next((x for x in beside if x.suffix.lower() in SUFFIXES), path.with_suffix(".wav"))
    return Clip(audio, path.parent.absolute().name).timed(_events(table))


def _events(table: Table) -> list[Annotation]:
    events: list[Annotation] = []
    for number, line in enumerate(table.lines, 1):
        place = f"{table.path}:{number}"
        # A line that starts with a backslash gives the frequencies of the label above it.
        if not line.strip(" \t\r\n,;") or line.startswith("\\"):
            continue
        mark = next((mark for mark in "\t;," if mark in line), " ")
        cells = [*next(csv.reader([line.strip()], delimiter=mark, skipinitialspace=True)), "", ""]
        first = cells[0].strip()
        last = cells[1].strip()
        if not (events or first[:1].isdigit() or (last[:1].isdigit() and cells[2])):
            continue  # a title
        onset, offset = read_times(place, first, last)
        # `edge-aec detect` writes the whole path: Animal > Dog > Bark.
        label = " ".join(cells[2:]).rpartition(">")[2].strip().lower()
        if not label:
            raise ConfigError(f"{place}: the label is empty; name the sound or delete the label")
        events.append(Annotation(onset, offset if offset > onset else onset + POINT_SECONDS, label))
    return events
