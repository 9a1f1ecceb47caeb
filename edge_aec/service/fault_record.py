"""Reviews the faults every few seconds, and leaves them where `doctor` can read them."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from edge_aec.events import Event
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.base import Sink
from edge_aec.service.state_file import Stored

NAME = "faults.json"
_REVIEW_SECONDS = 2


class FaultsFile(Stored, frozen=True):
    faults: dict[str, str] = {}


class FaultRecorder(Sink):
    """Writes only when the faults change, and never syncs: the record is of no lasting value."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        super().__init__("fault record")
        self._path = folder / NAME
        self._faults = faults

    def accept(self, events: list[Event]) -> None:
        """Take no events."""

    def run(self) -> None:
        recorded: dict[str, str] | None = None if os.path.exists(self._path) else {}
        closing = False
        while not closing:
            closing = self.closing.wait(_REVIEW_SECONDS)
            self._faults.review()
            if (current := self._faults.current()) != recorded:
                with suppress(OSError):  # `doctor` finds a disk that fails by itself
                    partial = self._path.with_suffix(".partial")
                    partial.write_bytes(msgspec.json.encode(FaultsFile(faults=current)))
                    partial.replace(self._path)
                    recorded = current
