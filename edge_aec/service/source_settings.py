"""One source's choice of sounds: its configuration, under what users have changed since."""

from typing import NamedTuple

from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.service.overrides import Override, Overrides, OverrideStore
from edge_aec.streaming.selection import Selection, select


class EffectiveSettings(NamedTuple):
    model: Model
    changes: Overrides
    selection: Selection
    labels: list[str]  # the sounds that report when nothing is muted
    audible: list[str]  # those of them that are not


class SourceSettings:
    """Any thread may change it. The source takes a change up at its next block."""

    def __init__(
        self, key: str, model: Model, configured: Selection, controls: OverrideStore
    ) -> None:
        self.key, self.model = key, model
        self._configured, self._controls = configured, controls
        self._current = self._work_out(model)

    def current(self) -> EffectiveSettings:
        """The same object until something changes."""
        old = self._current
        if old.changes is not self._controls.of(self.key) or old.model is not self.model:
            self._current = self._work_out(self.model)
        return self._current

    def _work_out(self, model: Model) -> EffectiveSettings:
        def reporting(selection: Selection) -> list[str]:
            rules = zip(model.tree.labels, select(model, **selection), strict=True)
            return [label for label, rule in rules if rule.default]

        changes = self._controls.of(self.key)
        selection = changes.over(self._configured, model.tree)
        return EffectiveSettings(
            model, changes, selection, reporting(selection | {"muted": ()}), reporting(selection)
        )

    def check(self, model: Model) -> None:
        """Raises if the configuration names a sound that this model lacks."""
        try:
            self._work_out(model)
        except ConfigError as error:
            raise ConfigError(f"the configuration needs it: {error}; change that first") from error

    def set_threshold(self, label: str, value: float | None) -> None:
        """None goes back to the configured one."""
        select(self.model, thresholds={label: 0.5 if value is None else value})
        own = (
            {label: Override(value, (self._configured["thresholds"] or {}).get(label))}
            if value
            else {}
        )
        self._controls.change(
            self.key,
            lambda old: {
                "thresholds": {k: v for k, v in old.thresholds.items() if k != label} | own
            },
        )

    def set_sensitivity(self, value: float) -> None:
        select(self.model, sensitivity=value)
        tuned = Override(value, self._configured["sensitivity"])
        self._controls.change(self.key, lambda _: {"sensitivity": tuned})

    def set_muted(self, label: str, muted: bool) -> None:
        self.model.tree.index(label)
        self._controls.change(
            self.key, lambda old: {"muted": old.muted | {label} if muted else old.muted - {label}}
        )

    def set_alarms_only(self, on: bool) -> None:
        self._controls.change(self.key, lambda _: {"alarms_only": on})
