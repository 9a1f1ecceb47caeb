"""Reads tables as people and spreadsheets save them."""

import csv
from collections.abc import Sequence
from pathlib import Path

from edge_aec.errors import ConfigError

MAX_BYTES = 1 << 30


def read_table(path: Path, required: Sequence[str]) -> list[tuple[int, dict[str, str]]]:
    """(line number, cells by lower-case column name) for each row that is not blank.

    The header is the first line that has the required columns, which also tells the separator.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path}: larger than 1 GiB; split it")
        lines = path.read_text(encoding="utf-8-sig").splitlines(keepends=True)
        return _rows(path, lines, required)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; check the path") from error
    except (UnicodeError, csv.Error) as error:
        raise ConfigError(f"{path}: not a UTF-8 table; save it as TSV or CSV in UTF-8") from error


def _rows(
    path: Path, lines: list[str], required: Sequence[str]
) -> list[tuple[int, dict[str, str]]]:
    for skipped, line in enumerate(lines[:50], 1):
        splits = {mark: _names(line, mark) for mark in "\t,;"}
        mark = max(splits, key=lambda mark: len(splits[mark]))
        if not set(required) <= set(names := splits[mark]):
            continue
        reader, rows = csv.reader(lines[skipped:], delimiter=mark, skipinitialspace=True), []
        for cells in reader:
            number, values = skipped + reader.line_num, [cell.strip() for cell in cells]
            if any(values[len(names) :]):
                raise ConfigError(f"{path}:{number}: more cells than columns; quote the cell")
            if any(values):
                rows.append((number, dict(zip(names, values + [""] * len(names), strict=False))))
        return rows
    raise ConfigError(f"{path}: no header row names the columns {', '.join(required)}; add one")


def _names(line: str, mark: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])
    return [cell.strip().lower().replace(" ", "_") for cell in cells]
