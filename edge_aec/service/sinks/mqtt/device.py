"""What one source's topics should say now, and what commands to them do."""

import json
import time

from edge_aec.errors import ConfigError
from edge_aec.service.sinks.mqtt import discovery
from edge_aec.service.source_worker import SourceWorker

LEVEL_SECONDS = 10  # Home Assistant records every change
_SWITCH = {"ON": True, "OFF": False}


def on_off(on: object) -> str:
    return "ON" if on else "OFF"


class MqttDevice:
    def __init__(self, ear: SourceWorker, topics: discovery.Topics) -> None:
        self.ear, self.key, self._topics = ear, ear.tuning.key, topics
        self.sounding: set[str] = set()
        self._level, self._level_due = "None", 0.0

    def topic(self, *rest: str) -> str:
        return self._topics.of(self.key, *rest)

    def announcement(self) -> discovery.Payload:
        now = self.ear.tuning.current()
        return discovery.device(self._topics, self.key, self.ear.title, now.model.tree, now.labels)

    def settings(self) -> dict[str, str]:
        """By topic. All are retained, and a sound's is always OFF: only a live message says ON."""
        now = self.ear.tuning.current()
        states = {f"mute/{x}": on_off(x in now.changes.muted) for x in now.labels}
        states |= {f"sound/{x}": "OFF" for x in now.labels if x not in self.sounding}
        states["sensitivity"] = str(min(0.99, max(0.01, now.selection["sensitivity"])))
        states["alarms_only"] = on_off(now.changes.alarms_only)
        return {self.topic(path): state for path, state in states.items()}

    def health(self) -> dict[str, str]:
        status = self.ear.status
        if status.hearing and time.monotonic() >= self._level_due:
            self._level = f"{self.ear.watchdog.level():.0f}"
            self._level_due = time.monotonic() + LEVEL_SECONDS
        states = {
            "level": self._level,
            "problem/cause": json.dumps({"cause": status.problem}),
            "problem": on_off(status.problem),
            "audio": "online" if status.hearing else "offline",
        }
        return {self.topic(path): state for path, state in states.items()}

    def command(self, path: list[str], text: str) -> None:
        tuning, switch = self.ear.tuning, _SWITCH.get(text.strip().upper())
        match path:
            case ["sensitivity"]:
                try:
                    tuning.set_sensitivity(float(text))
                except ValueError:
                    raise ConfigError("not a number; send one between 0 and 1") from None
            case ["mute", label] if switch is not None:
                tuning.set_muted(label, switch)
            case ["alarms_only"] if switch is not None:
                tuning.set_alarms_only(switch)
            case _:
                raise ConfigError("no such command; a switch takes ON or OFF")
