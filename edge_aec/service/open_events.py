"""Notes the open events, so that after a kill the next run can send their ends."""

import os
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import msgspec

from edge_aec.events import Event
from edge_aec.service import state
from edge_aec.service.sinks.base import Sink


class _OpenEvents(state.Stored, frozen=True):
    events: list[Event] = []


class OpenEventStore(Sink):
    def __init__(self, path: Path) -> None:
        super().__init__("journal")
        self._path = path
        self._open = dict[tuple[str, int], Event]()
        self.orphans = [_end(start) for start in reversed(state.load(path, _OpenEvents).events)]

    def run(self) -> None:
        if self.orphans:
            self.deliver([])
        super().run()

    def deliver(self, events: list[Event]) -> None:
        for event in events:
            if event.kind == "start":
                self._open[event.source, event.id] = event
            else:
                self._open.pop((event.source, event.id), None)
        content = msgspec.json.encode(_OpenEvents(events=[*self._open.values()]))
        try:
            # One write in place outlasts a kill, and reaches the card only every half minute.
            with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(content.ljust(os.fstat(file.fileno()).st_size))
        except OSError as error:
            self.fault_log.fail(f"{self._path}: {error.strerror}; check the disk")


def _end(start: Event) -> Event:
    """Make the end of an event, at the time when it was last known to go on."""
    known = timedelta(seconds=start.emitted_at - start.onset)
    time = start.time and (datetime.fromisoformat(start.time) + known).isoformat(
        "T", "milliseconds"
    )
    return replace(start, kind="end", offset=start.emitted_at, time=time)
