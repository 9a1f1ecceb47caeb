"""When each alarm was last heard in a test, and when each output last took a test message."""

import threading
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from edge_aec.service.faults import Faults
from edge_aec.service.state_file import StateFile, Stored

NAME = "proofs.json"
_MOST = 200
Subject = Literal["alarm", "output"]


class Proof(msgspec.Struct, frozen=True):
    subject: Subject
    name: str  # the user's name for an alarm, or a sink's `name`
    passed: bool  # whether the latest test did
    tested: datetime  # when that was
    proved: datetime | None  # when a test last passed
    detail: str  # of the latest test, as a phrase for people


class ProofsFile(Stored, frozen=True):
    proofs: list[Proof] = []


class ProofStore:
    """The proofs in one daemon's folder. Any thread may use it. Without a path it stores none."""

    def __init__(self, path: Path | None, faults: Faults | None = None) -> None:
        self._file = path and StateFile("proofs", path, ProofsFile, faults or Faults())
        self._lock = threading.Lock()
        self.proofs = self._file.load().proofs if self._file else []  # replaced, never changed

    def find(self, subject: Subject, name: str) -> Proof | None:
        wanted = subject, name.casefold()
        return next((x for x in self.proofs if (x.subject, x.name.casefold()) == wanted), None)

    def note(self, subject: Subject, name: str, passed: bool, detail: str) -> Proof:
        """Store the result of a test that has just ended."""
        now = datetime.now().astimezone().replace(microsecond=0)
        with self._lock:
            old = self.find(subject, name)
            proved = old.proved if old else None
            new = Proof(subject, name, passed, now, now if passed else proved, detail)
            self._save([*(x for x in self.proofs if x is not old), new][-_MOST:])
            return new

    def forget(self, proof: Proof) -> None:
        with self._lock:
            self._save([x for x in self.proofs if x is not proof])

    def _save(self, proofs: list[Proof]) -> None:
        self.proofs = proofs
        if self._file:
            self._file.save(ProofsFile(proofs=proofs))
