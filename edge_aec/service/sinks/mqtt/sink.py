"""The sink that keeps the broker up to date. paho's thread only takes notes for this one."""

import json
import logging
import sys
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from edge_aec.config import MqttConfig
from edge_aec.errors import ConfigError, printable
from edge_aec.events import Event
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.sinks.mqtt import client as clients
from edge_aec.service.sinks.mqtt import discovery
from edge_aec.service.sinks.mqtt.device import MqttDevice
from edge_aec.service.sinks.mqtt.replay import MissedAlarms
from edge_aec.service.source_status import SourceControl

RENEW_SECONDS = 2  # how often a sensor that is on says so again
LATE_SECONDS = 10  # past this, only an alarm still moves its sensor
_POLL_SECONDS = 0.25
log = logging.getLogger(__name__)


class MqttSink(Sink):
    def __init__(self, config: MqttConfig, node: str, sources: Sequence[SourceControl]) -> None:
        self._topics = discovery.Topics(config, node)
        self._client, broker = clients.make_client(config, f"edge-aec-{node}")
        super().__init__(broker)
        self._devices = {source.name: MqttDevice(source, self._topics) for source in sources}
        self._missed = MissedAlarms()
        self._inbox = deque[Any](maxlen=1000)
        self._connections = 0
        self._greeted = 0
        self._retained: dict[str, str] = {}  # what this connection has left with the broker
        self._announced: dict[str, tuple[object, discovery.Payload]] = {}
        self._renewed = 0.0
        self._accepted = True
        self._client.will_set(self._topics.status, "offline", qos=1, retain=True)
        self._client.on_connect = self._on_connect
        self._client.on_disconnect = self._on_disconnect
        self._client.on_connect_fail = self._on_failure
        self._client.on_message = self._on_message

    def run(self) -> None:
        self._client.loop_start()
        while not self.closing.is_set() or self.queue:
            connected = self._client.is_connected()
            self.queue.wait(RENEW_SECONDS, for_events=connected)
            if self._client.is_connected():
                self._update()
        if self._client.is_connected():
            self._update()
            self._confirm(self._client.publish(self._topics.status, "offline", 1, True))
        self._client.disconnect()

    def _on_connect(
        self, _client: object, _data: object, _flags: object, reason: Any, _: object
    ) -> None:
        self._accepted = not reason.is_failure
        if reason.is_failure:
            self.fault_log.fail(clients.refused(self.name, reason))
        else:
            self._connections += 1
            self.fault_log.fault = None
            log.info("%s: connected; topics are under %s", self.name, self._topics.root)
            self.queue.wake()

    def _on_disconnect(self, *_: object) -> None:
        if self._accepted and not self.closing.is_set():
            self.fault_log.fail(clients.hung_up(self.name))

    def _on_failure(self, *_: object) -> None:
        self.fault_log.fail(clients.unreachable(self.name, sys.exception()))

    def _on_message(self, _client: object, _data: object, message: object) -> None:
        self._inbox.append(message)
        self.queue.wake()

    def _update(self) -> None:
        if self._greeted != self._connections:
            self._greeted = self._connections
            self._forget()
            self._missed.doubt()
            # The subscription comes first, so that it brings what the last run announced.
            root = self._topics.root
            wanted = [self._topics.birth, self._topics.discovery("+")]
            self._client.subscribe(
                [(x, 1) for x in (*wanted, f"{root}/+/+/set", f"{root}/+/+/+/set")]
            )
        while self._inbox:
            self._read(self._inbox.popleft())
        for device in self._devices.values():
            self._announce(device)
        # A source is available before its first event, and until after its last.
        health = [(x.source.status.receiving, x.health()) for x in self._devices.values()]
        self._retain(*(states for receiving, states in health if receiving))
        self._retain({self._topics.status: "online"} if self.queue else {})
        for _ in range(len(self.queue)):
            if self._greeted != self._connections or not self._client.is_connected():
                return
            if event := self.queue.take():
                self._send(event)
        self._retain(*(states for _, states in health), {self._topics.status: "online"})
        if time.monotonic() >= self._renewed + RENEW_SECONDS:
            self._renewed = time.monotonic()
            for device in self._devices.values():
                for label in device.sounding:
                    self._client.publish(device.topic("sound", label), "ON")

    def _forget(self) -> None:
        """Forget what was sent, so that the announcements and then the states are sent again."""
        self._retained.clear()
        self._announced = {key: (None, old) for key, (_, old) in self._announced.items()}
        self._renewed = 0.0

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
                for again in self._missed.home_assistant_is(text == "online"):
                    self._client.publish(*again, qos=1)
        elif steps[-1] == "config":
            if message.retain:
                self._retire(topic, text)
        elif not message.retain:  # a retained command would undo every later one
            for device in (x for x in self._devices.values() if x.key == steps[0]):
                try:
                    device.command(steps[1:-1], text)
                except ConfigError as error:
                    log.error("%s: %s", printable(topic), error)

    def _retire(self, topic: str, announced: str) -> None:
        """Remove what an earlier run announced and this one does not have."""
        ours = {self._topics.discovery(x.key): x for x in self._devices.values()}
        if topic not in ours:
            self._client.publish(topic, "", retain=True)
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
        for topic, state in (item for states in groups for item in states.items()):
            if self._retained.get(topic) != state:
                self._retained[topic] = state
                self._client.publish(topic, state, retain=True)

    def _send(self, event: Event) -> None:
        if (device := self._devices.get(event.source)) is None:
            return  # the end of an event from a source that an earlier run had
        line = event.to_dict()
        sensor = device.topic("sound", event.label)
        if event.kind == "end":
            device.sounding.discard(event.label)
            self._client.publish(sensor, "OFF", retain=True)
        else:
            device.sounding.add(event.label)
            if event.is_a(ALARM) or _age(event) < LATE_SECONDS:
                self._client.publish(sensor, "ON")
            heard = device.topic("heard"), json.dumps({"event_type": event.label} | line)
            self._client.publish(*heard, qos=1)
            if event.is_a(ALARM):
                self._missed.note(heard)
        self._confirm(self._client.publish(device.topic("events"), json.dumps(line), qos=1))

    def _confirm(self, sent: Any) -> None:
        """Wait until the broker has a message.

        One event at a time, so paho's own queue stays short. It resends what is cut off.
        """
        connection = self._connections
        with suppress(RuntimeError):  # the connection was lost first
            while (
                not sent.is_published()
                and self._client.is_connected()
                and connection == self._connections
            ):
                sent.wait_for_publish(_POLL_SECONDS)


def _age(start: Event) -> float:
    """Return the seconds since a start was decided."""
    if start.time is None:
        return 0
    since_onset = datetime.now(UTC) - datetime.fromisoformat(start.time)
    return since_onset.total_seconds() - (start.emitted_at - start.onset)
