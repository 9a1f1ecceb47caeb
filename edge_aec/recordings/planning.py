"""Compares dated files with one another and with the history, so that no time counts twice."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from edge_aec.errors import printable
from edge_aec.history.recordings import StoredRecording
from edge_aec.recordings.dating import SLACK, DatedFile

_LONGEST_OVERLAP = 30_000  # a camera's clips can repeat the end of the last


class ImportPlan(NamedTuple):
    series: list[list[DatedFile]]  # in each, a file begins about where the last one ends
    known: list[DatedFile]  # which need not be read
    replaced: list[StoredRecording]
    refusals: list[str]


def plan_import(
    files: Sequence[DatedFile], stored: Sequence[StoredRecording], settings: str
) -> ImportPlan:
    """Plan the reading of files into a source that has `stored`, in the order of their starts."""
    plan = ImportPlan([], [], [], [])
    by_start = {old.start: old for old in stored}
    by_content = {(old.path, old.digest): old for old in stored if old.digest}
    seen = {(old.start, old.digest) for old in stored if old.settings == settings and old.digest}
    wanted = []
    for file in sorted(files, key=lambda file: file.start):
        if (file.start, file.digest) in seen:
            plan.known.append(file)
            continue
        seen.add((file.start, file.digest))
        path = stored_path(file.path)
        same = [by_content.get((path, file.digest))]  # which had another date
        if (old := by_start.get(file.start)) and (old.path == path or old.digest == file.digest):
            same.append(old)
        wanted.append((file, set(filter(None, same))))
    kept = sorted(set(stored).difference(*(earlier for _, earlier in wanted)))
    last = None
    for file, earlier in wanted:
        at = bisect_left(kept, file.start, key=lambda old: old.start)
        neighbours: list[DatedFile | StoredRecording] = [*kept[max(0, at - 1) : at + 1]]
        if other := next((x for x in filter(None, [last, *neighbours]) if _clash(file, x)), None):
            plan.refusals.append(
                f"{printable(file.path)}: its time overlaps that of {printable(other.path)}; "
                "check its date, or if another recorder made it, give another --source"
            )
            continue
        plan.replaced.extend(earlier)
        if last and file.start <= last.start + last.length + SLACK:
            plan.series[-1].append(file)
        else:
            plan.series.append([file])
        last = file
    return plan


def stored_path(path: str) -> str:
    return path if path == "-" else printable(os.path.realpath(path))


def _clash(file: DatedFile, other: DatedFile | StoredRecording) -> bool:
    """Tell whether two recordings share more time than can be left out of this one's start."""
    tolerance = file.resolution + SLACK
    if other.start >= file.start:
        return other.start == file.start or file.start + file.length - other.start > tolerance
    overlap = other.start + other.length - file.start
    return overlap > tolerance and overlap >= min(file.length, file.resolution + _LONGEST_OVERLAP)
