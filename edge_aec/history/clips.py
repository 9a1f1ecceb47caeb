"""Saves the history's clips as WAV files."""

import sqlite3
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path

from edge_aec.errors import ConfigError
from edge_aec.history import mistakes
from edge_aec.history.clock import local_time
from edge_aec.history.records import Key
from edge_aec.history.report import Report
from edge_aec.ontology import digest, slug


def save_clips(
    connection: sqlite3.Connection,
    report: Report,
    labels: Sequence[str] | None,
    zone: tzinfo | None,
    folder: Path,
) -> int:
    """Write the clips of a report's period, sources and sounds, and return their number.

    A label includes its descendants. Events that are marked as wrong are left out.
    """
    sources = {section.source for section in report.sections}
    wrong = mistakes.read(connection) | {
        Key(section.source, section.label or "", onset)
        for section in report.sections
        for onset in section.wrong.start.tolist()
    }
    sounds = connection.execute("SELECT source, label, parent FROM sounds").fetchall()
    parents = {(source, label): parent for source, label, parent in sounds}
    has_namesakes = len(set(map(slug, sources))) < len(sources)

    def is_chosen(source: str, label: str | None) -> bool:
        if not labels or label in labels:
            return True
        return label is not None and is_chosen(source, parents.get((source, label)))

    count = 0
    for *parts, wav in connection.execute(
        "SELECT source, label, onset, wav FROM clips JOIN sounds ON id = sound "
        "WHERE onset >= ? AND onset < ?",
        (report.first, report.last),
    ):
        key = Key(*parts)
        if key.source in sources and key not in wrong and is_chosen(key.source, key.label):
            moment = local_time(key.onset, zone)
            when = f"{moment:%Y-%m-%d_%H-%M-%S}.{key.onset % 1000:03}{moment:%z}"
            place = slug(key.source) + (f"_{digest(key.source)}" if has_namesakes else "")
            _write(folder / f"{when}_{slug(key.label)}_{place}.wav", wav)
            count += 1
    return count


def _write(path: Path, wav: bytes) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)  # as private as the history
        path.write_bytes(wav)
    except OSError as error:
        fix = "give a folder that can be written, and check the disk"
        raise ConfigError(
            f"{path.parent}: no clip can be saved ({error.strerror}); {fix}"
        ) from error
