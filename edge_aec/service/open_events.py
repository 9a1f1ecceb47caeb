"""Notes the open events, so that after a kill the next run can send their ends."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from edge_aec.events import Event
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.state_file import StateFile, Stored


class OpenEvents(Stored, frozen=True):
    events: list[Event] = []

    def __post_init__(self) -> None:
        ends_of(self.events)  # raises for a damaged time


class OpenEventStore(Sink):
    """Keeps all but the alarms, which the outbox keeps."""

    def __init__(
        self, path: Path, faults: Faults | None = None, former_names: Mapping[str, str] = {}
    ) -> None:
        super().__init__("open events")
        self._file = StateFile(self.name, path, OpenEvents, faults or Faults(), in_place=True)
        self._open = dict[tuple[str, int], Event]()
        self.orphans = [
            replace(end, source=former_names.get(end.source, end.source))
            for end in ends_of(self._file.load().events)
        ]

    def run(self) -> None:
        if self.orphans:
            self.deliver([])
        super().run()

    def accept(self, events: list[Event]) -> None:
        super().accept([event for event in events if not event.is_a(ALARM)])

    def deliver(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "start":
                self._open[event.source, event.id] = event
            else:
                self._open.pop((event.source, event.id), None)
        self._file.save(OpenEvents(events=[*self._open.values()]))


def ends_of(starts: list[Event]) -> list[Event]:
    """End events, children first, at the time when each was last known to go on."""
    return [_end(start) for start in reversed(starts)]


def _end(start: Event) -> Event:
    try:
        known = timedelta(seconds=start.emitted_at - start.onset)
        moment = datetime.fromisoformat(start.time) + known if start.time else None
    except OverflowError as error:
        raise ValueError("a time is out of range") from error
    time = moment.isoformat("T", "milliseconds") if moment else None
    return replace(start, kind="end", offset=start.emitted_at, time=time)
