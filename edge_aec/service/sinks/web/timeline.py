"""The latest events, with their audio where there is any."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_aec.audio import wav
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.features import Floats
from edge_aec.history import database, records
from edge_aec.service.sinks.event_pairer import EventPairer, PairedEvent
from edge_aec.service.source_worker import SourceWorker

KEPT = 300


class Timeline:
    """`clips` are the sounds whose audio may be played."""

    def __init__(
        self, ears: Sequence[SourceWorker], history: Path | None, clips: Collection[str]
    ) -> None:
        self._entries, self._history, self._clips = EventPairer(ears), history, clips
        self._rows, self._lock = OrderedDict[records.Key, PairedEvent](), threading.Lock()
        self._stored: set[records.Key] = set()
        self.counts = Counter[tuple[str, str]]()
        if history:
            with suppress(ConfigError), database.reading(history) as connection:
                for entry, has_clip in records.latest(connection, KEPT):
                    self._rows[entry.key] = PairedEvent(entry, -1, True)  # before this run's clock
                    self._stored |= {entry.key} if has_clip else set()

    def add(self, events: list[Event]) -> None:
        with self._lock:
            for heard in self._entries.take(events):
                self._rows[heard.entry.key] = heard
                self.counts[heard.entry.key[:2]] += not heard.ended
            while len(self._rows) > KEPT:
                self._rows.popitem(last=False)

    def sounding(self, source: str) -> set[str]:
        with self._lock:
            return {
                x.entry.key.label
                for x in self._entries.still_heard()
                if x.entry.key.source == source
            }

    def view(self, source: str) -> list[dict[str, Any]]:
        """Newest first. A parent is left out if a child of it began while it lasted."""
        with self._lock:
            rows = [heard for key, heard in self._rows.items() if key.source == source]
        shown, explained = [], set[str | None]()
        for heard in reversed(rows):
            entry, key = heard.entry, heard.entry.key
            playable = key in self._stored or (heard.onset >= 0 and key.label in self._clips)
            if key.label not in explained or playable:
                audio = {
                    "playable": playable and heard.ended,
                    "kept": playable or self._on_tape(heard),
                }
                length = entry.length if heard.ended else None
                shown.append(
                    key._asdict()
                    | audio
                    | {"name": entry.name, "length": length, "score": entry.score}
                )
            explained = explained - {key.label} | {entry.parent}
        return shown

    def clip(self, key: records.Key) -> bytes:
        if key.label in self._clips and (samples := self._from_tape(key)) is not None:
            return wav.encode(samples)
        if self._history:
            with database.reading(self._history) as connection:
                if stored := records.clip(connection, key):
                    return stored
        raise ConfigError("its audio is no longer kept; use a later event")

    def audio(self, key: records.Key) -> Floats:
        """For teaching, which may use the tape for any sound."""
        samples = self._from_tape(key)
        if samples is None:
            samples = next(wav.decode(iter([self.clip(key)]))).samples[:, 0]
        return samples

    def _on_tape(self, heard: PairedEvent) -> bool:
        ear = self._entries.ears.get(heard.entry.key.source)
        return bool(ear and ear.tape and ear.tape.holds(heard.onset))

    def _from_tape(self, key: records.Key) -> Floats | None:
        heard = self._rows.get(key)
        if not (heard and self._on_tape(heard) and (tape := self._entries.ears[key.source].tape)):
            return None
        return tape.clip(
            heard.onset, heard.onset + heard.entry.length / 1000 if heard.ended else tape.end
        )
