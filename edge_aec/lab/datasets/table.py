"""Reads tables as people and spreadsheets save them."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge_aec.errors import ConfigError

MAX_BYTES = 1 << 30
Row = tuple[int, dict[str, str]]  # the line number, and the cells by lower-case column name


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


class Table:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MAX_BYTES:
                raise ConfigError(f"{path}: larger than 1 GiB; split it")
            self.lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
            self.headers = [_header(*numbered) for numbered in enumerate(self.lines[:50], 1)]
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}; check the path") from error
        except (UnicodeError, csv.Error) as error:
            raise self._not_a_table() from error

    def header(self, required: Sequence[str]) -> Header | None:
        """Find the first line that has the required columns, which also tells the separator."""
        return next((x for x in self.headers if set(required) <= set(x.names)), None)

    def rows(self, required: Sequence[str], spill: bool = False) -> list[Row]:
        """Read each row that is not blank.

        With `spill`, the last column runs on over further cells.
        """
        if (header := self.header(required)) is None:
            columns = ", ".join(required)
            raise ConfigError(f"{self.path}: no header row names the columns {columns}; add one")
        names = header.names
        rows = []
        while spill and not names[-1]:
            names = names[:-1]
        spill = spill and names[-1] == required[-1]
        lines = self.lines[header.line :]
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        try:
            for cells in reader:
                number = header.line + reader.line_num
                values = [cell.strip() for cell in cells]
                if spill:
                    values[len(names) - 1 :] = [",".join(filter(None, values[len(names) - 1 :]))]
                if any(values[len(names) :]):
                    raise ConfigError(
                        f"{self.path}:{number}: more cells than columns; quote the cell"
                    )
                if any(values):
                    padded = values + [""] * len(names)
                    rows.append((number, dict(zip(names, padded, strict=False))))
        except csv.Error as error:
            raise self._not_a_table() from error
        return rows

    def _not_a_table(self) -> ConfigError:
        return ConfigError(f"{self.path}: not a UTF-8 table; save it as TSV or CSV in UTF-8")


def read_table(path: Path, required: Sequence[str]) -> list[Row]:
    return Table(path).rows(required)


def read_times(place: str, first: str, last: str) -> tuple[float, float]:
    """Parse two cells of seconds, with a decimal point or comma. `place` is the file and line."""
    try:
        start = float(first.replace(",", "."))
        end = float(last.replace(",", "."))
    except ValueError:
        start = math.nan
        end = math.nan
    if not 0 <= start <= end < math.inf:
        raise ConfigError(f"{place}: {first!r} to {last!r} is no span; give seconds, as 1.5 and 4")
    return start, end


def _header(number: int, line: str) -> Header:
    splits = {mark: _names(line, mark) for mark in "\t,;"}
    mark = max(splits, key=lambda mark: len(splits[mark]))
    return Header(number, mark, splits[mark])


def _names(line: str, mark: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
    return ["_".join(cell.strip().lstrip("#").lower().split()) for cell in cells]
