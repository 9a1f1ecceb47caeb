"""One source's choice of sounds: its configuration, under what users have changed since."""

from typing import NamedTuple

from edge_aec.runtime.model import Model
from edge_aec.runtime.selection import Selection, select
from edge_aec.service.controls import Changes, Controls, Tuned


class Current(NamedTuple):
    model: Model
    changes: Changes
    selection: Selection
    labels: list[str]  # the sounds that report when nothing is muted


class Tuning:
    """Any thread may change it. The source takes a change up at its next block."""

    def __init__(self, key: str, model: Model, configured: Selection, controls: Controls) -> None:
        self.key, self.model = key, model
        self._configured, self._controls = configured, controls
        self._current = self._work_out()

    def current(self) -> Current:
        """The same object until something changes."""
        old = self._current
        if old.changes is not self._controls.of(self.key) or old.model is not self.model:
            self._current = self._work_out()
        return self._current

    def _work_out(self) -> Current:
        model, changes = self.model, self._controls.of(self.key)
        selection = changes.over(self._configured, model.tree)
        rules = select(model, **selection | {"muted": ()})
        labels = [x for x, rule in zip(model.tree.labels, rules, strict=True) if rule.default]
        return Current(model, changes, selection, labels)

    def set_sensitivity(self, value: float) -> None:
        select(self.model, sensitivity=value)
        tuned = Tuned(value, self._configured["sensitivity"])
        self._controls.change(self.key, lambda _: {"sensitivity": tuned})

    def set_muted(self, label: str, muted: bool) -> None:
        self.model.tree.index(label)
        self._controls.change(
            self.key, lambda old: {"muted": old.muted | {label} if muted else old.muted - {label}}
        )

    def set_alarms_only(self, on: bool) -> None:
        self._controls.change(self.key, lambda _: {"alarms_only": on})
