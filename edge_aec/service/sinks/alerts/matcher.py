"""Follows one source's events for one rule, and decides which become alerts.

Times are seconds of the source's audio, so a rule does the same on a file as on a microphone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from edge_aec.config import RuleConfig
from edge_aec.events import Event
from edge_aec.model.model import Model
from edge_aec.service.sinks.alerts.alert import TIME, Alert, Reason, about_sound, duration
from edge_aec.service.sinks.alerts.sounds import sounds_of_rule
from edge_aec.service.sinks.event_queue import ALARM

REPEAT_SECONDS = 30
# An alarm that nobody stops must not use up a service's daily allowance of messages.
_LONG_ALARM_SECONDS = 600
_SLOW_REPEAT_SECONDS = 300
_PLAINER_NAMES = {"shatter": "Breaking glass", "low_battery": "An alarm's low-battery chirp"}


@dataclass
class Episode:
    """The events of one of a rule's sounds, until a long pause."""

    first: Event
    counted_from: float  # each alert starts the count of seconds and of events again
    count: int = 0
    total: int = 0
    ended: float = math.inf


class RuleMatcher:
    def __init__(self, rule: RuleConfig, place: str) -> None:
        self._rule = rule
        self._place = place
        self._open: dict[str, Event] = {}
        self._episodes: dict[str, Episode] = {}  # by the sound that the rule names
        self._alerted_at: dict[str, float] = {}
        self._done: set[int] = set()  # open events that need no first alert any more
        self._named: set[int] = set()  # those of them that had one under their own name

    def take(self, events: list[Event], model: Model, now: float, moment: datetime) -> list[Alert]:
        """Take the events that were decided at `now`, if any, and return the alerts that are due.

        `moment` is the local time of day.
        """
        if not (events or self._open):
            return []
        sounds = sounds_of_rule(self._rule, model)
        alerts: list[Alert] = []
        for event in events:
            if event.kind == "end":
                alerts += self._end(event, model)
            elif not sounds.isdisjoint(event.path):
                self._start(event)
        if self._rule.holds_at(moment.time()):
            for event in _deepest([*self._open.values()]):
                alerts += self._due(event, model, now)
        return alerts

    def missed(self, events: list[Event], model: Model) -> list[Alert]:
        """Return the alerts for the alarms that an earlier run could not deliver."""
        sounds = sounds_of_rule(self._rule, model)
        starts = [x for x in events if x.kind == "start" and not sounds.isdisjoint(x.path)]
        alerts = []
        for event, after in zip(starts, [*starts[1:], None], strict=False):
            if not (after and after.path[:-1] == event.path):
                alerts.append(self._alert(event, model, "start", f", {TIME}"))
        return alerts

    def _start(self, event: Event) -> None:
        self._open[event.label] = event
        if self._top(event) != event.label:
            return
        episode = self._episodes.get(event.label)
        if not episode or event.onset - episode.ended > self._rule.gap_seconds:
            episode = self._episodes[event.label] = Episode(event, event.onset)
        episode.ended = math.inf
        episode.count += 1
        episode.total += 1

    def _end(self, event: Event, model: Model) -> Iterator[Alert]:
        if not self._open.pop(event.label, None):
            return
        if episode := self._episodes.get(event.label):
            episode.ended = event.offset or event.onset
        if self._rule.ends and event.id in self._named:
            alert = self._alert(event, model, "end", f" has stopped, {TIME}")
            yield replace(alert, urgent=False)
        self._done.discard(event.id)
        self._named.discard(event.id)

    def _top(self, event: Event) -> str:
        """Return the sound by which the rule matches an open event."""
        return next(label for label in event.path if label in self._open)

    def _due(self, event: Event, model: Model, now: float) -> Iterator[Alert]:
        rule = self._rule
        episode = self._episodes.setdefault(self._top(event), Episode(event, event.onset))
        if episode.count < rule.times or now - episode.counted_from < rule.lasting_seconds:
            return
        since_last = now - self._alerted_at.get(event.label, -math.inf)
        family = [self._open[label] for label in event.path if label in self._open]
        is_repeat = event.id in self._done
        if event.is_a(ALARM):
            is_long = is_repeat and now - event.onset > _LONG_ALARM_SECONDS
            if since_last < (_SLOW_REPEAT_SECONDS if is_long else REPEAT_SECONDS):
                return
        elif rule.lasting_seconds or rule.times > 1:
            if since_last < rule.pause_seconds:
                return
            is_repeat = False
            episode.counted_from = now
            episode.count = 0 if rule.times > 1 else 1
        else:
            self._done.update(x.id for x in family)
            is_known = any(x.id in self._named for x in family)
            if is_repeat or is_known or since_last < rule.pause_seconds:
                return
        self._done.update(x.id for x in family)
        self._named.add(event.id)
        self._alerted_at.update((x.label, now) for x in family)
        if is_repeat:
            yield self._alert(event, model, "repeat", f" is still sounding, since {TIME}")
        elif rule.lasting_seconds or rule.times > 1:
            lasted = f" for {duration(now - episode.first.onset)}"
            detail = lasted if rule.lasting_seconds else f", {episode.total} times"
            alert = self._alert(event, model, "start", f"{detail}, since {TIME}")
            yield replace(alert, time=episode.first.time)
        else:
            yield self._alert(event, model, "start", f", {TIME}")

    def _alert(self, event: Event, model: Model, reason: Reason, ending: str) -> Alert:
        name = _PLAINER_NAMES.get(event.label) or model.tree.name(event.label)
        urgent = event.is_a(ALARM) if self._rule.urgent is None else self._rule.urgent
        return about_sound(event, reason, name, f"{name} in {self._place}{ending}", urgent)


def _deepest(events: list[Event]) -> list[Event]:
    above = {label for event in events for label in event.path[:-1]}
    return [event for event in events if event.label not in above]
