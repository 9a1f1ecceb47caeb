"""The alarms that are not delivered yet, kept on disk until each recipient has them."""

import threading
from collections.abc import Collection
from pathlib import Path

import msgspec

from edge_aec.events import Event
from edge_aec.service.faults import Faults
from edge_aec.service.open_events import ends_of
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_queue import ALARM, LIMIT
from edge_aec.service.state_file import StateFile, Stored

_SAVE_SECONDS = 2  # how long stdout waits for a slow disk
_GATHER_SECONDS = 1  # deliveries within this share one write


class OwedAlarm(msgspec.Struct, frozen=True):
    event: Event
    recipients: list[str]


class OutboxFile(Stored, frozen=True):
    owed: list[OwedAlarm] = []
    open: list[Event] = []  # alarms that have started and not ended

    def __post_init__(self) -> None:
        ends_of([*self.open, *(x.event for x in self.owed)])  # raises for a damaged time


class Outbox(Sink):
    """Writes a new alarm at once, on a thread of its own, and writes nothing between alarms.

    A recipient is a key such as `webhook:1f3a`: its kind, and what tells it from others of that
    kind. Without a path, as for the demo, nothing is stored.
    """

    def __init__(
        self,
        path: Path | None = None,
        recipients: Collection[str] = (),
        faults: Faults | None = None,
    ) -> None:
        super().__init__("outbox")
        self._file = path and StateFile(self.name, path, OutboxFile, faults or Faults())
        self.live_sources: set[str] = set()
        self._recipients = recipients
        self._changed = threading.Condition()
        self._added = 0  # how often alarms were added, and how many of those times are saved
        self._saved = 0
        self._is_stale = False
        self._open = dict[tuple[str, int], Event]()
        stored = self._file.load() if self._file else OutboxFile()
        self._owed = {x.event: self._heirs(x.recipients) for x in stored.owed}
        self._owed |= {end: set(recipients) for end in ends_of(stored.open)}
        self.restored = [*self._owed]

    def _heirs(self, old: list[str]) -> set[str]:
        """Pass what was owed to an address that has changed on to the others of its kind."""
        heirs = set()
        for key in old:
            alike = [x for x in self._recipients if x.partition(":")[0] == key.partition(":")[0]]
            heirs.update([key] if key in alike or not alike else alike)
        return heirs

    def owed_to(self, recipient: str) -> list[Event]:
        with self._changed:
            return [event for event, waiting in self._owed.items() if recipient in waiting]

    def accept(self, events: list[Event]) -> None:
        """Owe the alarms to every recipient. A file's are not kept: it can be played again."""
        if not (alarms := [event for event in events if self._is_kept(event)]):
            return
        with self._changed:
            for event in alarms:
                self._owed[event] = set(self._recipients)
                if event.kind == "start":
                    self._open[event.source, event.id] = event
                else:
                    self._open.pop((event.source, event.id), None)
            while len(self._owed) > LIMIT:
                del self._owed[next(iter(self._owed))]
            self._added += 1
            self._changed.notify_all()

    def _is_kept(self, event: Event) -> bool:
        """A live source's alarm is kept even when a burst of audio leaves it without a time."""
        return event.is_a(ALARM) and (bool(event.time) or event.source in self.live_sources)

    def owe(self, recipient: str, event: Event) -> None:
        """Owe an alarm that is still here to one more recipient."""
        with self._changed:
            if event in self._owed:
                self._owed[event].add(recipient)

    def settle(self, recipient: str, event: Event) -> None:
        with self._changed:
            if recipient in (waiting := self._owed.get(event, set())):
                waiting.remove(recipient)
                if not waiting:
                    del self._owed[event]
                self._mark_stale()

    def redate(self) -> None:
        with self._changed:
            if self._owed or self._open:
                self._mark_stale()

    def _mark_stale(self) -> None:
        self._is_stale = True
        self._changed.notify_all()

    def wait_until_saved(self) -> None:
        """Wait until the alarms so far are on disk, or the disk has failed or is too slow."""
        with self._changed:
            added = self._added
            self._changed.wait_for(lambda: self._saved >= added, _SAVE_SECONDS)

    def close(self) -> None:
        with self._changed:
            super().close()
            self._changed.notify_all()

    def run(self) -> None:
        def is_urgent() -> bool:
            return self._added > self._saved or self.closing.is_set()

        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_stale or is_urgent())
                self._changed.wait_for(is_urgent, _GATHER_SECONDS)
                if self._added == self._saved and not self._is_stale:
                    return
                self._is_stale = False
                added = self._added
                owed = [OwedAlarm(self.clock.dated(x), sorted(y)) for x, y in self._owed.items()]
                open_alarms = list(map(self.clock.dated, self._open.values()))
            if self._file:
                self._file.save(OutboxFile(owed=owed, open=open_alarms))
            with self._changed:
                self._saved = added
                self._changed.notify_all()
