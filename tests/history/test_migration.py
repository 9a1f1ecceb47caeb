"""A history as release 0.3.0 wrote it, with the CSV that its own `report` gave."""

import gzip
from contextlib import closing

from edge_aec.history import database, records
from tests.helpers import ROOT, run
from tests.service.daemons import rows

TABLES = "sounds", "events", "clips", "listening"


def test_version_1_is_read_unchanged_and_migrates_whole(tmp_path):
    content = gzip.decompress((ROOT / "tests/stored/history-1.sqlite.gz").read_bytes())
    (path := tmp_path / "h.db").write_bytes(content)
    before = {table: rows(path, f"SELECT * FROM {table}") for table in TABLES}
    old_lines = (ROOT / "tests/stored/history-1.csv").read_text().splitlines()

    def check():
        flags = "--timezone", "UTC", "--format", "csv", "--save-clips", tmp_path / "clips"
        lines = run("report", "--history", path, *flags).stdout.splitlines()
        assert lines == [f"{old_lines[0]},level", *(f"{line}," for line in old_lines[1:])]
        assert [x.read_bytes() for x in tmp_path.glob("clips/*")] == [before["clips"][0][2]]
        with database.reading(path) as connection:
            assert [entry.level for entry, _ in records.latest(connection, 9)] == [None] * 4

    check()
    assert path.read_bytes() == content
    for _ in range(2):
        with closing(database.open_to_write(path)):
            pass
    check()
    before["events"] = [(*row, None, None) for row in before["events"]]
    assert {table: rows(path, f"SELECT * FROM {table}") for table in TABLES} == before
    assert rows(path, "PRAGMA user_version") == [(2,)]
