from contextlib import closing

import pytest

from edge_aec.history import database, records
from edge_aec.history.clock import DAY, HOUR
from edge_aec.history.retention import Limits, declare, prune

FIRST = 20_000 * DAY


@pytest.fixture
def connection(tmp_path):
    with closing(database.open_to_write(tmp_path / "h.db")) as connection:
        yield connection


def listen(connection, days, source="a", hours=24):
    """One event on each of these days."""
    starts = [FIRST + day * DAY for day in days]
    entries = [records.Entry(records.Key(source, "bark", x), None, "Bark", 1, 1) for x in starts]
    spans = [records.CoverageSpan(source, x, x + hours * HOUR, []) for x in starts]
    records.write(connection, entries, spans)


def kept(connection, source="a"):
    query = "SELECT onset FROM events JOIN sounds ON id = sound WHERE source = ? ORDER BY 1"
    return [(onset - FIRST) // DAY for (onset,) in connection.execute(query, [source])]


@pytest.mark.parametrize("hours", [24, 1])
def test_old_rows_go_within_a_day(connection, hours):
    listen(connection, range(50), hours=hours)
    prune(connection, FIRST + 50 * DAY, Limits("hall", 30, 500))
    assert kept(connection) == [*range(19, 50)]
    assert connection.execute("SELECT min(began) FROM listening").fetchone() == (FIRST + 19 * DAY,)


def test_a_leap_of_the_clock_deletes_nothing_until_a_week_has_followed(connection):
    listen(connection, range(30))
    for day in range(760, 770):
        listen(connection, [day])
        prune(connection, FIRST + (day + 1) * DAY, Limits("hall", 40, 500))
        assert (kept(connection)[0] == 0) == (day < 766)


def test_rows_from_a_clock_that_was_never_set_do_not_count_as_old(connection):
    listen(connection, [-20_000, *range(50)])
    prune(connection, FIRST + 50 * DAY, Limits("hall", 30, 500))
    assert kept(connection)[:2] == [-20_000, 19]


def test_another_daemons_sources_keep_their_own_limits(connection):
    for source in "ab":
        listen(connection, range(50), source)
    declare(connection, ["b"], Limits("porch", 400, 500))
    declare(connection, ["a"], short := Limits("hall", 10, 0.001))
    prune(connection, FIRST + 50 * DAY, short)
    assert (kept(connection)[0], kept(connection, "b")[0]) == (39, 0)


def test_for_size_clips_go_first(connection, tmp_path):
    keys = [records.Key("a", "bark", FIRST + n * HOUR // 100) for n in range(20_000)]
    entries = [records.Entry(key, None, "Bark", 1, 1) for key in keys]
    spans = [records.CoverageSpan("a", FIRST, FIRST + 200 * HOUR, [])]
    records.write(connection, entries, spans, [(key, bytes(100_000)) for key in keys[-10:]])

    def left(megabytes):
        prune(connection, FIRST + 200 * HOUR, Limits("hall", 400, megabytes))
        queries = "min(onset) FROM events", "began FROM listening", "count(*) FROM clips"
        return [connection.execute(f"SELECT {x}").fetchone()[0] for x in queries]

    assert left(1000) == [FIRST, FIRST, 10]
    first, began, clips = left(1)
    assert (first, began, 0 < clips < 8) == (FIRST, FIRST, True)
    first, began, clips = left(0.15)
    assert (FIRST < first == began < FIRST + 199 * HOUR, clips) == (True, 0)
    connection.close()
    assert (tmp_path / "h.db").stat().st_size <= 150_000
