"""Sums the history up: for each source and sound, its episodes, hours and gaps."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import ConfigError, suggest
from edge_aec.history import mistakes
from edge_aec.history.clock import DAY, Clock, Times, to_milliseconds

_SHORTEST_GAP = 1000
_NO_LEVEL = -9999


class Counts(NamedTuple):
    """A row for each stretch of time. An event or an episode counts where it starts."""

    start: Times
    end: Times
    events: NDArray[np.int64]
    episodes: NDArray[np.int64]
    heard: Times  # for how long the sound went on
    listened: Times

    def merged(self, firsts: NDArray[np.intp]) -> "Counts":
        """Join each run of rows from one of `firsts` to the next."""
        sums = (np.add.reduceat(column, firsts) for column in self[2:])
        return Counts(self.start[firsts], np.maximum.reduceat(self.end, firsts), *sums)

    def where(self, chosen: NDArray[np.bool_]) -> "Counts":
        return Counts(*(column[chosen] for column in self))


class LabelReport(NamedTuple):
    source: str
    label: str | None  # None for a source at which nothing was heard
    name: str
    hours: Counts
    days: Counts
    episodes: Counts
    gaps: Counts
    wrong: Counts  # a row for each event that was marked wrong; no other count includes them
    levels: NDArray[np.float64]  # of each episode's loudest event; NaN where none was stored


class Report(NamedTuple):
    first: int
    last: int
    pause: float  # seconds of quiet that end an episode
    clock: Clock
    sections: list[LabelReport]


class _Coverage:
    """Stretches of time, joined where they overlap or lie within `pause`."""

    def __init__(self, starts: Times, ends: Times, pause: float = 0) -> None:
        """Take `starts` in rising order."""
        reach = np.maximum.accumulate(ends)
        self.firsts = np.flatnonzero(starts - np.append(-np.inf, reach[:-1]) > pause)
        self.starts = starts[self.firsts]
        self.ends = np.maximum.reduceat(ends, self.firsts)

    def between(self, starts: Times, ends: Times) -> Times:
        """Return how much of each of these stretches it covers."""
        lengths = np.append(self.ends - self.starts, 0)
        before = np.append(0, lengths.cumsum())
        begins = np.append(self.starts, 0)

        def until(times: Times) -> Times:
            at = self.ends.searchsorted(times)
            return before[at] + np.clip(times - begins[at], 0, lengths[at])

        return until(ends) - until(starts)


def read_report(
    connection: sqlite3.Connection,
    zone: tzinfo | None,
    period: tuple[int | None, int | None],
    labels: Sequence[str] | None,
    source: str | None,
    pause: float,
) -> Report:
    """Sum up a period of the history.

    An open end of the period is that of the history. With no labels, all that was heard.
    """
    spans = defaultdict[str, list[tuple[int, int, str]]](list)
    for name, *span in connection.execute("SELECT * FROM listening ORDER BY began"):
        spans[name].append(tuple(span))
    sounds = connection.execute("SELECT * FROM sounds ORDER BY name").fetchall()
    sources = sorted({*spans, *(sound[1] for sound in sounds)})
    listened = {
        text: set(json.loads(text)) for text in {x[2] for own in spans.values() for x in own}
    }
    _check("source", [source] if source else [], sources)
    _check("sound", labels or [], sorted({sound[2] for sound in sounds}.union(*listened.values())))
    first, last = _period(connection, *period)
    clock = Clock(zone, first, last)
    sections = []
    marks = mistakes.read(connection)
    edges = clock.hours(first, last)
    dates = clock.local(edges[:-1]) // DAY
    days = np.flatnonzero(np.diff(dates, prepend=dates[0] - 1))
    for place in [source] if source else sources:
        marked = {(key.label, key.onset) for key in marks if key.source == place}
        own = {x[2]: x for x in sounds if x[1] == place}
        if labels and not marked:  # a mark reaches parents and children, so it needs them all
            own = {label: x for label, x in own.items() if label in labels}
        stored = {label: _events(connection, x[0], first, last) for label, x in own.items()}
        events = {label: rows[:2] for label, rows in stored.items()}
        is_wrong = mistakes.spread(events, {label: x[3] for label, x in own.items()}, marked)
        for label in labels or _worth_showing(own, events) or [None]:
            times = [x[:2] for x in spans[place] if label is None or label in listened[x[2]]]
            starts, ends = np.array(times, np.int64).reshape(-1, 2).T
            listening = _Coverage(starts, ends, _SHORTEST_GAP)
            rows = stored.get(label or "", np.zeros((3, 0), np.int64))
            found = rows[:2]
            left_out = is_wrong.get(label or "", np.zeros(0, bool))
            hours, episodes, gaps = _count(found[:, ~left_out], listening, edges, 1000 * pause)
            starts, ends = found[:, left_out]
            wrong = Counts(starts, ends, *np.zeros((4, len(starts)), np.int64))
            name = own[label][4] if label in own else label or "Nothing was heard"
            counts = hours, hours.merged(days), episodes, gaps, wrong
            levels = _loudest(rows[2, ~left_out], episodes.events)
            sections.append(LabelReport(place, label, name, *counts, levels))
    return Report(first, last, pause, clock, sections)


def _check(kind: str, wanted: Sequence[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            raise ConfigError(
                f"the history has no {kind} {name!r}{suggest(name, known)}; leave it out"
            )


def _period(connection: sqlite3.Connection, first: int | None, last: int | None) -> tuple[int, int]:
    began, ended = connection.execute(
        "SELECT min(a), max(b) FROM (SELECT began a, ended b FROM listening UNION ALL "
        "SELECT (SELECT min(onset) FROM events WHERE sound = id), (SELECT onset + length + 1 "
        "FROM events WHERE sound = id ORDER BY onset DESC LIMIT 1) FROM sounds)"
    ).fetchone()
    if began is None:
        raise ConfigError("the history is empty so far; let `edge-aec listen --history` run")
    first = began if first is None else first
    last = ended if last is None else last
    if last > ended:  # time that has yet to come is no gap
        last = min(last, max(ended, to_milliseconds(time.time())))
    if first >= last:
        raise ConfigError("the history holds nothing of that period; check --since and --until")
    return first, last


def _events(connection: sqlite3.Connection, sound: int, first: int, last: int) -> Times:
    """Return onsets, offsets and levels in tenths of a decibel.

    Fetching rows one by one would take longer than the rest.
    """
    columns = connection.execute(
        "SELECT group_concat(onset), group_concat(length), "
        "group_concat(ifnull(CAST(round(10 * level) AS INTEGER), ?4)) FROM events "
        "WHERE sound = ?1 AND onset < ?3 AND onset + length >= ?2",
        (sound, first, last, _NO_LEVEL),
    ).fetchone()
    onsets, lengths, levels = (np.fromstring(text or "", np.int64, sep=",") for text in columns)
    order = onsets.argsort(kind="stable")
    return np.stack([onsets[order], (onsets + lengths)[order], levels[order]])


def _loudest(tenths: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the highest level in each run of events."""
    highest = np.maximum.reduceat(tenths, sizes.cumsum() - sizes)
    return np.where(highest == _NO_LEVEL, np.nan, highest / 10)


