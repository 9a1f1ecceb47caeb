"""Reads data as people have it. docs/data.md describes each kind."""

from collections.abc import Callable
from pathlib import Path

from edge_aec.audio.files import SUFFIXES
from edge_aec.errors import ConfigError
from edge_aec.lab.datasets import manifest
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.readers import audacity, audioset, desed, esc50, folders
from edge_aec.lab.datasets.table import Table

_TABLES: dict[tuple[str, ...], Callable[[Table], list[Clip]]] = {
    manifest.COLUMNS: manifest.read,
    esc50.COLUMNS: esc50.read,
    desed.STRONG: desed.read_strong,
    desed.WEAK: desed.read_weak,
    audioset.COLUMNS: audioset.read,
}
_INDEXES = (manifest.FILE_NAME, "meta/esc50.csv")  # they speak for the folder that holds them


def read_data(path: Path, labelled: bool = True) -> list[Clip]:
    """Read clips from a folder, a recording or a table, whose content decides its kind.

    Unless `labelled`, folder names and labels are ignored, but held-out splits stay held out.
    """
    if path.is_dir():
        path = next((path / name for name in _INDEXES if (path / name).is_file()), path)
    if path.is_dir():
        clips = folders.read(path, labelled)
    elif path.suffix.lower() in SUFFIXES:
        clips = [audacity.with_labels(Clip(path, path.parent.absolute().name))]
    else:
        clips = _read_table(Table(path))
    if not clips:
        raise ConfigError(f"{path}: it holds no clips; check the path")
    return clips if labelled else [clip.unlabelled() for clip in clips]


def _read_table(table: Table) -> list[Clip]:
    for columns, read in _TABLES.items():
        if table.header(columns):
            return read(table)
    # With any other column, a misspelt name would pass labelled clips off as unlabelled.
    header = table.header(desed.UNLABELLED)
    if header and len([name for name in header.names if name]) == 1:
        return desed.read_unlabelled(table)
    if audacity.is_label_file(table.lines) and table.path.suffix.lower() == ".txt":
        return [audacity.read(table)]
    raise ConfigError(
        f"{table.path}: no header row names the columns path, labels, or those of DESED, "
        "AudioSet or ESC-50; add one"
    )
