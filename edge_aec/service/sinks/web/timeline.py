"""The latest events, with their audio where there is any."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from edge_aec.audio import wav
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.features import Floats
from edge_aec.history import database, mistakes, records
from edge_aec.service.sinks.event_pairer import EventPairer, PairedEvent
from edge_aec.service.sinks.history import HistorySink
from edge_aec.service.source_status import SourceView
from edge_aec.service.wall_clock import WallClock

KEPT = 300


class Timeline:
    """The latest events. Those of this run are held in steady time, and dated when shown."""

    def __init__(
        self, sources: Sequence[SourceView], history: HistorySink | None, clock: WallClock
    ) -> None:
        self._pairer = EventPairer(sources)
        self._history = history
        self._clips = history.clips if history else []  # the sounds that may be played
        self.clock = clock
        self._rows = OrderedDict[records.Key, PairedEvent]()
        self._lock = threading.Lock()
        self._stored: set[records.Key] = set()
        self._wrong: set[records.Key] = set()
        self.counts = Counter[tuple[str, str]]()

    def load(self) -> None:
        """Read the events of earlier runs. A history that cannot be read reports that itself."""
        if not self._history:
            return
        own = {stored: name for name, stored in self._history.names.items()}
        with suppress(ConfigError), database.reading(self._history.path) as connection, self._lock:
            marked = mistakes.read(connection)
            for entry, has_clip in records.latest(connection, KEPT):
                if entry.key.source in own:
                    key = entry.key._replace(source=own[entry.key.source])
                    # Its onset lies before this run's clock.
                    self._rows[key] = PairedEvent(entry._replace(key=key), -1, True)
                    if has_clip:
                        self._stored.add(key)
                    if entry.key in marked:
                        self._wrong.add(key)

    def add(self, events: list[Event]) -> None:
        with self._lock:
            for paired in self._pairer.take(events):
                self._rows[paired.entry.key] = paired
                if not paired.ended:
                    self.counts[paired.entry.key[:2]] += 1
            while len(self._rows) > KEPT:
                self._wrong.discard(self._rows.popitem(last=False)[0])

    def mark(self, key: records.Key, is_wrong: bool) -> str:
        """Mark an event as wrong, or take that back, and say what that does to the history."""
        with self._lock:
            steady = key._replace(onset=key.onset - self.clock.correction)
            if not (own := next((x for x in (steady, key) if x in self._rows), None)):
                raise ConfigError("that event is no longer listed; reload the page")
            self._wrong = self._wrong | {own} if is_wrong else self._wrong - {own}
        if not self._history:
            return ""
        outcome = "leave it out" if is_wrong else "count it again"
        if self._history.mark(key, is_wrong):
            return f"Reports {outcome}."
        return f"Reports will {outcome} once the history can be written."

    def sounding(self, source: str) -> set[str]:
        with self._lock:
            return {
                x.entry.key.label
                for x in self._pairer.open_events()
                if x.entry.key.source == source
            }

    def view(self, source: str) -> list[dict[str, Any]]:
        """List a source's events for the page.

        Newest first. A parent is left out if a child of it began while it lasted.
        """
        with self._lock:
            rows = [paired for key, paired in self._rows.items() if key.source == source]
        shown = []
        explained = set[str | None]()
        for paired in reversed(rows):
            entry = paired.entry
            key = paired.entry.key
            playable = key in self._stored or (paired.onset >= 0 and key.label in self._clips)
            if key.label not in explained or playable:
                audio = {
                    "playable": playable and paired.ended,
                    "kept": playable or self._is_in_memory(paired),
                }
                length = entry.length if paired.ended else None
                correction = self.clock.correction if paired.onset >= 0 else 0
                shown.append(
                    key._replace(onset=key.onset + correction)._asdict()
                    | audio
                    | {"name": entry.name, "length": length, "score": entry.score}
                    | {"wrong": key in self._wrong}
                )
            explained = explained - {key.label} | {entry.parent}
        return shown

    def clip(self, key: records.Key) -> bytes:
        if key.label in self._clips and (samples := self._from_memory(key)) is not None:
            return wav.encode(samples)
        if self._history:
            key = key._replace(source=self._history.names[key.source])
            with database.reading(self._history.path) as connection:
                if stored := records.clip(connection, key):
                    return stored
        raise ConfigError("its audio is no longer kept; use a later event")

    def audio(self, key: records.Key) -> Floats:
        """Return an event's audio for teaching, which may use the pre-roll of any sound."""
        samples = self._from_memory(key)
        if samples is None:
            samples = next(wav.decode(iter([self.clip(key)]))).samples[:, 0]
        return samples

    def _is_in_memory(self, paired: PairedEvent) -> bool:
        source = self._pairer.sources.get(paired.entry.key.source)
        return bool(source and source.audio_history and source.audio_history.holds(paired.onset))

    def _from_memory(self, key: records.Key) -> Floats | None:
        paired = self._rows.get(key._replace(onset=key.onset - self.clock.correction))
        if paired is None or not self._is_in_memory(paired):
            return None
        audio = self._pairer.sources[key.source].audio_history
        if audio is None:
            return None
        offset = paired.onset + paired.entry.length / 1000 if paired.ended else audio.end
        return audio.clip(paired.onset, offset)
