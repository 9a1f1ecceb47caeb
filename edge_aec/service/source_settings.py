"""One source's choice of sounds: its configuration, under what users have changed since.

No control silences an alarm for ever: muting one snoozes it, and its threshold can only be lowered.
"""

import time
from typing import NamedTuple

from edge_aec.decoding.rules import RuleSet
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.service.overrides import Override, Overrides, OverrideStore, is_alarm
from edge_aec.streaming.selection import Selection, check_level, select

SNOOZE = "snooze"  # the part whose fault a snooze is
SNOOZE_MINUTES = 15
LONGEST_SNOOZE_MINUTES = 60


class EffectiveSettings(NamedTuple):
    model: Model
    overrides: Overrides
    sensitivity: float
    rules: RuleSet
    labels: list[str]  # the sounds that report when nothing is muted
    audible: list[str]  # those of them that are not muted

    def muted_by(self, label: str) -> str | None:
        """Return the sound or ancestor whose mute or snooze covers this sound."""
        silenced = self.overrides.muted | self.overrides.snoozed.keys()
        return next((x for x in self.model.tree.paths[label] if x in silenced), None)


class SourceSettings:
    """Any thread may change these. The source takes a change up at its next block."""

    def __init__(self, key: str, model: Model, configured: Selection, store: OverrideStore) -> None:
        self.key = key
        self.model = model
        self.configured = configured
        self.store = store
        self._snooze_log = store.faults.add(SNOOZE, review=self._review)
        self._renew()

    def current(self) -> EffectiveSettings:
        """Return the settings that hold now: the same object until something changes."""
        old = self._current
        snoozes = old.overrides.snoozed.values()
        is_due = bool(snoozes) and not all(map(_lasts, snoozes))
        if is_due or old.overrides is not self.store.of(self.key) or old.model is not self.model:
            self._renew()
        return self._current

    def _review(self) -> None:
        """End a snooze on time even if no audio comes."""
        self.current()

    def _renew(self) -> None:
        model = self.model

        def settle(old: Overrides) -> dict[str, object]:
            """Drop the snoozes that are over, and turn stored mutes of alarms into snoozes."""
            alarms = {label for label in old.muted if is_alarm(model.tree, label)}
            snoozed = {label: end for label, end in old.snoozed.items() if _lasts(end)}
            snoozed |= dict.fromkeys(alarms, time.time() + 60 * SNOOZE_MINUTES)
            return {"muted": old.muted - alarms, "snoozed": snoozed}

        self.store.change(self.key, settle)
        self._current = self._compile(model)
        snoozes = [
            f"{model.tree.name(label)} is snoozed until {clock_time(end)}"
            for label, end in self._current.overrides.snoozed.items()
        ]
        if snoozes:
            self._snooze_log.fail(f"{self.key}: {', '.join(snoozes)}")
        else:
            self._snooze_log.recover(f"{self.key}: no alarm is snoozed any more")

    def _compile(self, model: Model) -> EffectiveSettings:
        overrides = self.store.of(self.key)
        selection = overrides.apply(self.configured, model)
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
        tree = self.model.tree
        node = tree.index(label)
        configured = (self.configured["thresholds"] or {}).get(label)
        highest = configured or self.model.spec.rules[node].threshold
        if value is not None and value > highest and is_alarm(tree, label):
            raise ConfigError(
                f"an alarm's threshold cannot be raised above {highest:.2f} here, as that could "
                "hide a real alarm; snooze it, or raise it in the configuration"
            )

        def edit(old: Overrides) -> dict[str, object]:
            thresholds = {other: x for other, x in old.thresholds.items() if other != label}
            if value is not None:
                thresholds[label] = Override(value, configured)
            return {"thresholds": thresholds}

        self.store.change(self.key, edit)

    def set_sensitivity(self, value: float) -> None:
        check_level("the sensitivity", value)
        override = Override(value, self.configured["sensitivity"])
        self.store.change(self.key, lambda _: {"sensitivity": override})

    def mute(self, label: str, minutes: float = SNOOZE_MINUTES) -> None:
        """Mute a sound and its descendants or, if it is an alarm, snooze them for `minutes`."""
        self.model.tree.index(label)
        if not is_alarm(self.model.tree, label):
            self.store.change(self.key, lambda old: {"muted": old.muted | {label}})
            return
        if not 0 < minutes <= LONGEST_SNOOZE_MINUTES:
            raise ConfigError(f"a snooze lasts {LONGEST_SNOOZE_MINUTES} minutes at most")
        end = time.time() + 60 * minutes
        self.store.change(self.key, lambda old: {"snoozed": old.snoozed | {label: end}})
        self.current()  # so that it shows at once

    def unmute(self, label: str) -> None:
        """Let a sound and its descendants report. An ancestor's mute passes to its other parts."""
        tree = self.model.tree
        tree.index(label)
        path = tree.paths[label]
        freed = {*path, *(x for x, own in tree.paths.items() if label in own)}
        beside = [
            tree.paths[x]
            for x in self.current().labels
            if x not in freed and tree.nodes[tree.index(x)].parent in path
        ]

        def edit(old: Overrides) -> dict[str, object]:
            muted = old.muted | {own[-1] for own in beside if not old.muted.isdisjoint(own)}
            ends = {own[-1]: max(old.snoozed.get(x, 0) for x in own) for own in beside}
            snoozed = {x: end for x, end in (old.snoozed | ends).items() if end and x not in freed}
            return {"muted": muted - freed, "snoozed": snoozed}

        self.store.change(self.key, edit)
        self.current()

    def reset(self, label: str) -> None:
        """Drop all that was set for a sound, so that another of its name starts afresh."""

        def edit(old: Overrides) -> dict[str, object]:
            return {
                "thresholds": {x: value for x, value in old.thresholds.items() if x != label},
                "snoozed": {x: end for x, end in old.snoozed.items() if x != label},
                "muted": old.muted - {label},
            }

        self.store.change(self.key, edit)

    def set_alarms_only(self, on: bool) -> None:
        self.store.change(self.key, lambda _: {"alarms_only": on})


def clock_time(seconds: float) -> str:
    return time.strftime("%H:%M", time.localtime(seconds))


def _lasts(end: float) -> bool:
    """Tell whether a snooze still holds. A clock that is set back must not make it long."""
    return 0 < end - time.time() <= 60 * (LONGEST_SNOOZE_MINUTES + 1)