def _worth_showing(
    sounds: dict[str, tuple[object, ...]], events: dict[str, Times]
) -> list[str | None]:
    """Choose the sounds that get a section.

    A parent that never began without a child would only repeat its children.
    """
    shown: list[str | None] = []
    for label, (onsets, offsets) in events.items():
        explained = np.zeros(len(onsets), bool)
        for child in (events[x][0] for x, sound in sounds.items() if sound[3] == label):
            explained |= child.searchsorted(onsets) < child.searchsorted(offsets, "right")
        if not explained.all():
            shown.append(label)
    return shown


def _count(events: Times, listening: _Coverage, edges: Times, pause: float) -> tuple[Counts, ...]:
    """Count events by hour, by episode and by gap."""
    first, last = edges[[0, -1]]
    onsets, offsets = events.clip(first, last)
    heard = _Coverage(onsets, offsets)
    episodes = _Coverage(onsets, offsets, pause)

    def count_within(starts: Times, ends: Times, counts: Times, episode_counts: Times) -> Counts:
        covered = heard.between(starts, ends), listening.between(starts, ends)
        return Counts(starts, ends, counts, episode_counts, *covered)

    counts = (np.diff(times.searchsorted(edges)) for times in (onsets, episodes.starts))
    sizes = np.diff(episodes.firsts, append=len(onsets))
    starts = np.append(first, listening.ends).clip(first, last)
    ends = np.append(listening.starts, last).clip(first, last)
    gaps = Counts(starts, ends, *np.zeros((4, len(starts)), np.int64))
    return (
        count_within(edges[:-1], edges[1:], *counts),
        count_within(episodes.starts, episodes.ends, sizes, np.ones_like(sizes)),
        gaps.where(ends - starts >= _SHORTEST_GAP),
    )
