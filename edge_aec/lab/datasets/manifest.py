"""The manifest: a clip or one of its events a row, with its source, split and labels."""

import csv
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import BACKGROUND, SPLITS, Annotation, Clip
from edge_aec.lab.datasets.labels import split_labels
from edge_aec.lab.datasets.table import Table, read_times

COLUMNS = ("path", "labels")
FILE_NAME = "manifest.tsv"
_TIMES = ("onset", "offset")
_SEGMENT = ("segment_start", "segment_end")
_YES = ("yes", "true", "1")
_NO = ("", "no", "false", "0")


def read_manifest(path: Path) -> list[Clip]:
    return read(Table(path / FILE_NAME if path.is_dir() else path))


def read(table: Table) -> list[Clip]:
    clips = []
    events_by_clip = dict[Clip, list[Annotation]]()
    path = table.path
    for number, row in table.rows(COLUMNS):
        place = f"{path}:{number}"
        split = row.get("split", "train").lower()
        if split not in SPLITS:
            raise ConfigError(f"{place}: the split is {split!r}; use {', '.join(SPLITS)}")
        if not row["path"]:
            raise ConfigError(f"{place}: the path is empty; fill it in or delete the row")
        labels = split_labels(row["labels"])
        source = row.get("source") or path.stem
        clip = Clip(
            path.parent / row["path"].replace("\\", "/"),
            source,
            split,
            recording=f"{source}/{row['group']}" if row.get("group") else "",
            segment=_span(place, row, _SEGMENT),
            negative=_is_negative(place, row),
        )
        if times := _span(place, row, _TIMES):
            events_by_clip.setdefault(clip, []).extend(
                Annotation(*times, label) for label in labels
            )
        else:
            clips.append(replace(clip, labels=labels))
    return clips + [clip.timed(events) for clip, events in events_by_clip.items()]


def write_manifest(path: Path, clips: Iterable[Clip]) -> None:
    """Write clips as a manifest.

    No cell starts as a formula does, so a spreadsheet can open it.
    """
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(
            ["path", "source", "split", "group", *_SEGMENT, "negative", "labels", *_TIMES]
        )
        for clip in clips:
            group = clip.recording and hashlib.sha256(ascii(clip.recording).encode()).hexdigest()
            source = clip.source.lstrip("=+-@ \t\r")
            segment = clip.segment or ("", "")
            negative = "yes" if clip.negative else ""
            shared = [clip.path.absolute(), source, clip.split, group[:16], *segment, negative]
            weak = BACKGROUND if clip.events == () else ",".join(clip.labels)
            rows = [(span.label, str(span.onset), str(span.offset)) for span in clip.events or ()]
            table.writerows([*shared, *row] for row in rows or [(weak, "", "")])


def _span(place: str, row: dict[str, str], columns: tuple[str, str]) -> tuple[float, float] | None:
    cells = [row.get(column, "") for column in columns]
    return read_times(place, *cells) if any(cells) else None


def _is_negative(place: str, row: dict[str, str]) -> bool:
    cell = row.get("negative", "").lower()
    if cell not in (*_YES, *_NO):
        raise ConfigError(f"{place}: `negative` is {cell!r}; write yes, or leave it empty")
    return cell in _YES
