"""A report as text, as CSV or as a printable page."""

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

_COLUMNS = (
    "record,source,label,sound,start,end,events,episodes,heard_seconds,listening_seconds,level"
)


def as_text(report: Report, zone: str) -> Iterator[str]:
    yield from ("Sound diary", *tables.preface(report, zone))
    for section in report.sections:
        title = printable(f"{section.name}, at {section.source}")
        yield from ("", "", title, "=" * len(title), tables.summary(report, section))
        for table in tables.tables(report.clock, section):
            rows = [table.header, *table.rows] if table.rows else []
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            lines = ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
            if table.note:
                lines.append(f"  {table.note}")
            yield "\n".join(["", table.title, *lines])


def as_csv(report: Report, _zone: str) -> Iterator[str]:
    yield _COLUMNS
    for section in report.sections:
        names = section.source, section.label or "", section.name
        line = io.StringIO()
        csv.writer(line).writerow(f"'{name}" if is_formula(name) else name for name in names)
        hours = section.hours.where((section.hours.events > 0) | (section.hours.heard > 0))
        kinds = {
            "day": section.days,
            "hour": hours,
            "episode": section.episodes,
            "gap": section.gaps,
            "wrong": section.wrong,
        }
        for kind, counted in kinds.items():
            columns = (
                [f"{kind},{line.getvalue()[:-2]}"] * len(counted.start),
                *map(report.clock.iso, counted[:2]),
                *(_texts(counts, 1) for counts in counted[2:4]),
                *(_texts((times + 50) // 100, 10) for times in counted[4:]),
                tables.level_texts(section.levels)
                if kind == "episode"
                else [""] * len(counted.start),
            )
            if len(counted.start):
                yield "\n".join(map(",".join, zip(*columns, strict=True)))


def _texts(values: np.ndarray, divisor: int) -> list[str]:
    """Format numbers, each different value only once."""
    different, places = np.unique(values, return_inverse=True)
    words = [str(value / divisor if divisor > 1 else value) for value in different.tolist()]
    return np.array(words, object)[places].tolist()


def as_page(report: Report, zone: str) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>Sound diary</title>'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f"<style>{(ASSETS / 'diary.css').read_text()}</style><h1>Sound diary</h1>"
    yield from (f"<p>{escape(line)}</p>" for line in tables.preface(report, zone))
    yield from (f'<p class="blank">{x}</p>' for x in ("Kept by", "Address", "Signed, and date"))
    for section in report.sections:
        yield f"<section><h2>{escape(section.name)}, at {escape(section.source)}</h2>"
        yield f"<p>{tables.summary(report, section)}</p>{_calendar(report.clock, section)}"
        for table in tables.tables(report.clock, section):
            yield f"<h3>{table.title}</h3>"
            if table.rows:
                yield f"<table><thead><tr><th>{'<th>'.join(table.header)}<tbody>"
                yield "\n".join(f"<tr><td>{'<td>'.join(row)}" for row in table.rows) + "</table>"
            yield f"<p>{table.note}</p>" if table.note else ""
        yield "</section>"


def _calendar(clock: Clock, section: LabelReport) -> str:
    hours = section.hours
    days = section.days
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
            f'<td class="s{shade}{" deaf" if gap else ""}">{count or ""}'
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
