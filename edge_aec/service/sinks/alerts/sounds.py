"""Which sounds a rule is about."""

from edge_aec.config import Config, RuleConfig
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.streaming.selection import DEFAULT, Selection, select, taught_labels

_USUAL = ("alarm", "low_battery", "doorbell", "knock", "shatter", "breaking", "baby_cry")


def sounds_of_rule(rule: RuleConfig, model: Model) -> set[str]:
    """Return the sounds that a rule matches, each with everything below it."""
    sounds = {DEFAULT} if rule.labels is None else _named(rule)
    if DEFAULT in sounds:
        sounds |= {*_USUAL, *taught_labels(model)}
    if "fire_alarm" in sounds:
        sounds.add("smoke_alarm")  # under which a fire alarm reports
    return sounds


def with_rule_sounds(selection: Selection, config: Config, source: str, model: Model) -> Selection:
    """Switch on the sounds that rules name for a source. Raise for one that the model lacks."""
    named = set()
    for title, rule in config.rules.items():
        own = _named(rule) - {DEFAULT}
        try:
            model.tree.mask(own)
        except ConfigError as error:
            raise ConfigError(f"[rules.{title}]: {error}") from error
        if rule.covers(source):
            named |= own
    if not named:
        return selection
    # A taught sound is always named, so that it cannot be forgotten while a rule needs it.
    reporting = set(select(model, **selection).reporting_labels()) - {*taught_labels(model)}
    if not (missing := sorted(named - reporting)):
        return selection
    return selection | {"labels": [*(selection["labels"] or [DEFAULT]), *missing]}


def _named(rule: RuleConfig) -> set[str]:
    return {label.strip().lower() for label in rule.labels or ()}
