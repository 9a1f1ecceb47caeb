"""Hears dated files, and writes their events, clips and periods to the history."""

import hashlib
import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from edge_aec.audio.source import POLL_SECONDS, Block, Source, naming_errors
from edge_aec.decoding.rules import RuleSet
from edge_aec.errors import AudioError, ConfigError, printable
from edge_aec.events import Event
from edge_aec.history import database, recordings, records, retention
from edge_aec.history.clock import HOUR, to_milliseconds
from edge_aec.history.recordings import StoredRecording
from edge_aec.history.records import CoverageSpan
from edge_aec.model.model import Model
from edge_aec.recordings.dating import SLACK, DatedFile
from edge_aec.recordings.planning import ImportPlan, plan_import, stored_path
from edge_aec.recordings.stretch import Stretch
from edge_aec.streaming.session import Session

_COMMIT_EVERY = HOUR  # of audio
_MOST_CLIPS = 8  # that wait in memory
# A daemon that shares the history must not delete recordings for their age.
_LIMITS = retention.Limits("detect", days=36_500, megabytes=0)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Diary:
    """One source of a history, and how its recordings are heard."""

    path: Path
    source: str
    zone: tzinfo | None
    model: Model
    rules: RuleSet
    clips: Sequence[str]
    choices: str  # all else that decides the events, in any words

    def settings(self) -> str:
        described = repr((sorted(self.clips), self.choices)).encode()
        return hashlib.sha256(self.model.content + described).hexdigest()[:16]

    @contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(database.open_to_write(self.path)) as connection:
                connection.execute(
                    "PRAGMA busy_timeout = 60000"
                )  # other files' processes write too
                yield connection
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(database.unwritable(self.path, error)) from error

    def prepare(self, files: Sequence[DatedFile]) -> ImportPlan:
        """Plan the reading of these files, and take out what earlier readings of them gave."""
        with self.opened() as connection:
            if recordings.was_live(connection, self.source):
                raise ConfigError(f"{self.source!r} is a live source there; give another --source")
            stored = recordings.of_source(connection, self.source)
            plan = plan_import(files, stored, self.settings())
            recordings.remove(connection, plan.replaced)
            retention.declare(connection, [self.source], _LIMITS)
        return plan


class SeriesReader:
    """Reads files that follow one another as one stream, so an event can span two of them."""

    def __init__(self, diary: Diary, stop: threading.Event) -> None:
        self._diary = diary
        self._stop = stop
        self._settings = diary.settings()
        self._labels = diary.rules.reporting_labels()

    def read(
        self, series: Sequence[DatedFile], open_input: Callable[[str], Source]
    ) -> Iterator[list[Event] | AudioError]:
        """Yield the events, and the error of each file that fails."""
        with self._diary.opened() as connection:
            stretch = None
            for file in series:
                if stretch and not -SLACK <= stretch.now - file.start <= file.resolution + SLACK:
                    yield self._close(connection, stretch)
                    stretch = None
                source = open_input(file.path)
                skipped = 0 if stretch else self._repeated(connection, file)
                stretch = stretch or self._new_stretch(source, file.start + skipped)
                try:
                    yield from self._read_file(connection, stretch, file, source, skipped)
                except AudioError as error:
                    yield self._close(connection, stretch)
                    yield error
                    stretch = None
                if self._stop.is_set():
                    break
            if stretch:
                yield self._close(connection, stretch)

    def _new_stretch(self, source: Source, began: int) -> Stretch:
        diary = self._diary
        session = Session(source, diary.model, diary.rules)
        return Stretch(session, diary.source, began, diary.zone, diary.clips)

    def _repeated(self, connection: sqlite3.Connection, file: DatedFile) -> int:
        """Return how much of a file's start the recording before it holds too."""
        end = recordings.end_of_last_before(connection, self._diary.source, file.start)
        if (overlap := end - file.start) <= file.resolution + SLACK:
            return 0
        name = printable(file.path)
        log.info("%s: its first %.0f s are in the last file, and left out", name, overlap / 1000)
        return overlap

    def _read_file(
        self,
        connection: sqlite3.Connection,
        stretch: Stretch,
        file: DatedFile,
        source: Source,
        skipped: int,
    ) -> Iterator[list[Event]]:
        stretch.begin_file(file.path, skipped / 1000)
        began = committed = stretch.now
        spans: list[CoverageSpan] = []

        def commit(settings: str = "") -> None:
            length = skipped + stretch.now - began
            names = stored_path(file.path), file.digest, settings
            row = StoredRecording(
                self._diary.source, file.start, length, began, stretch.now, *names
            )
            self._write(connection, stretch, spans, [row] if spans else [])
            del spans[:-1]

        try:
            with naming_errors(file.path), closing(source.blocks(POLL_SECONDS)) as blocks:
                for block in _after(blocks, skipped / 1000):
                    if self._stop.is_set():
                        commit()
                        return
                    if not len(block.samples):
                        continue
                    if block.dropped or not spans:
                        at = stretch.now + to_milliseconds(block.dropped / block.rate)
                        spans.append(CoverageSpan(self._diary.source, at, at, self._labels))
                    events = stretch.feed(block)
                    spans[-1].ended = stretch.now
                    if (
                        stretch.now >= committed + _COMMIT_EVERY
                        or len(stretch.clips) >= _MOST_CLIPS
                    ):
                        commit()
                        committed = stretch.now
                    if events:
                        yield events
        except AudioError:
            commit()
            raise
        commit(self._settings)

    def _close(self, connection: sqlite3.Connection, stretch: Stretch) -> list[Event]:
        events = stretch.close()
        self._write(connection, stretch, [], [])
        return events

    def _write(
        self,
        connection: sqlite3.Connection,
        stretch: Stretch,
        spans: list[CoverageSpan],
        rows: list[StoredRecording],
    ) -> None:
        with connection:
            recordings.write(connection, rows)
            records.write(connection, stretch.take_entries(), spans, stretch.clips)
        stretch.clips.clear()


def _after(blocks: Iterator[Block], seconds: float) -> Iterator[Block]:
    """Leave out the first seconds."""
    for block in blocks:
        if seconds > 0:
            seconds -= block.dropped / block.rate
            kept = block.samples[max(0, round(seconds * block.rate)) :]
            seconds -= len(block.samples) / block.rate
            block = Block(kept, block.rate)
        yield block
