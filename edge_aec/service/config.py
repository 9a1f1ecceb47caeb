"""The configuration file, as records. docs/configuration.md lists every key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from edge_aec.settings import Settings, convert, load_toml


class Board(Settings, frozen=True):
    """What the profiles in firmware_configs/ set."""

    wake_seconds: Annotated[float, Meta(ge=0, le=1)] = 0.0
    buffer_seconds: Annotated[float, Meta(ge=2, le=600)] = 10.0
    jobs: Annotated[int, Meta(ge=1, le=256)] | None = None


class Config(Settings, frozen=True):
    format: int = 1
    board: Board = Board()


def read_config(paths: Sequence[Path]) -> Config:
    """A later file's keys win."""
    merged: dict[str, Any] = {}
    for path in paths:
        merged = _over(merged, load_toml(path))
        convert(merged, Config, path)  # so that a mistake names its file
    return convert(merged, Config, "the configuration")


def _over(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    tables = [k for k in new if isinstance(new[k], dict) and isinstance(old.get(k), dict)]
    return old | new | {key: _over(old[key], new[key]) for key in tables}
