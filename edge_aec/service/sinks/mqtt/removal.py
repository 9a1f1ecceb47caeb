"""Clears what a daemon has left with the broker, which removes its devices from Home Assistant."""

import queue
import uuid
from contextlib import closing
from typing import Any, NamedTuple

from edge_aec.config import MqttConfig
from edge_aec.errors import ConfigError, printable
from edge_aec.service.sinks.mqtt.client import KEEPALIVE_SECONDS, BrokerConnection, MqttMessage
from edge_aec.service.sinks.mqtt.discovery import Topics


class Cleared(NamedTuple):
    devices: int
    topics: int


def unpublish(config: MqttConfig, node: str) -> Cleared:
    """Clear the retained topics of a daemon that is stopped."""
    topics = Topics(config, node)
    inbox = queue.SimpleQueue[Any]()
    with closing(BrokerConnection(config, inbox.put)) as connection:
        connection.open(f"edge-aec-unpublish-{uuid.uuid4().hex[:8]}")

        def retained(*filters: str) -> dict[str, bytes]:
            """Read retained messages. They all come before one that is sent after subscribing."""
            end = MqttMessage(topics.of("unpublish", "end"), uuid.uuid4().hex)
            connection.subscribe([end.topic, *filters], qos=0)
            connection.publish(end)
            found: dict[str, bytes] = {}
            try:
                while not connection.fault() and (message := inbox.get(timeout=KEEPALIVE_SECONDS)):
                    if message.payload == end.payload.encode():
                        return found
                    if message.retain:
                        found[message.topic] = message.payload
            except queue.Empty:
                pass
            connection.check()
            fix = "allow this user to read there, in the broker's ACL"
            raise ConfigError(connection.fault() or f"{topics.root} cannot be read; {fix}")

        statuses = retained(Topics(config, "+").status)
        if statuses.get(topics.status) == b"online":
            raise ConfigError(f"{node} is running, and would publish it all again; stop it first")
        cleared: set[str] = set()
        # A broker may cut a long list short, so ask until nothing more comes.
        while found := [x for x in retained(*topics.everything) if x not in cleared]:
            connection.publish(*(MqttMessage(topic, "", retain=True) for topic in found))
            cleared.update(found)
    if not cleared:
        known = ", ".join(printable(topic.split("/")[-2]) for topic in statuses) or "none"
        raise ConfigError(f"the broker has nothing of {node}; give a --name (it has: {known})")
    return Cleared(sum(topic.endswith("/config") for topic in cleared), len(cleared))
