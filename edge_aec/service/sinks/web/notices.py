"""What the user must not miss: alarms, callers and outages, each kept until it is dismissed."""

import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from edge_aec.events import Event
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.source_status import SourceView
from edge_aec.service.state_file import StateFile, Stored
from edge_aec.service.wall_clock import WallClock, milliseconds

NAME = "notices.json"
OUTAGE_SECONDS = 2  # counted from when the problem is found, which takes a few more
_RESTART_SECONDS = 30  # a shorter break between two runs is no outage
_MOST = 200

Kind = Literal["alarm", "door", "outage", "stopped", "crashed"]


class Notice(msgspec.Struct, frozen=True):
    """One kind of news from one place. Times are milliseconds since 1970."""

    kind: Kind
    name: str  # of the sound, or the cause of the outage
    place: str
    time: int  # of the latest
    length: int = 0  # of an outage
    count: int = 1
    id: int = 0  # new at each repeat, so that dismissing one never hides the next


class NoticesFile(Stored, frozen=True):
    notices: list[Notice] = []
    running: bool = False
    saved: int | None = None


class Notices:
    """Any thread may read and dismiss them. Only the web sink's thread adds."""

    def __init__(
        self, path: Path, sources: Sequence[SourceView], faults: Faults, clock: WallClock
    ) -> None:
        self._file = StateFile("notices", path, NoticesFile, faults)
        self._sources = {source.name: source for source in sources}
        self._clock = clock
        self._lock = threading.RLock()
        self._correction = 0
        self._deaf: dict[str, tuple[float, str]] = {}  # since when, and why
        stored = self._file.load()
        self.current = stored.notices
        self._inherited = {notice.id for notice in stored.notices}
        self._last_id = max([clock.steady(), *self._inherited])
        self._stopped = stored.saved
        self._has_crashed = stored.running
        self._began = clock.steady()

    def start(self) -> None:
        """Record that this run has begun, and note a break before it."""
        with self._lock:
            if self._has_crashed:
                self._has_crashed = False
                self._stopped = None
                self._add(Notice("crashed", "", "", self._began))
            self._note_break()
            self._save()

    def update(self, events: list[Event]) -> None:
        """Take the latest events, and look at the sources and the clock."""
        with self._lock:
            before = self.current
            self._redate()
            starts = [event for event in events if event.kind == "start"]
            parents = {(x.source, parent) for x in starts for parent in x.path[:-1]}
            for event in starts:
                if (kind := _kind(event)) and (event.source, event.label) not in parents:
                    source = self._sources[event.source]
                    began = milliseconds(event.time) if event.time else self._clock.steady()
                    name = source.model.tree.name(event.label)
                    self._add(Notice(kind, name, source.title, began + self._correction))
            for source in self._sources.values():
                self._watch(source)
            if any(x.kind != "door" and x not in before for x in self.current):
                self._save()

    def stop(self) -> None:
        with self._lock:
            self._save(running=False)

    def dismiss(self, ids: Sequence[int]) -> None:
        with self._lock:
            self.current = [notice for notice in self.current if notice.id not in ids]
            self._save()

    def _watch(self, source: SourceView) -> None:
        status = source.status
        if status.problem:
            self._deaf.setdefault(source.name, (time.monotonic(), status.problem))
        elif status.receiving and source.name in self._deaf:
            since, cause = self._deaf.pop(source.name)
            if (length := round(1000 * (time.monotonic() - since))) >= 1000 * OUTAGE_SECONDS:
                began = self._clock.steady() + self._correction - length
                self._add(Notice("outage", cause.partition(";")[0], source.title, began, length))

    def _note_break(self) -> None:
        """Note the time between the last run and this one, once the clock shows that it is long."""
        if self._stopped is not None:
            length = self._began + self._correction - self._stopped
            if length >= 1000 * _RESTART_SECONDS:
                self._add(Notice("stopped", "", "", self._stopped, length))
                self._inherited.add(self._last_id)  # the last run dated it
                self._stopped = None

    def _redate(self) -> None:
        if shift := self._clock.correction - self._correction:
            self._correction += shift
            self.current = [
                x if x.id in self._inherited else replace(x, time=x.time + shift)
                for x in self.current
            ]
            self._note_break()

    def _add(self, new: Notice) -> None:
        """Add a notice, in place of an earlier one of the same news."""
        others = []
        for old in self.current:
            is_same_news = old.name == new.name or new.kind == "outage"
            if (old.kind, old.place) == (new.kind, new.place) and is_same_news:
                new = replace(new, count=old.count + 1)
            else:
                others.append(old)
        self._last_id += 1
        self.current = [replace(new, id=self._last_id), *others][:_MOST]

    def _save(self, running: bool = True) -> None:
        saved = self._clock.now()
        kept = [x for x in self.current if x.kind != "door"]  # only the history records callers
        self._file.save(NoticesFile(notices=kept, running=running, saved=saved))


def _kind(event: Event) -> Kind | None:
    if event.is_a(ALARM):
        return "alarm"
    return "door" if event.is_a("door") and not event.is_a("slam") else None
