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
_TIMES, _SEGMENT = ("onset", "offset"), ("segment_start", "segment_end")


def read_manifest(path: Path) -> list[Clip]:
    return read(Table(path / FILE_NAME if path.is_dir() else path))


def read(table: Table) -> list[Clip]:
    clips, timed, path = [], dict[Clip, list[Annotation]](), table.path
    for number, row in table.rows(COLUMNS):
        place, split = f"{path}:{number}", row.get("split", "train").lower()
        if split not in SPLITS:
            raise ConfigError(f"{place}: the split is {split!r}; use {', '.join(SPLITS)}")
        if not row["path"]:
            raise ConfigError(f"{place}: the path is empty; fill it in or delete the row")
        labels, source = split_labels(row["labels"]), row.get("source") or path.stem
        clip = Clip(
            path.parent / row["path"].replace("\\", "/"),
            source,
            split,
            recording=f"{source}/{row['group']}" if row.get("group") else "",
            segment=_span(place, row, _SEGMENT),
        )
        if times := _span(place, row, _TIMES):
            timed.setdefault(clip, []).extend(Annotation(*times, label) for label in labels)
        else:
            clips.append(replace(clip, labels=labels))
    return clips + [clip.timed(events) for clip, events in timed.items()]


def write_manifest(path: Path, clips: Iterable[Clip]) -> None:
    """No cell starts as a formula does, so a spreadsheet can open it."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        table = csv.writer(file, delimiter="\t", lineterminator="\n")
        table.writerow(["path", "source", "split", "group", *_SEGMENT, "labels", *_TIMES])
        for clip in clips:
            group = clip.recording and hashlib.sha256(ascii(clip.recording).encode()).hexdigest()
            source, segment = clip.source.lstrip("=+-@ \t\r"), clip.segment or ("", "")
            shared = [clip.path.absolute(), source, clip.split, group[:16], *segment]
            weak = BACKGROUND if clip.events == () else ",".join(clip.labels)
            rows = [(span.label, str(span.onset), str(span.offset)) for span in clip.events or ()]
            table.writerows([*shared, *row] for row in rows or [(weak, "", "")])


def _span(place: str, row: dict[str, str], columns: tuple[str, str]) -> tuple[float, float] | None:
    cells = [row.get(column, "") for column in columns]
    return read_times(place, *cells) if any(cells) else None
