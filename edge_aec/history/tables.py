"""A report's tables in words, for the text and the printable page alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.history.clock import DAY, Clock, Times
from edge_aec.history.report import LabelReport, Report

MOST_ROWS = 5000  # of episodes or gaps; a longer list is for a spreadsheet
_WEEK = "Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"


class ReportTable(NamedTuple):
    title: str
    header: Sequence[str]
    rows: list[tuple[str, ...]]
    note: str = ""


def preface(report: Report, zone: str) -> list[str]:
    first, last = moments(report.clock, np.array([report.first, report.last]))
    return [
        f"From {first} to {last}. Times are {zone}, with their offset from UTC.",
        f"An episode is a run of events with no pause longer than {report.pause:g} s. Lengths are "
        "hours:minutes:seconds, and an event's includes the short pauses within it.",
        "A machine recognised these sounds. It misses some and mistakes others, does not know "
        "whose they are, and does not measure sound pressure: a level in dBFS compares only with "
        "others from the same microphone and gain.",
    ]


def summary(report: Report, section: LabelReport) -> str:
    days = section.days
    heard, listened = lengths(np.array([days.heard.sum(), days.listened.sum()]))
    share = np.floor(1000 * days.listened.sum() / (report.last - report.first)) / 10
    events = _counted(days.events.sum(), "event")
    text = (
        f"{events} in {_counted(days.episodes.sum(), 'episode')}, heard for {heard}. "
        f"It was listened for during {listened}, which is {share:g}% of the period."
    )
    if wrong := len(section.wrong.start):
        text += f" This leaves out {_counted(wrong, 'event')} marked as wrong."
    return text


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def tables(clock: Clock, section: LabelReport) -> Iterator[ReportTable]:
    days = section.days
    hours = section.hours
    header = "Episodes", "Events", "Heard for", "Not listening"
    columns = days.episodes, days.events, days.heard, days.end - days.start - days.listened
    yield ReportTable("By day", ("Day", *header), _rows(dates(clock, days.start), *columns))
    of_day = clock.hour_of_day(hours.start)
    columns = hours.episodes, hours.events, hours.heard, hours.end - hours.start - hours.listened
    sums = (np.bincount(of_day, column, 24).astype(np.int64) for column in columns)
    names = [f"{hour:02}:00-{hour:02}:59" for hour in range(24)]
    shown = np.isin(range(24), of_day)
    rows = [row for row, within in zip(_rows(names, *sums), shown, strict=True) if within]
    yield ReportTable("By hour of the day", ("Hour", *header), rows)
    lists = {"Episodes": section.episodes, "Not listening": section.gaps}
    if len(section.wrong.start):
        lists["Marked as wrong, and left out"] = section.wrong
    for title, whole in lists.items():
        part = whole.where(np.arange(len(whole.start)) < MOST_ROWS)
        cells = {"From": moments(clock, part.start), "To": moments(clock, part.end)}
        cells["Length"] = lengths(part.end - part.start)
        if whole is section.episodes:
            cells |= {
                "Events": list(map(str, part.events.tolist())),
                "Heard for": lengths(part.heard),
            }
            if not np.isnan(levels := section.levels[:MOST_ROWS]).all():
                cells["Loudest, dBFS"] = level_texts(levels)
        more = len(whole.start) - len(part.start)
        note = f"This leaves out {more:,} more: choose a shorter period, or CSV." if more else ""
        rows = list(zip(*cells.values(), strict=True))
        yield ReportTable(title, list(cells), rows, note if rows else "None.")


def dates(clock: Clock, times: Times) -> list[str]:
    days = (clock.local(times) // DAY).tolist()
    return [f"{_WEEK[day % 7]} {np.datetime64(day, 'D')}" for day in days]


def moments(clock: Clock, times: Times) -> list[str]:
    return [f"{text[:10]} {text[11:19]} {text[19:]}" for text in clock.iso(times)]


def lengths(times: Times) -> list[str]:
    return [f"{x // 3600}:{x // 60 % 60:02}:{x % 60:02}" for x in ((times + 500) // 1000).tolist()]


def level_texts(levels: NDArray[np.float64]) -> list[str]:
    different, places = np.unique(levels, return_inverse=True)
    words = ["" if np.isnan(level) else f"{level:.1f}" for level in different.tolist()]
    return np.array(words, object)[places].tolist()


def _rows(names: list[str], *columns: Times) -> list[tuple[str, ...]]:
    counts = (map(str, column.tolist()) for column in columns[:2])
    return list(zip(names, *counts, *map(lengths, columns[2:]), strict=True))
