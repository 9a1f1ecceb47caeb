"""The sink that writes the history, seldom and in batches, to spare an SD card."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from edge_aec.audio import wav
from edge_aec.config import HistoryConfig
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.history import database, mistakes, records, retention, sharing
from edge_aec.history.redating import RunWriter
from edge_aec.history.renaming import rename_source
from edge_aec.service import audio_history
from edge_aec.service.coverage import CoverageTracker
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_pairer import EventPairer, PairedEvent
from edge_aec.service.sinks.event_queue import ALARM, LIMIT
from edge_aec.service.sinks.history_file import HistoryFile
from edge_aec.service.source_status import SourceView

# The least time between commits, which an alarm does not wait for, and the most.
BUSY_SECONDS = 10.0
IDLE_SECONDS = 60.0
_PRUNE_SECONDS = 600
_MARK_SECONDS = 5  # how long the page waits for a mark to be written
_MOST_CLIPS = 20  # that wait in memory while the disk is full


class HistorySink(Sink):
    """Writes events, clips and coverage to the history.

    What cannot be written waits in memory, up to a limit, and is tried again.
    """

    def __init__(
        self,
        path: Path,
        config: HistoryConfig,
        daemon: str,
        sources: Sequence[SourceView],
        coverage: Sequence[CoverageTracker],
        faults: Faults,
    ) -> None:
        super().__init__("history")
        self.path = path
        self.clips = config.clips
        self.names = {source.name: source.name for source in sources}  # as they are stored
        self.former_names: dict[str, str] = {}  # to carry over, each to the name it has now
        self._daemon = daemon
        self._limits = retention.Limits(daemon, config.days, config.megabytes)
        self._file = HistoryFile(path, faults)
        self._writer = RunWriter(self.names)
        self._pairer = EventPairer(sources)
        self._coverage = coverage
        self._undated = 0
        self._lost_since: int | None = None
        self._waiting: dict[records.Key, records.Entry] = {}
        self._clips: dict[records.Key, bytes] = {}
        self._uncut: dict[records.Key, PairedEvent] = {}
        self._marks: dict[records.Key, bool] = {}
        self._marks_changed = threading.Condition()
        self._committed = -math.inf
        self._pruned = -math.inf

    @property
    def undelivered(self) -> int:
        return super().undelivered + self._undated

    def accept(self, events: list[Event]) -> None:
        """Take events, other than those that start without a time of day."""
        dated = [event for event in events if event.time or event.kind == "end"]
        self._undated += 2 * (len(events) - len(dated))  # a start and its end
        super().accept(dated)

    @contextmanager
    def claim_sources(self) -> Iterator[Self]:
        """Keep other daemons from storing events under this one's names for its sources."""
        with sharing.claim(self.path, self._daemon, [*self.names]) as names:
            self.names.update(names)
            yield self

    def mark(self, key: records.Key, is_wrong: bool) -> bool:
        """Mark an event as wrong, or take that back. Tell whether it is written yet."""
        key = key._replace(source=self.names[key.source])
        with self._marks_changed:
            self._marks[key] = is_wrong
            self.queue.wake()
            return self._marks_changed.wait_for(lambda: key not in self._marks, _MARK_SECONDS)

    def run(self) -> None:
        self._commit()  # so that a fault of the file shows at once
        closing = False
        while not closing:
            self.queue.wait(BUSY_SECONDS / 2)
            closing = self.closing.is_set()
            events = self.queue.take_all()
            self._note(self._pairer.take(events))
            since = time.monotonic() - self._committed
            urgent = closing or any(event.is_a(ALARM) for event in events)
            is_misdated = self._writer.correction != self.clock.correction
            is_busy = self._waiting or self._clips or is_misdated or self.fault_log.fault
            urgent = urgent or ((is_misdated or bool(self._marks)) and not self.fault_log.fault)
            if urgent or since >= (BUSY_SECONDS if is_busy else IDLE_SECONDS):
                self._commit()
        self._file.close()

    def _note(self, found: list[PairedEvent]) -> None:
        for paired in found:
            key = paired.entry.key
            if len(self._waiting) < LIMIT or key in self._waiting or paired.entry.parent == ALARM:
                self._waiting[key] = paired.entry
            else:
                self._lost_since = self._lost_since or self.clock.steady()
                if paired.ended:
                    self.queue.dropped += 1
            if key.label in self.clips and (key in self._uncut or not paired.ended):
                self._uncut[key] = paired
        for key, paired in list(self._uncut.items()):
            audio = self._pairer.sources[key.source].audio_history
            if audio and (paired.ended or audio.end >= paired.onset + audio_history.LONGEST_CLIP):
                del self._uncut[key]
                offset = paired.onset + paired.entry.length / 1000 if paired.ended else math.inf
                samples = audio.clip(paired.onset, offset)
                if len(samples) and len(self._clips) < _MOST_CLIPS:
                    self._clips[key] = wav.encode(samples)

    def _commit(self) -> None:
        self._committed = time.monotonic()
        try:
            self._file.use(self._write)
        except ConfigError as error:
            self.fault_log.fail(str(error))
        except (OSError, sqlite3.Error) as error:
            self.fault_log.fail(database.unwritable(self.path, error))
        else:
            self.fault_log.recover(f"{self.path}: the history is written again")

    def _write(self, connection: sqlite3.Connection) -> None:
        for old, new in self.former_names.items():
            rename_source(connection, old, self.names[new])
        self.former_names = {}
        self._writer.redate(connection, self.clock.correction, self.clock.may_correct)
        entries = [*self._waiting.values(), *(x.entry for x in self._pairer.open_events())]
        taken = [tracker.spans.copy() for tracker in self._coverage]
        spans = [span for own in taken for span in own]
        if lost := self._lost_since:  # a report must not call that time quiet
            spans = [replace(x, ended=min(x.ended, lost)) for x in spans if x.began < lost]
        self._writer.write(connection, entries, spans)
        for tracker, own in zip(self._coverage, taken, strict=True):
            tracker.forget(len(own), bool(lost))
        self._waiting = {}
        self._lost_since = None
        with self._marks_changed:
            mistakes.write(connection, self._marks)
            self._marks.clear()
            self._marks_changed.notify_all()
        # Apart, so that clips which no longer fit on the disk do not take the events with them.
        self._writer.write(connection, (), (), self._clips.items())
        if self._clips or self._committed >= self._pruned + _PRUNE_SECONDS:
            self._clips.clear()
            self._pruned = self._committed
            retention.declare(connection, self.names.values(), self._limits)
            retention.prune(connection, self.clock.now(), self._limits)
