"""The sink that writes the history, seldom and in batches, to spare an SD card."""

import math
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge_aec.audio import wav
from edge_aec.config import HistoryConfig
from edge_aec.errors import ConfigError
from edge_aec.history import database, records
from edge_aec.history.retention import prune
from edge_aec.service import audio_history
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_pairer import EventPairer, PairedEvent
from edge_aec.service.sinks.event_queue import ALARM, LIMIT
from edge_aec.service.source_worker import SourceWorker

# The least time between commits, which an alarm does not wait for, and the most.
BUSY_SECONDS, IDLE_SECONDS = 10.0, 60.0
_PRUNE_SECONDS = 600
_MOST_CLIPS = 20  # that wait in memory while the disk is full


class HistorySink(Sink):
    """What cannot be written waits in memory, up to a limit, and is tried again."""

    def __init__(self, path: Path, config: HistoryConfig, ears: Sequence[SourceWorker]) -> None:
        super().__init__("history")
        self.path, self._config = path, config
        self._entries, self._attendances = EventPairer(ears), [ear.attendance for ear in ears]
        self._lost_since: int | None = None
        self._waiting: dict[records.Key, records.Entry] = {}
        self._clips: dict[records.Key, bytes] = {}
        self._uncut: dict[records.Key, PairedEvent] = {}
        self._connection: sqlite3.Connection | None = None
        self._committed = self._pruned = -math.inf
        try:
            database.open_to_write(path).close()  # someone else's file is refused before listening
        except (OSError, sqlite3.Error) as error:
            self._complain(error)

    def run(self) -> None:
        closing = False
        while not closing:
            self.backlog.wait(BUSY_SECONDS / 2)
            closing, events = self.closing.is_set(), self.backlog.take_all()
            self._note(self._entries.take(events))
            since = time.monotonic() - self._committed
            urgent = closing or any(event.is_a(ALARM) for event in events)
            if urgent or since >= (BUSY_SECONDS if self._waiting or self._clips else IDLE_SECONDS):
                self._commit()
        if self._connection:
            self._connection.close()

    def _note(self, found: list[PairedEvent]) -> None:
        for heard in found:
            key = heard.entry.key
            if len(self._waiting) < LIMIT or key in self._waiting or heard.entry.parent == ALARM:
                self._waiting[key] = heard.entry
            else:
                self._lost_since = self._lost_since or round(1000 * time.time())
                self.backlog.dropped += heard.ended
            if key.label in self._config.clips and (key in self._uncut or not heard.ended):
                self._uncut[key] = heard
        for key, heard in list(self._uncut.items()):
            reel = self._entries.ears[key.source].tape
            if reel and (heard.ended or reel.end >= heard.onset + audio_history.LONGEST_CLIP):
                del self._uncut[key]
                offset = heard.onset + heard.entry.length / 1000 if heard.ended else math.inf
                if len(self._clips) < _MOST_CLIPS and len(
                    samples := reel.clip(heard.onset, offset)
                ):
                    self._clips[key] = wav.encode(samples)

    def _commit(self) -> None:
        self._committed = time.monotonic()
        entries = [*self._waiting.values(), *(x.entry for x in self._entries.still_heard())]
        try:
            connection = self._connection = self._connection or database.open_to_write(self.path)
            taken = [attendance.spans.copy() for attendance in self._attendances]
            spans = [span for own in taken for span in own]
            if lost := self._lost_since:  # the diary must not call that time quiet
                spans = [replace(x, ended=min(x.ended, lost)) for x in spans if x.began < lost]
            records.write(connection, entries, spans)
            for attendance, own in zip(self._attendances, taken, strict=True):
                attendance.forget(len(own), bool(lost))
            self._waiting, self._lost_since = {}, None
            # Apart, so that clips which no longer fit on the disk do not take the events with them.
            records.write(connection, (), (), self._clips.items())
            if self._clips or self._committed >= self._pruned + _PRUNE_SECONDS:
                self._clips.clear()
                self._pruned, oldest = self._committed, time.time() - 86_400 * self._config.days
                prune(connection, round(1000 * oldest), 1e6 * self._config.megabytes)
        except (OSError, sqlite3.Error, ConfigError) as error:
            self._complain(error)
        else:
            self.complaints.recover(f"{self.path}: the history is written again")

    def _complain(self, error: Exception) -> None:
        fix = "listening goes on; check the disk's free space and the path"
        self.complaints.fail(f"{self.path}: the history cannot be written ({error}); {fix}")
