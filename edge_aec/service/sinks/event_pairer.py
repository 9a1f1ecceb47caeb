"""Joins an event's start and end into one entry, as the history and the timeline keep them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from edge_aec.events import Event
from edge_aec.history.records import Entry, Key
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
                entry = start.entry._replace(
                    length=_ms(event.offset - event.onset), score=event.score
                )
                found.append(PairedEvent(entry, event.onset, True))
        return found

    def open_events(self) -> list[PairedEvent]:
        """Return the events that have not ended, with their lengths so far."""
        found = []
        for (name, _), paired in self._open.items():
            length = _ms(max(0, self.sources[name].seconds - paired.onset))
            found.append(paired._replace(entry=paired.entry._replace(length=length)))
        return found

    def _start(self, event: Event) -> PairedEvent:
        began = datetime.fromisoformat(event.time) if event.time else datetime.now()
        key = Key(event.source, event.label, _ms(began.timestamp()))
        name = self.sources[event.source].model.tree.describe(event.path)
        parent = event.path[-2] if len(event.path) > 1 else None
        entry = Entry(key, parent, name, _ms(event.emitted_at - event.onset), event.score)
        return PairedEvent(entry, event.onset, False)


def _ms(seconds: float) -> int:
    return round(1000 * seconds)
