"""One unbroken stretch of recorded audio, heard as a live source is, whatever files it lies in."""

import math
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace
from datetime import tzinfo

from edge_aec.audio import wav
from edge_aec.audio.source import Block
from edge_aec.events import Event
from edge_aec.history.clock import local_time, to_milliseconds
from edge_aec.history.records import Entry, Key, entry_of
from edge_aec.service.audio_history import LONGEST_CLIP, POST_ROLL, AudioHistory
from edge_aec.streaming.session import Session


class Stretch:
    """Dates events by counting samples from `began`, and gathers their rows for the history."""

    def __init__(
        self, session: Session, source: str, began: int, zone: tzinfo | None, clips: Collection[str]
    ) -> None:
        self.clips: list[tuple[Key, bytes]] = []
        self._session = session
        self._source = source
        self._began = began
        self._zone = zone
        self._clip_labels = clips
        self._files: list[tuple[float, str]] = []  # where each begins, on the session's clock
        self._ended: list[Entry] = []
        self._open: dict[int, Entry] = {}
        self._uncut: dict[Key, tuple[float, float]] = {}  # the onset and offset of each clip
        self._audio = AudioHistory(session.detector.model.spec.geometry.step)
        if clips:
            record = self._audio.record
            session.detector.score_callbacks.append(lambda scores, end: record(scores.samples, end))

    @property
    def now(self) -> int:
        return self._time(self._session.detector.seconds)

    def begin_file(self, path: str, skipped_seconds: float) -> None:
        self._session.name = path
        self._files.append((self._session.detector.seconds - skipped_seconds, path))

    def feed(self, block: Block) -> list[Event]:
        events = self._note(self._session.feed(block))
        self._cut_clips(self._audio.end)
        return events

    def close(self) -> list[Event]:
        events = self._note(self._session.close())
        self._cut_clips(math.inf)
        return events

    def take_entries(self) -> list[Entry]:
        """Return the events that have ended since the last call, and the open ones so far."""
        ended, self._ended = self._ended, []
        return ended + [x._replace(length=self.now - x.key.onset) for x in self._open.values()]

    def _time(self, seconds: float) -> int:
        return self._began + to_milliseconds(seconds)

    def _note(self, events: list[Event]) -> list[Event]:
        for event in events:
            key = Key(self._source, event.label, self._time(event.onset))
            entry = entry_of(event, key, self._session.detector.model.tree)
            if event.offset is None:
                self._open[event.id] = entry
            else:
                del self._open[event.id]
                self._ended.append(entry)
            if event.label in self._clip_labels and (event.offset is None or key in self._uncut):
                self._uncut[key] = event.onset, math.inf if event.offset is None else event.offset
        return list(map(self._placed, events))

    def _placed(self, event: Event) -> Event:
        """Give an event its time of day, and count its seconds within the file of its onset."""
        at = bisect_right(self._files, event.onset, key=lambda file: file[0])
        position, path = self._files[max(0, at - 1)]
        moment = local_time(self._time(event.offset or event.onset), self._zone)
        return replace(
            event,
            source=path,
            onset=round(event.onset - position, 6),
            offset=None if event.offset is None else round(event.offset - position, 6),
            emitted_at=round(event.emitted_at - position, 6),
            time=moment.isoformat("T", "milliseconds"),
        )

    def _cut_clips(self, heard_until: float) -> None:
        for key, (onset, offset) in list(self._uncut.items()):
            if heard_until >= min(offset + POST_ROLL, onset + LONGEST_CLIP):
                del self._uncut[key]
                if len(samples := self._audio.clip(onset, offset)):
                    self.clips.append((key, wav.encode(samples)))
