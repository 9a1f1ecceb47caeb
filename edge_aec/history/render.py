"""A diary as text, as CSV or as a printable page."""

import csv
import io
from collections.abc import Iterator
from html import escape

import numpy as np

from edge_aec.errors import is_formula, printable
from edge_aec.history import tables
from edge_aec.history.clock import Clock
from edge_aec.history.report import LabelReport, Report
from edge_aec.ontology import ASSETS

_COLUMNS = "record,source,label,sound,start,end,events,episodes,heard_seconds,listening_seconds"


def as_text(diary: Report, zone: str) -> Iterator[str]:
    yield from ("Sound diary", *tables.preface(diary, zone))
    for chapter in diary.chapters:
        title = printable(f"{chapter.name}, at {chapter.source}")
        yield from ("", "", title, "=" * len(title), tables.summary(diary, chapter))
        for table in tables.tables(diary.clock, chapter):
            rows = [table.header, *table.rows] if table.rows else []
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
            yield "\n".join(["", table.title, *lines, *[f"  {table.note}"] * bool(table.note)])


def as_csv(diary: Report, _zone: str) -> Iterator[str]:
    yield _COLUMNS
    for chapter in diary.chapters:
        names = chapter.source, chapter.label or "", chapter.name
        csv.writer(line := io.StringIO()).writerow("'" * is_formula(x) + x for x in names)
        hours = chapter.hours.where((chapter.hours.events > 0) | (chapter.hours.heard > 0))
        kinds = {
            "day": chapter.days,
            "hour": hours,
            "episode": chapter.episodes,
            "gap": chapter.gaps,
        }
        for kind, tally in kinds.items():
            columns = (
                [f"{kind},{line.getvalue()[:-2]}"] * len(tally.start),
                *map(diary.clock.iso, tally[:2]),
                *(_texts(counts, 1) for counts in tally[2:4]),
                *(_texts((times + 50) // 100, 10) for times in tally[4:]),
            )
            if len(tally.start):
                yield "\n".join(map(",".join, zip(*columns, strict=True)))


def _texts(values: np.ndarray, divisor: int) -> list[str]:
    """Each different value is put into words once."""
    different, places = np.unique(values, return_inverse=True)
    words = [str(value / divisor if divisor > 1 else value) for value in different.tolist()]
    return np.array(words, object)[places].tolist()


def as_page(diary: Report, zone: str) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>Sound diary</title>'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<style>{(ASSETS / 'diary.css').read_text()}</style><h1>Sound diary</h1>"
    yield from (f"<p>{escape(line)}</p>" for line in tables.preface(diary, zone))
    yield from (f'<p class="blank">{x}</p>' for x in ("Kept by", "Address", "Signed, and date"))
    for chapter in diary.chapters:
        yield f"<section><h2>{escape(chapter.name)}, at {escape(chapter.source)}</h2>"
        yield f"<p>{tables.summary(diary, chapter)}</p>{_calendar(diary.clock, chapter)}"
        for table in tables.tables(diary.clock, chapter):
            yield f"<h3>{table.title}</h3>"
            if table.rows:
                yield f"<table><thead><tr><th>{'<th>'.join(table.header)}<tbody>"
                yield "\n".join(f"<tr><td>{'<td>'.join(row)}" for row in table.rows) + "</table>"
            yield f"<p>{table.note}</p>" * bool(table.note)
        yield "</section>"


def _calendar(clock: Clock, chapter: LabelReport) -> str:
    hours, days = chapter.hours, chapter.days
    cells = 24 * (days.start.searchsorted(hours.start, "right") - 1) + clock.hour_of_day(
        hours.start
    )
    heard, listened, length = (
        np.bincount(cells, column, 24 * len(days.start)).reshape(-1, 24)
        for column in (hours.heard, hours.listened, hours.end - hours.start)
    )
    minutes = np.ceil(heard / 60_000).astype(int).tolist()
    shades = np.searchsorted([0, 2 * 60_000, 10 * 60_000], heard).tolist()
    deaf = ((length == 0) | (listened < 0.9 * length)).tolist()
    rows = [
        f"<tr><th>{date}"
        + "".join(
            f'<td class="s{shade}{" deaf" * gap}">{count or ""}'
            for count, shade, gap in zip(*day, strict=True)
        )
        for date, *day in zip(tables.dates(clock, days.start), minutes, shades, deaf, strict=True)
    ]
    header = "".join(f"<th>{hour:02}" for hour in range(24))
    return (
        f'<h3>Minutes heard in each hour</h3><table class="calendar"><thead><tr><th>{header}<tbody>'
        f"{''.join(rows)}</table><p>Minutes are rounded up. A hatched hour is outside the period, "
        "or was listened to for less than nine tenths of its length.</p>"
    )
