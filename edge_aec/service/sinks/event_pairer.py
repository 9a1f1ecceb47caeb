"""Joins an event's start and end into one entry, as the history and the timeline keep them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from edge_aec.events import Event
from edge_aec.history.clock import to_milliseconds
from edge_aec.history.records import Entry, Key, entry_of
from edge_aec.service.source_status import SourceView


class PairedEvent(NamedTuple):
    entry: Entry
    onset: float  # on its source's clock
    ended: bool


class EventPairer:
    def __init__(self, sources: Sequence[SourceView]) -> None:
        self.sources = {source.name: source for source in sources}
        self._open = dict[tuple[str, int], PairedEvent]()

    def take(self, events: Iterable[Event]) -> list[PairedEvent]:
        found = []
        for event in events:
            if event.offset is None:
                found.append(self._start(event))
                self._open[event.source, event.id] = found[-1]
            elif start := self._open.pop((event.source, event.id), None):
                tree = self.sources[event.source].model.tree
                entry = entry_of(event, start.entry.key, tree)._replace(name=start.entry.name)
                found.append(PairedEvent(entry, event.onset, True))
        return found

    def open_events(self) -> list[PairedEvent]:
        """Return the events that have not ended, with their lengths so far."""
        found = []
        for (name, _), paired in self._open.items():
            length = to_milliseconds(max(0, self.sources[name].seconds - paired.onset))
            found.append(paired._replace(entry=paired.entry._replace(length=length)))
        return found

    def _start(self, event: Event) -> PairedEvent:
        began = datetime.fromisoformat(event.time) if event.time else datetime.now()
        key = Key(event.source, event.label, to_milliseconds(began.timestamp()))
        entry = entry_of(event, key, self.sources[event.source].model.tree)
        return PairedEvent(entry, event.onset, False)
