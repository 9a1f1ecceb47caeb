"""The topics of one source, and the message that makes it a device in Home Assistant."""

from collections.abc import Sequence
from typing import Any

from edge_aec import __version__
from edge_aec.config import MqttConfig
from edge_aec.model.model import Model
from edge_aec.service.overrides import is_alarm
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.streaming.selection import taught_labels

OFF_DELAY_SECONDS = 30  # Home Assistant clears a sensor that is not renewed for this long
SOUNDS_ENABLED = 12  # with the eight other entities, a new device has twenty
Payload = dict[str, Any]
_DEVICE_CLASSES = {"smoke_alarm": "smoke", "fire_alarm": "smoke", "co_alarm": "carbon_monoxide"}
_USUAL = ("alarm", "doorbell", "knock", "shatter", "baby_cry", "low_battery", "bark")
_SPARE = ("running_water", "scream", "meow")


class Topics:
    def __init__(self, config: MqttConfig, node: str) -> None:
        self.node = node
        self.root = f"{config.prefix}/{node}"
        self.status = f"{self.root}/status"
        self.birth = f"{config.discovery_prefix}/status"
        self._devices = f"{config.discovery_prefix}/device/edge_aec_{node}"
        self.everything = self.discovery("+"), f"{self.root}/#"

    def of(self, key: str, *rest: str) -> str:
        return "/".join((self.root, key, *rest))

    def discovery(self, key: str) -> str:
        return f"{self._devices}/{key}/config"


def enabled_sounds(model: Model, labels: Sequence[str]) -> list[str]:
    """Choose the sounds whose sensors start out enabled: alarms, the user's own, the most used."""
    rules = zip(model.tree.labels, model.spec.rules, strict=True)
    asked_for = [label for label, rule in rules if not rule.default]
    ranked = dict.fromkeys(
        [*_DEVICE_CLASSES, *sorted(taught_labels(model)), *_USUAL, *asked_for, *_SPARE, *labels]
    )
    return [label for label in ranked if label in labels][:SOUNDS_ENABLED]


def device(
    topics: Topics, key: str, title: str, model: Model, labels: Sequence[str], link: str | None
) -> Payload:
    """Describe a source. Home Assistant heeds `enabled_by_default` only for a new entity."""
    tree = model.tree
    enabled = enabled_sounds(model, labels)
    running = {"topic": topics.status}
    receiving = {"topic": topics.of(key, "audio")}
    unique = f"edge_aec.{topics.node}.{key}"

    def part(platform: str, path: str, name: str, **more: Any) -> tuple[str, Payload]:
        own = {"platform": platform, "name": name, "unique_id": f"{unique}.{path}", "qos": 1}
        return path.replace("/", "_"), own | {"state_topic": topics.of(key, path)} | more

    def control(platform: str, path: str, name: str, **more: Any) -> tuple[str, Payload]:
        more |= {"command_topic": topics.of(key, path, "set"), "entity_category": "config"}
        return part(platform, path, name, availability=[running], **more)

    def problem(path: str, name: str) -> tuple[str, Payload]:
        return part(
            "binary_sensor",
            path,
            name,
            device_class="problem",
            entity_category="diagnostic",
            availability=[running],
            json_attributes_topic=topics.of(key, path, "cause"),
        )

    def mute(label: str) -> tuple[str, Payload]:
        verb, icon = ("Snooze", "alarm-snooze") if is_alarm(tree, label) else ("Mute", "volume-off")
        more = {"icon": f"mdi:{icon}", "enabled_by_default": label == ALARM}
        return control("switch", f"mute/{label}", f"{verb} {tree.name(label)}", **more)

    def sound(label: str) -> tuple[str, Payload]:
        return part(
            "binary_sensor",
            f"sound/{label}",
            tree.name(label),
            device_class=_DEVICE_CLASSES.get(label, "sound"),
            off_delay=OFF_DELAY_SECONDS,
            enabled_by_default=label in enabled,
        )

    parts = [
        *map(sound, labels),
        *map(mute, labels),
        part(
            "sensor",
            "snoozed_until",
            "Alarms snoozed until",
            device_class="timestamp",
            availability=[running],
        ),
        part("event", "heard", "Sound", event_types=list(labels), icon="mdi:ear-hearing"),
        # Not a `sound_pressure`: a microphone's level is not calibrated.
        part("sensor", "level", "Level", unit_of_measurement="dBFS", state_class="measurement"),
        problem("problem", "Microphone problem"),
        problem("fault", "Daemon problem"),
        control("number", "sensitivity", "Sensitivity", min=0.01, max=0.99, step=0.01),
        control("switch", "alarms_only", "Alarms only", icon="mdi:alarm-light"),
    ]
    return {
        "device": {
            "identifiers": [unique],
            "name": title,
            "model": "edge-aec",
            "sw_version": __version__,
            **({"configuration_url": link} if link else {}),
        },
        "origin": {"name": "edge-aec", "sw_version": __version__},
        "availability": [running, receiving],
        "availability_mode": "all",
        "components": dict(parts),
    }


def removals(old: Payload, new: Payload) -> Payload | None:
    """Return the announcement that removes the entities which `new` lacks, if any.

    Home Assistant drops an entity when it is announced with nothing but its platform.
    """
    gone = old["components"].keys() - new["components"].keys()
    stubs = {name: {"platform": old["components"][name]["platform"]} for name in gone}
    return new | {"components": new["components"] | stubs} if gone else None
