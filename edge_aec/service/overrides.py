"""What users change while the daemon runs, kept over restarts."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from edge_aec.config import Share
from edge_aec.model.model import Model
from edge_aec.ontology import Tree
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.state_file import StateError, StateFile, Stored, read
from edge_aec.streaming.selection import Selection

PART = "controls"


def is_alarm(tree: Tree, label: str) -> bool:
    return ALARM in tree.paths.get(label, ())


class Override(msgspec.Struct, frozen=True):
    """A value that a user has set. It holds until the configured value itself changes."""

    value: Share
    configured: float | None


class Overrides(msgspec.Struct, frozen=True):
    sensitivity: Override | None = None
    thresholds: dict[str, Override] = {}
    muted: frozenset[str] = frozenset()
    alarms_only: bool = False
    snoozed: dict[str, float] = {}  # alarms, and when each reports again, in seconds since 1970

    def apply(self, configured: Selection, model: Model) -> Selection:
        """Lay these overrides over a configured selection.

        Sounds that this model lacks are passed over, and kept for one that has them.
        """
        tree = model.tree
        sensitivity = configured["sensitivity"]
        thresholds = dict(configured["thresholds"] or {})
        if self.sensitivity and self.sensitivity.configured == sensitivity:
            sensitivity = self.sensitivity.value
        for label, override in self.thresholds.items():
            if label in tree.paths and override.configured == thresholds.get(label):
                usual = override.configured or model.spec.rules[tree.index(label)].threshold
                is_deafening = is_alarm(tree, label) and override.value > usual
                thresholds[label] = usual if is_deafening else override.value
        muted = (self.muted | self.snoozed.keys()) & tree.paths.keys()
        if self.alarms_only:
            spared = {label for path in tree.paths.values() if ALARM in path for label in path}
            muted |= tree.paths.keys() - spared
        return Selection(
            labels=configured["labels"], sensitivity=sensitivity, thresholds=thresholds, muted=muted
        )


class OverridesFile(Stored, frozen=True):
    sources: dict[str, Overrides] = {}


class OverrideStore:
    def __init__(self, path: Path | None, faults: Faults | None = None) -> None:
        self._path = path
        self.faults = faults or Faults()
        self._file = path and StateFile(PART, path, OverridesFile, self.faults)
        self._lock = threading.Lock()
        self._none = Overrides()
        self._sources = self._file.load().sources if self._file else {}

    def of(self, source: str) -> Overrides:
        """Return a source's overrides: the same object until something changes."""
        return self._sources.get(source, self._none)

    def is_saved(self) -> bool:
        """Tell whether the file holds the overrides that are in force."""
        with self._lock, suppress(StateError, OSError):
            return bool(self._path and read(self._path, OverridesFile).sources == self._sources)
        return False

    def change(self, source: str, edit: Callable[[Overrides], dict[str, object]]) -> None:
        with self._lock:
            old = self.of(source)
            new = replace(old, **edit(old))
            if new == old:
                return
            self._sources = self._sources | {source: new}
            if self._file:
                self._file.save(OverridesFile(sources=self._sources))
