"""The sink that keeps the broker up to date. paho's thread only takes notes for this one."""

import json
import logging
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from edge_aec.config import MqttConfig
from edge_aec.errors import ConfigError, printable
from edge_aec.events import Event
from edge_aec.service.faults import Faults
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks.delivery import DeliverySink, RefusedError, UnreachableError
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.sinks.mqtt import client as clients
from edge_aec.service.sinks.mqtt import discovery, replay
from edge_aec.service.sinks.mqtt.client import BrokerConnection, MqttMessage, Receipt
from edge_aec.service.sinks.mqtt.device import MqttDevice
from edge_aec.service.source_status import SourceControl
from edge_aec.service.wall_clock import milliseconds
from edge_aec.utils.retry import RetryPolicy

RENEW_SECONDS = 2  # how often a sensor that is on says so again
LATE_SECONDS = 10  # past this, only an alarm still moves its sensor
_RECHECK_SECONDS = 10  # how often refused states are tried again
_UNHEARD_SECONDS = 86_400  # how long an alarm waits for anyone to subscribe
log = logging.getLogger(__name__)


class MqttSink(DeliverySink):
    def __init__(
        self,
        config: MqttConfig,
        node: str,
        sources: Sequence[SourceControl],
        faults: Faults,
        link: str | None,
    ) -> None:
        self._config = config
        self._connection = BrokerConnection(config)
        super().__init__(self._connection.name, "mqtt")
        self._faults = faults
        self._topics = discovery.Topics(config, node)
        self._devices = {x.name: MqttDevice(x, self._topics, link) for x in sources}
        self._missed = replay.MissedAlarms(self.outbox)
        self._inbox = deque[Any](maxlen=1000)
        self._connections = 0
        self._retained: dict[str, str] = {}  # what this connection has left with the broker
        self._announced: dict[str, tuple[object, discovery.Payload]] = {}
        self._renewed = 0.0
        self._rechecked = 0.0

    @property
    def undelivered(self) -> int:
        """Counts what the broker refused, but not alarms that only wait for a subscriber."""
        refused = len(self._connection.refused)
        return super().undelivered + refused if refused else super().undelivered - len(self.held)

    def restore(self, outbox: Outbox, orphans: list[Event]) -> None:
        super().restore(outbox, orphans)
        self._missed = replay.MissedAlarms(outbox)
        for start in outbox.owed_to(replay.RECIPIENT):
            self._missed.note(start)
            if self._age(start) > replay.KEEP_SECONDS:
                self._missed.forget(start)

    def run(self) -> None:
        retry = RetryPolicy(clients.FIRST_PAUSE, clients.LONGEST_PAUSE)
        pauses = retry.pauses()
        while True:
            is_last_try = self.closing.is_set()
            self._connection = BrokerConnection(self._config, self._on_change)
            try:
                with closing(self._connection):
                    self._connection.open(f"edge-aec-{self._topics.node}", self._status("offline"))
                    pauses = retry.pauses()
                    self._serve()
                    return
            except UnreachableError as error:
                self.fault_log.fail(str(error))
            self.closing.wait(next(pauses))
            if is_last_try or (self.closing.is_set() and not self.queue):
                return

    def _on_change(self, message: object) -> None:
        if message:
            self._inbox.append(message)
        self.queue.wake()

    def _serve(self) -> None:
        root = self._topics.root
        log.info("%s: connected; topics are under %s", self.name, root)
        self._connections += 1
        self.fault_log.fault = None
        self._forget()
        self._missed.doubt()
        self.offer_again()
        # The subscription comes first, so that it brings what the last run announced.
        commands = f"{root}/+/+/set", f"{root}/+/+/+/set"
        self._connection.subscribe([self._topics.birth, self._topics.discovery("+"), *commands])
        while True:
            is_last = self.closing.is_set()
            self._update()
            if is_last and not self.queue:
                break
            if not self.closing.is_set():
                self.queue.wait(RENEW_SECONDS)
        self._connection.publish(self._status("offline"))

    def _status(self, status: str) -> MqttMessage:
        return MqttMessage(self._topics.status, status, retain=True)

    def _update(self) -> None:
        self._connection.check()
        while self._inbox:
            self._read(self._inbox.popleft())
        for device in self._devices.values():
            self._announce(device)
        # A source is available before its first event, and until after its last.
        faults = self._faults.current()
        health = [(x.source.status.receiving, x.health(faults)) for x in self._devices.values()]
        self._retain(*(states for receiving, states in health if receiving))
        self._retain({self._topics.status: "online"} if self.queue else {})
        self.drain()
        self._retain(*(states for _, states in health), {self._topics.status: "online"})
        self._missed.expire()
        self._repeat()
        if fault := self._connection.fault():
            self.fault_log.fail(fault)
        elif not self.held or "refuses" in (self.fault_log.fault or ""):
            self.fault_log.recover(f"{self.name}: it takes every message again")

    def _repeat(self) -> None:
        """Renew the sensors that are on, and try the states that were refused again."""
        now = time.monotonic()
        if now >= self._renewed + RENEW_SECONDS:
            self._renewed = now
            for device in self._devices.values():
                for label in device.sounding:
                    on = MqttMessage(device.topic("sound", label), "ON")
                    self._connection.publish_unproved(on)
        if now >= self._rechecked + _RECHECK_SECONDS:
            self._rechecked = now
            refused = self._connection.refused.values()
            self._connection.publish(*(x for x in refused if x and x.retain))

    def _forget(self) -> None:
        """Forget what was sent, so that the announcements and then the states are sent again."""
        self._retained.clear()
        self._announced = {key: (None, old) for key, (_, old) in self._announced.items()}
        self._renewed = 0.0
        self._rechecked = time.monotonic()

    def _read(self, message: Any) -> None:
        topic = message.topic
        text = message.payload.decode(errors="replace")
        steps: list[str] = topic.removeprefix(f"{self._topics.root}/").split("/")
        if topic == self._topics.birth:
            if text == "online":
                self._forget()
                for device in self._devices.values():
                    self._announce(device)
            if not message.retain:
                for start in self._missed.home_assistant_is(text == "online"):
                    self._connection.publish(*self._heard(self.clock.dated(start)))
                    self._missed.forget(start)
                self.offer_again()
        elif steps[-1] == "config":
            if message.retain:
                self._retire(topic, text)
        elif steps[-1] == "set" and not message.retain:  # a retained one would undo later ones
            for device in (x for x in self._devices.values() if x.key == steps[0]):
                try:
                    device.command(steps[1:-1], text)
                except ConfigError as error:
                    log.error("%s: %s", printable(topic), error)

    def _retire(self, topic: str, announced: str) -> None:
        """Remove what an earlier run announced and this one does not have."""
        ours = {self._topics.discovery(x.key): x for x in self._devices.values()}
        if topic not in ours:
            self._connection.publish(MqttMessage(topic, "", retain=True))
            return
        with suppress(ValueError, TypeError, KeyError, AttributeError):  # not ours after all
            if discovery.removals(old := json.loads(announced), ours[topic].announcement()):
                self._announced[ours[topic].key] = None, old

    def _announce(self, device: MqttDevice) -> None:
        now = device.source.settings.current()
        topic = self._topics.discovery(device.key)
        then, old = self._announced.get(device.key, (None, None))
        if now is not then:
            new = device.announcement()
            if old and (removals := discovery.removals(old, new)):
                self._retain({topic: json.dumps(removals)})
            self._retain({topic: json.dumps(new)}, device.setting_states())
            self._announced[device.key] = now, new

    def _retain(self, *groups: dict[str, str]) -> None:
        """Publish the retained states that have changed.

        Not queued while the broker is away: a new connection sends them all again.
        """
        changed = []
        for topic, state in (item for states in groups for item in states.items()):
            if (old := self._retained.get(topic)) != state:
                self._retained[topic] = state
                if old is not None and topic.endswith("/level"):
                    self._connection.publish_unproved(MqttMessage(topic, state, retain=True))
                else:
                    changed.append(MqttMessage(topic, state, retain=True))
        if changed:
            self._connection.publish(*changed)

    def send(self, event: Event) -> None:
        device = self._device_of(event)
        sensor = device.topic("sound", event.label)
        line = MqttMessage(device.topic("events"), json.dumps(event.to_dict()))
        if event.kind == "end":
            off = [MqttMessage(sensor, "OFF", retain=True)] if device.end(event) else []
            receipts = self._connection.publish(*off, line)
        else:
            on = [] if self._is_stale(event) else [MqttMessage(sensor, "ON")]
            receipts = self._connection.publish(*on, *self._heard(event), line)
        if Receipt.TAKEN not in receipts:
            may_wait = event.kind == "start" and event.is_a(ALARM) and event.time
            if Receipt.REFUSED in receipts or (may_wait and self._age(event) < _UNHEARD_SECONDS):
                raise RefusedError(self._connection.fault() or "")
        if event.kind == "start":
            device.start(event)

    def on_refused(self, fault: str) -> None:
        if fault:  # that nobody subscribes is no fault
            super().on_refused(fault)

    def on_delivered(self, event: Event) -> None:
        if event.kind == "start" and event.is_a(ALARM):
            self._missed.note(event)
        super().on_delivered(event)

    def _device_of(self, event: Event) -> MqttDevice:
        """Find an event's device. The first takes those of a source that an earlier run had."""
        return self._devices.get(event.source) or next(iter(self._devices.values()))

    def _heard(self, start: Event) -> list[MqttMessage]:
        """Make the message for the event entity, which takes only the sounds now announced."""
        device = self._device_of(start)
        if start.label not in device.source.settings.current().labels:
            return []
        fields = {"event_type": start.label} | start.to_dict()
        fields |= {"repeat": device.is_repeat(start), "stale": self._is_stale(start)}
        return [MqttMessage(device.topic("heard"), json.dumps(fields))]

    def _is_stale(self, start: Event) -> bool:
        return self._age(start) >= LATE_SECONDS and not start.is_a(ALARM)

    def _age(self, start: Event) -> float:
        """Return the seconds since a start was decided."""
        if start.time is None:
            return 0
        since_onset = (self.clock.now() - milliseconds(start.time)) / 1000
        return since_onset - (start.emitted_at - start.onset)
