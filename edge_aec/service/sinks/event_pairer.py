"""Joins an event's start and end into one entry, as the history and the timeline keep them."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from edge_aec.events import Event
from edge_aec.history.records import Entry, Key
from edge_aec.service.source_worker import SourceWorker


class PairedEvent(NamedTuple):
    entry: Entry
    onset: float  # on its source's clock
    ended: bool


class EventPairer:
    def __init__(self, ears: Sequence[SourceWorker]) -> None:
        self.ears, self._open = (
            {ear.name: ear for ear in ears},
            dict[tuple[str, int], PairedEvent](),
        )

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

    def still_heard(self) -> list[PairedEvent]:
        """With their lengths so far."""
        return [
            x._replace(
                entry=x.entry._replace(length=_ms(max(0, self.ears[source].seconds - x.onset)))
            )
            for (source, _), x in self._open.items()
        ]

    def _start(self, event: Event) -> PairedEvent:
        began = datetime.fromisoformat(event.time) if event.time else datetime.now()
        key = Key(event.source, event.label, _ms(began.timestamp()))
        name = self.ears[event.source].tuning.model.tree.describe(event.path)
        parent = event.path[-2] if len(event.path) > 1 else None
        entry = Entry(key, parent, name, _ms(event.emitted_at - event.onset), event.score)
        return PairedEvent(entry, event.onset, False)


def _ms(seconds: float) -> int:
    return round(1000 * seconds)
