"""One source's choice of sounds: its configuration, under what users have changed since."""

from typing import NamedTuple

from edge_aec.decoding.rules import RuleSet
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.service.overrides import Override, Overrides, OverrideStore
from edge_aec.streaming.selection import Selection, check_level, select


class EffectiveSettings(NamedTuple):
    model: Model
    overrides: Overrides
    sensitivity: float
    rules: RuleSet
    labels: list[str]  # the sounds that report when nothing is muted
    audible: list[str]  # those of them that are not muted


class SourceSettings:
    """Any thread may change these. The source takes a change up at its next block."""

    def __init__(self, key: str, model: Model, configured: Selection, store: OverrideStore) -> None:
        self.key = key
        self.model = model
        self._configured = configured
        self._store = store
        self._current = self._compile(model)

    def current(self) -> EffectiveSettings:
        """Return the settings that hold now: the same object until something changes."""
        old = self._current
        if old.overrides is not self._store.of(self.key) or old.model is not self.model:
            self._current = self._compile(self.model)
        return self._current

    def _compile(self, model: Model) -> EffectiveSettings:
        overrides = self._store.of(self.key)
        selection = overrides.apply(self._configured, model.tree)
        rules = select(model, **selection)
        unmuted = select(model, **selection | {"muted": ()}) if selection["muted"] else rules
        return EffectiveSettings(
            model=model,
            overrides=overrides,
            sensitivity=selection["sensitivity"],
            rules=rules,
            labels=unmuted.reporting_labels(),
            audible=rules.reporting_labels(),
        )

    def check(self, model: Model) -> None:
        """Raise if the configuration names a sound that this model lacks."""
        try:
            self._compile(model)
        except ConfigError as error:
            raise ConfigError(f"the configuration needs it: {error}; change that first") from error

    def set_threshold(self, label: str, value: float | None) -> None:
        """Override a sound's threshold. None goes back to the configured one."""
        check_level(label, 0.5 if value is None else value)
        self.model.tree.index(label)
        configured = (self._configured["thresholds"] or {}).get(label)

        def edit(old: Overrides) -> dict[str, object]:
            thresholds = {other: x for other, x in old.thresholds.items() if other != label}
            if value is not None:
                thresholds[label] = Override(value, configured)
            return {"thresholds": thresholds}

        self._store.change(self.key, edit)

    def set_sensitivity(self, value: float) -> None:
        check_level("the sensitivity", value)
        override = Override(value, self._configured["sensitivity"])
        self._store.change(self.key, lambda _: {"sensitivity": override})

    def set_muted(self, label: str, muted: bool) -> None:
        self.model.tree.index(label)
        self._store.change(
            self.key, lambda old: {"muted": old.muted | {label} if muted else old.muted - {label}}
        )

    def set_alarms_only(self, on: bool) -> None:
        self._store.change(self.key, lambda _: {"alarms_only": on})
