import csv
import io
import os
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_aec.history import database, records
from edge_aec.history.report import read_report
from tests.helpers import ROOT, assert_one_line, run


def at(text):
    return round(1000 * datetime.fromisoformat(text).timestamp())


def fill(connection, events, spans, source="hall", name="Dog > Bark"):
    entries = [
        records.Entry(records.Key(source, "bark", x), "dog", name, y, 0.9) for x, y in events
    ]
    records.write(connection, entries, [records.CoverageSpan(source, *span) for span in spans])


def report(path, *flags, **options):
    result = run("report", "--history", path, *flags, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture
def autumn(tmp_path):
    """Format 1, as it was first written. London's clocks go back at 01:00 UTC on the 25th."""
    with closing(sqlite3.connect(path := tmp_path / "h.db")) as connection:
        connection.executescript((ROOT / "tests/stored/history-1.sql").read_text())
    return path


def test_the_night_the_clocks_go_back(autumn):
    text = report(autumn, "--timezone", "Europe/London", "--format", "csv")
    assert text == report(autumn, "--format", "csv", env=os.environ | {"TZ": "Europe/London"})
    rows = list(csv.DictReader(io.StringIO(text)))

    def cells(record, *names):
        return [" ".join(row[x] for x in names) for row in rows if row["record"] == record]

    assert {row["label"] for row in rows} == {"bark"}  # Dog would only repeat it
    assert cells("day", "start", "events", "episodes", "heard_seconds", "listening_seconds") == [
        "2026-10-24T22:00:00+01:00 1 1 10.0 7200.0",
        f"2026-10-25T00:00:00+01:00 3 2 35.0 {(25 - 3) * 3600.0}",
    ]
    assert cells("hour", "start", "events")[2:] == [
        "2026-10-25T01:00:00+01:00 2",
        "2026-10-25T01:00:00+00:00 1",
    ]
    assert cells("episode", "end", "events")[1] == "2026-10-25T01:31:05+01:00 2"
    # In the last of those three hours it listened, but with Bark muted.
    assert cells("gap", "start", "end") == ["2026-10-25T09:00:00+00:00 2026-10-25T12:00:00+00:00"]
    one_day = report(autumn, "--timezone", "Europe/London", "--since", "2026-10-25", "--pause", 10)
    assert "From 2026-10-25 00:00:00 +01:00" in one_day
    assert "during 22:00:00, which is 88% of the period" in one_day
    assert "Sat" not in one_day


@given(
    st.sampled_from(
        ["America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Havana"]
    ),
    st.sampled_from(["2026-04-03", "2026-09-04", "2026-10-02", "2026-10-30"]),
    st.dictionaries(st.integers(0, 4 * 1440 - 200), st.integers(0, 200), max_size=12),
)
def test_any_zone_agrees_with_counting_minute_by_minute(tmp_path_factory, zone, day, events):
    first = at(f"{day}T00:00Z")
    zone = ZoneInfo(zone)
    with closing(database.open_to_write(tmp_path_factory.mktemp("h") / "h.db")) as connection:
        span = first, first + 4 * 86_400_000, ["bark"]
        fill(connection, [(first + 60_000 * x, 60_000 * y) for x, y in events.items()], [span])
        (chapter,) = read_report(connection, zone, (None, None), ["bark"], None, 0).sections

    def date(minute):
        return datetime.fromtimestamp(first / 1000 + 60 * minute, zone).date()

    heard = Counter(map(date, {m for x, y in events.items() for m in range(x, x + y)}))
    listened = Counter(map(date, range(4 * 1440)))
    counts = Counter(map(date, events))
    days = [date(0) + timedelta(n) for n in range(len(listened))]
    assert chapter.days.events.tolist() == [counts[x] for x in days]
    assert (chapter.days.heard // 60_000).tolist() == [heard[x] for x in days]
    assert (chapter.days.listened // 60_000).tolist() == [listened[x] for x in days]


def test_names_stay_text(tmp_path):
    with closing(database.open_to_write(path := tmp_path / "h.db")) as connection:
        now = at("2026-06-01T12:00Z")
        fill(connection, [(now, 5)], [(now, now + 9000, ["bark"])], "=1+1", '<script>,"x')
    row = next(csv.DictReader(io.StringIO(report(path, "--format", "csv"))))
    assert (row["source"], row["sound"]) == ("'=1+1", '<script>,"x')
    assert "<script" not in (page := report(path, "--format", "html"))
    assert "&lt;script&gt;" in page


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--labels brak", "'bark'"),
        ("--source hal", "'hall'"),
        ("--timezone Europe/Londn", "Europe/London"),
        ("--since 25/10/2026", "--since"),
        ("--since 2026-12-01", "nothing of that period"),
        ("--history gone", "no history yet"),
    ],
)
def test_a_mistake_gets_one_line(autumn, flags, words):
    assert_one_line(run("report", "--history", autumn, *flags.split()), 2, words)
