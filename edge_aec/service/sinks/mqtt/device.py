"""What one source's topics should say now, and what commands to them do."""

import json
import math
import time
from datetime import UTC, datetime

from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.service.sinks.delivery import identity
from edge_aec.service.sinks.event_queue import ALARM
from edge_aec.service.sinks.mqtt import discovery
from edge_aec.service.source_status import SourceControl

LEVEL_SECONDS = 10  # Home Assistant records every change
REPEAT_SECONDS = 60
_SWITCH = {"ON": True, "OFF": False}


def on_off(on: object) -> str:
    return "ON" if on else "OFF"


class MqttDevice:
    def __init__(self, source: SourceControl, topics: discovery.Topics, link: str | None) -> None:
        self.source = source
        self.key = source.settings.key
        self._topics = topics
        self._link = link
        self._first_onsets: dict[str, float] = {}  # of each sound's last start that was no repeat
        self._open: dict[object, str] = {}
        self._level = "None"
        self._level_due = 0.0

    @property
    def sounding(self) -> set[str]:
        return set(self._open.values())

    def start(self, event: Event) -> None:
        self._open[identity(event)] = event.label
        if not self.is_repeat(event):
            self._first_onsets[event.label] = event.onset

    def is_repeat(self, start: Event) -> bool:
        """Tell whether a start is no news, as it follows another so closely. An alarm always is."""
        first = self._first_onsets.get(start.label, -math.inf)
        return start.onset - first < REPEAT_SECONDS and not start.is_a(ALARM)

    def end(self, event: Event) -> bool:
        """Note an end, and tell whether its sound is now quiet. A late end may find it on again."""
        self._open.pop(identity(event), None)
        return event.label not in self.sounding

    def topic(self, *rest: str) -> str:
        return self._topics.of(self.key, *rest)

    def announcement(self) -> discovery.Payload:
        now = self.source.settings.current()
        return discovery.device(
            self._topics, self.key, self.source.title, now.model, now.labels, self._link
        )

    def setting_states(self) -> dict[str, str]:
        """Return the state of each control and each quiet sound, by topic.

        All are retained, and a sound's is always OFF: only a live message says ON.
        """
        now = self.source.settings.current()
        states = {f"mute/{x}": on_off(now.muted_by(x)) for x in now.labels}
        states |= {f"sound/{x}": "OFF" for x in now.labels if x not in self.sounding}
        states["sensitivity"] = str(min(0.99, max(0.01, now.sensitivity)))
        states["alarms_only"] = on_off(now.overrides.alarms_only)
        end = max(now.overrides.snoozed.values(), default=None)
        states["snoozed_until"] = (
            datetime.fromtimestamp(end, UTC).isoformat("T", "seconds") if end else "None"
        )
        return {self.topic(path): state for path, state in states.items()}

    def health(self, faults: dict[str, str]) -> dict[str, str]:
        status = self.source.status
        if status.receiving and time.monotonic() >= self._level_due:
            self._level = f"{self.source.level():.0f}"
            self._level_due = time.monotonic() + LEVEL_SECONDS
        states = {
            "level": self._level,
            "problem/cause": json.dumps({"cause": status.problem, "deaf": bool(status.problem)}),
            "problem": on_off(status.problem),
            "fault/cause": json.dumps({"cause": " | ".join(faults.values()) or None}),
            "fault": on_off(faults),
            "audio": "online" if status.receiving else "offline",
        }
        return {self.topic(path): state for path, state in states.items()}

    def command(self, path: list[str], text: str) -> None:
        settings = self.source.settings
        switch = _SWITCH.get(text.strip().upper())
        match path:
            case ["sensitivity"]:
                try:
                    settings.set_sensitivity(float(text))
                except ValueError:
                    raise ConfigError("not a number; send one between 0 and 1") from None
            case ["mute", label] if switch:
                settings.mute(label)
            case ["mute", label] if switch is not None:
                settings.unmute(label)
            case ["alarms_only"] if switch is not None:
                settings.set_alarms_only(switch)
            case _:
                raise ConfigError("no such command; a switch takes ON or OFF")
