"""Where an installation keeps its files: in the system's folders, or in one user's."""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import edge_aec

UNIT = "edge-aec.service"
ETC = Path("/etc")
SYSTEM_STATE = Path("/var/lib/edge-aec")
HOMES = "/home", "/root", "/run/user"  # which the system unit's ProtectHome hides


class InstallLayout(NamedTuple):
    is_system: bool
    folder: Path  # of the configuration and the secrets
    unit: Path

    @property
    def config(self) -> Path:
        return self.folder / "config.toml"

    @property
    def systemctl(self) -> list[str]:
        return ["systemctl"] if self.is_system else ["systemctl", "--user"]


def system_layout() -> InstallLayout:
    return InstallLayout(True, ETC / "edge-aec", ETC / "systemd/system" / UNIT)


def shared_card_file() -> Path:
    return ETC / "alsa/conf.d/60-edge-aec.conf"


def user_layout() -> InstallLayout:
    base = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    return InstallLayout(False, base / "edge-aec", base / "systemd/user" / UNIT)


def installed() -> InstallLayout | None:
    """Return the layout that has a configuration: the user's own, or else the system's."""
    return next((x for x in (user_layout(), system_layout()) if os.path.exists(x.config)), None)


def is_in_a_home() -> bool:
    """Tell whether this program lies where a system service could not read it."""
    parts = sys.executable, os.path.realpath(sys.executable), edge_aec.__file__
    return any(map(is_hidden, parts))


def is_hidden(path: str) -> bool:
    return any(Path(path).is_relative_to(home) for home in HOMES)
