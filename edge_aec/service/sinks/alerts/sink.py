"""One recipient of alerts, with the rules that lead to it."""

import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import Protocol, cast

from edge_aec.config import RuleConfig
from edge_aec.events import Event
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks.alerts.alert import Alert, trial_alert
from edge_aec.service.sinks.alerts.deafness import DeafnessWatch
from edge_aec.service.sinks.alerts.matcher import RuleMatcher
from edge_aec.service.sinks.delivery import TIMEOUT, RequestSink
from edge_aec.service.sinks.event_queue import ALARM, LIMIT
from edge_aec.service.source_status import SourceView

STALE_SECONDS = 30


class Recipient(Protocol):
    name: str  # for people; neither this nor the key holds a secret
    key: str  # in the outbox

    def send(self, alert: Alert, timeout: float) -> None:
        """Deliver an alert, or raise `UnreachableError` or `RefusedError`."""


class AlertSink(RequestSink):
    """Turns events into alerts as they come, so that only alerts wait in its queue.

    After an outage it sends the start of every alarm, and the newest alert about each other sound.
    """

    def __init__(self, recipient: Recipient) -> None:
        super().__init__(recipient.name, recipient.key)
        self.is_testing = False  # a user is sounding an alarm on purpose
        self._to = recipient
        self._sources: dict[str, SourceView] = {}
        self._matchers: dict[str, list[RuleMatcher]] = {}
        self._watches: dict[str, DeafnessWatch] = {}
        self._newest: dict[tuple[str, str, str], Alert] = {}
        self._restored: list[Alert] = []
        self._lock = threading.Lock()

    def follow(self, rule: RuleConfig, source: SourceView, place: str, deaf_seconds: float) -> None:
        """Apply a rule to a source, which its alerts call `place`."""
        self._sources[source.name] = source
        self._matchers.setdefault(source.name, []).append(RuleMatcher(rule, place))
        if rule.faults:
            self._watches[source.name] = DeafnessWatch(source, place, deaf_seconds)

    def restore(self, outbox: Outbox, orphans: list[Event]) -> None:
        self.outbox = outbox
        owed = outbox.owed_to(self.recipient)
        for name in dict.fromkeys(event.source for event in owed):
            # A source that has been renamed since is still owed its alarm.
            heir = name if name in self._sources else next(iter(self._sources))
            matchers = self._matchers[heir] if name == heir else [RuleMatcher(RuleConfig(), name)]
            own = [event for event in owed if event.source == name]
            model = self._sources[heir].model
            self._restored += _distinct(y for x in matchers for y in x.missed(own, model))
        self._offer(self._restored, owed)

    def run(self) -> None:
        self.clock.leave_alone(self._restored)
        super().run()

    def accept(self, events: list[Event]) -> None:
        with self._lock:
            alerts = []
            for (name, now), batch in groupby(events, lambda x: (x.source, x.emitted_at)):
                alerts += self._match(name, list(batch), now)
            self._offer(alerts, events)

    def tick(self) -> None:
        with self._lock:
            alerts = [x for y in self._sources.values() for x in self._match(y.name, [], y.seconds)]
            alerts += filter(None, (x.check(self.clock.steady()) for x in self._watches.values()))
            self._offer(alerts, [])

    def _match(self, name: str, events: list[Event], now: float) -> list[Alert]:
        if name not in self._sources:
            return []
        model = self._sources[name].model
        moment = datetime.fromtimestamp(self.clock.now() / 1000)
        return _distinct(
            y for x in self._matchers[name] for y in x.take(events, model, now, moment)
        )

    def _offer(self, alerts: list[Alert], events: list[Event]) -> None:
        """Queue alerts, and tell the outbox which of the events are not owed after all."""
        if self.is_testing:
            alerts = [replace(x, wording=f"{x.wording} (during a test)") for x in alerts]
        for alert in alerts:
            if topic := _topic(alert):
                self._newest[topic] = alert
        alerts = [x for x in alerts if len(self.queue) < LIMIT or not _topic(x)]
        owed = {alert.cause for alert in alerts if alert.reason == "start"}
        for event in events:
            if event.is_a(ALARM) and event not in owed:
                self.outbox.settle(self.recipient, event)
        if alerts:
            super().accept([*alerts])

    def is_outdated(self, event: Event) -> bool:
        alert = cast(Alert, event)
        if time.monotonic() - alert.made < STALE_SECONDS or not (topic := _topic(alert)):
            return False
        return alert.reason == "repeat" or self._newest[topic] is not alert

    def request(self, event: Event, timeout: float) -> None:
        self._to.send(cast(Alert, event), timeout)

    def on_delivered(self, event: Event) -> None:
        if cause := cast(Alert, event).cause:
            super().on_delivered(cause)

    def send_test(self) -> None:
        self._to.send(trial_alert(self.clock.now()), TIMEOUT.first_pause)


def _topic(alert: Alert) -> tuple[str, str, str] | None:
    """Return what an alert shares with those that it outdates. None outdates an alarm's start."""
    if alert.is_a(ALARM) and alert.reason == "start":
        return None
    return alert.source, alert.label, alert.kind


def _distinct(alerts: Iterable[Alert]) -> list[Alert]:
    """Keep one of the alerts that several rules give for one event: the urgent one, if any."""
    kept: dict[Event | None, Alert] = {}
    for alert in alerts:
        if alert.cause not in kept or (alert.urgent and not kept[alert.cause].urgent):
            kept[alert.cause] = alert
    return [*kept.values()]
