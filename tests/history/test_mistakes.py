from contextlib import closing

from edge_aec.history import database, mistakes, records, retention
from edge_aec.history.clock import DAY
from edge_aec.history.records import CoverageSpan, Entry, Key
from edge_aec.history.report import read_report

NOON = 1_780_315_200_000
PARENTS = {"animal": None, "dog": "animal", "bark": "dog", "howl": "dog"}
# A bark alone, a bark and a howl within one dog, and the same again.
EVENTS = {"animal": (0, 100, 200), "dog": (0, 100, 200), "bark": (1, 101, 201), "howl": (104, 204)}


def key(label, second, source="hall"):
    return Key(source, label, NOON + 1000 * second)


def counts(connection, source="hall"):
    found = {}
    for label in PARENTS:
        (section,) = read_report(connection, None, (None, None), [label], source, 0).sections
        found[label] = int(section.days.events.sum()), len(section.wrong.start)
    return found


def test_a_mark_reaches_children_and_a_parent_that_has_no_other(tmp_path):
    entries = [
        Entry(key(label, x, source), PARENTS[label], label, 2000 if x % 100 else 9000, 0.9)
        for label, onsets in EVENTS.items()
        for x in onsets
        for source in ("hall", "yard")
    ]
    with closing(database.open_to_write(tmp_path / "h.db")) as connection:
        records.write(connection, entries, [CoverageSpan("hall", NOON, NOON + DAY, [*PARENTS])])
        before = counts(connection)
        marks = [key("bark", 1), key("bark", 101), key("dog", 200)]
        mistakes.write(connection, dict.fromkeys(marks, True))
        assert counts(connection) == {
            "animal": (1, 2),
            "dog": (1, 2),
            "bark": (0, 3),
            "howl": (1, 1),
        }
        assert counts(connection, "yard") == before
        mistakes.write(connection, dict.fromkeys(marks, False))
        assert counts(connection) == before

        mistakes.write(connection, dict.fromkeys(marks, True))
        retention.prune(connection, NOON, retention.Limits("", 1, 1e-6))
        assert mistakes.read(connection) == set()
