"""AudioSet's segment tables."""

import re
from collections.abc import Iterator

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import split_labels
from edge_aec.lab.datasets.readers.locate import AudioIndex
from edge_aec.lab.datasets.table import Table, read_times

COLUMNS = ("ytid", "start_seconds", "end_seconds", "positive_labels")
_VIDEO = r"[\w-]{11}"


def read(table: Table) -> list[Clip]:
    index = AudioIndex(table.path, _keys)
    clips = []
    # A space comes before the quoted labels, so spreadsheets cut them at each comma.
    for number, row in table.rows(COLUMNS, spill=True):
        place = f"{table.path}:{number}"
        video = row["ytid"].lstrip("='")
        if not re.fullmatch(_VIDEO, video):
            raise ConfigError(
                f"{place}: {video!r} is no YouTube id; use the header's separator, and in a "
                "spreadsheet import that column as text, or it takes -ID for a formula"
            )
        start, end = read_times(place, row["start_seconds"], row["end_seconds"])
        named = (index.lookup(f"{video}_{time:.0f}") for time in (start, 1000 * start))
        path = next(filter(None, named), None) or index.lookup(video)
        clips.append(
            Clip(
                path or table.path.with_name(f"{video}.wav"),
                table.path.stem,
                labels=split_labels(row["positive_labels"].replace('"', "")),
                recording=f"youtube/{video}",
                segment=(start, end),
            )
        )
    return clips


def _keys(stem: str) -> Iterator[str]:
    """Yield the video id in a file's name, with its start time if it has one.

    Downloaders write ID, YID, ID_30.000_40.000, ID_30 or ID_30000_40000.
    """
    if named := re.fullmatch(rf"y?({_VIDEO})(?:_(\d+)(?:[._].*)?)?", stem):
        yield "_".join(filter(None, named.groups()))
