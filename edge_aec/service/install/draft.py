"""The configuration as `setup` changes it. Nothing is on disk until `save`."""

import os
import stat
from pathlib import Path
from typing import Any

import tomlkit

from edge_aec.config import Config, parse_config, read_config, read_secret
from edge_aec.service.install.layout import SYSTEM_STATE, InstallLayout, shared_card_file
from edge_aec.service.install.unit import is_ours_to_change
from edge_aec.service.sinks.alerts.routes import addresses_in
from edge_aec.utils.files import write_whole

_NEW = "# docs/configuration.md lists every key. `edge-aec setup` keeps your changes.\nformat = 1\n"


class ConfigDraft:
    """Keeps the comments and the order of a file that is there."""

    def __init__(self, layout: InstallLayout) -> None:
        self._layout = layout
        self.is_system = layout.is_system
        self._alsa: dict[Path, str] = {}
        self._secrets: dict[Path, str] = {}
        self._old = ""
        if os.path.exists(layout.config):
            read_config([layout.config])  # raises for a mistake, before any question is asked
            self._old = layout.config.read_text("utf-8-sig")
        self._document: Any = tomlkit.parse(self._old or _NEW)
        if not self._old and layout.is_system:  # so that `report` finds the service's files
            self._document["state_folder"] = str(SYSTEM_STATE)
        elif not self._old and (base := os.environ.get("XDG_STATE_HOME")):
            self._document["state_folder"] = os.path.join(base, "edge-aec")  # systemd may lack it

    @property
    def config(self) -> Config:
        return parse_config(self._document.unwrap(), self._layout.config)

    @property
    def changed_paths(self) -> list[Path]:
        is_changed = tomlkit.dumps(self._document) != self._old
        return [*self._secrets, *self._alsa, *([self._layout.config] if is_changed else [])]

    def addresses(self) -> list[str]:
        config = self.config
        return [*config.notify, *addresses_in(self._secret(config.notify_file))]

    def set_microphone(self, room: str, device: str | int) -> None:
        sources = self._document.setdefault("sources", tomlkit.table(is_super_table=True))
        if room in sources:
            sources[room].pop("input", None)
            sources[room]["device"] = device
        else:
            sources[room] = {"device": device}

    def set_shared_card(self, text: str) -> None:
        if is_ours_to_change(shared_card_file(), text):
            self._alsa[shared_card_file()] = text

    def add_address(self, address: str) -> None:
        if address not in self.addresses():
            self._document.setdefault("notify_file", "notify")
            path = self.config.notify_file
            self._set_secret(path, f"{self._secret(path)}\n{address}".strip())

    def set_heartbeat(self, url: str) -> None:
        self._document.pop("heartbeat", None)
        self._document.setdefault("heartbeat_file", "heartbeat")
        self._set_secret(self.config.heartbeat_file, url)

    def set_broker(self, url: str, password: str | None) -> None:
        table = self._document.setdefault("mqtt", tomlkit.table())
        table["url"] = url
        if password is None:
            table.pop("password_file", None)
        else:
            table.setdefault("password_file", "mqtt-password")
            self._set_secret(self.config.mqtt.password_file, password)

    def save(self) -> None:
        """Write the secrets first, so that no configuration ever names one that is not there."""
        layout = self._layout
        if not layout.folder.exists():
            layout.folder.mkdir(0o700, parents=True)
            layout.folder.chmod(0o755 if layout.is_system else 0o700)
        for path, text in self._secrets.items():
            write_with_mode(path, f"{text}\n", 0o600)
        for path, text in self._alsa.items():
            write_with_mode(path, text, 0o644)
        if layout.config in self.changed_paths:
            mode = 0o644 if layout.is_system else 0o600
            mode = stat.S_IMODE(layout.config.stat().st_mode) if self._old else mode
            write_with_mode(layout.config, tomlkit.dumps(self._document), mode)

    def _secret(self, path: str | None) -> str:
        if path and Path(path) in self._secrets:
            return self._secrets[Path(path)]
        return (read_secret(path) or "") if path and os.path.exists(path) else ""

    def _set_secret(self, path: str | None, text: str) -> None:
        if path and text != self._secret(path):
            self._secrets[Path(path)] = text


def write_with_mode(path: Path, text: str, mode: int) -> None:
    """Write a file whole. It is never open to more users than `mode` says, even for an instant."""
    path = path.resolve()
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    mask = os.umask(0o777 & ~mode)
    try:
        write_whole(path, text.encode())
    finally:
        os.umask(mask)
