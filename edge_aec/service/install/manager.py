"""Installs and starts the service, through systemd's own commands."""

import os
import subprocess
import sys
from pathlib import Path

from edge_aec.audio import sound_server
from edge_aec.config import Config
from edge_aec.errors import AudioError, ConfigError
from edge_aec.service.install import layout as layouts
from edge_aec.service.install.draft import ConfigDraft, write_with_mode
from edge_aec.service.install.layout import UNIT, InstallLayout
from edge_aec.service.install.unit import (
    credentials_text,
    is_ours_to_change,
    secret_files,
    unit_text,
    verify,
)

NEEDS_USER_SERVICE = (
    "a system service cannot reach your PipeWire or PulseAudio; "
    "run setup without sudo and with --service user, or give --share dsnoop"
)


def choose_layout(wanted: str | None) -> InstallLayout:
    """Choose the system's folders for root, if a system service can read this program."""
    system = layouts.system_layout()
    user = layouts.user_layout()
    is_root = os.geteuid() == 0
    if wanted == "user":
        return user
    found = layouts.installed()
    is_sudo = is_root and "SUDO_USER" in os.environ
    is_natural = found is None and is_root and (is_sudo or not layouts.is_in_a_home())
    if wanted != "system" and found != system and not is_natural:
        return user
    if not is_root:
        raise ConfigError("the system service is set up by root; use sudo, or give --service user")
    if layouts.is_in_a_home() and not system.unit.exists():
        fix = "run this without sudo, or install edge-aec in /opt"
        raise ConfigError(f"a system service cannot run a program in a home folder; {fix}")
    return system


class ServiceManager:
    def __init__(self, layout: InstallLayout) -> None:
        self._layout = layout

    @property
    def is_available(self) -> bool:
        return not _call(*self._layout.systemctl, "show", "--property=Version")

    @property
    def is_running(self) -> bool:
        systemctl = self._layout.systemctl
        return not any(_call(*systemctl, x, "--quiet", UNIT) for x in ("is-enabled", "is-active"))

    def changes(self, draft: ConfigDraft) -> dict[Path, str]:
        """Return the unit files to write, checked by systemd. Those of the user's own stay."""
        layout = self._layout
        program = sys.executable, "-P", "-m", "edge_aec"
        wanted = {layout.unit: unit_text(layout.is_system, program, layout.config)}
        if layout.is_system:
            _check_within_reach(draft.config)
            secrets = credentials_text(secret_files(draft.config))
            wanted[Path(f"{layout.unit}.d/secrets.conf")] = secrets
        changed = {path: text for path, text in wanted.items() if is_ours_to_change(path, text)}
        if changed:
            verify("".join(wanted.values()))
        return changed

    def start(self, files: dict[Path, str]) -> None:
        for path, text in files.items():
            write_with_mode(path, text, 0o644)
        systemctl = self._layout.systemctl
        for words in ["daemon-reload"], ["enable", UNIT], ["restart", UNIT]:
            if fault := _call(*systemctl, *words):
                unit = "--unit" if self._layout.is_system else "--user-unit"
                fix = f"see `journalctl {unit} edge-aec`, and run setup again"
                raise AudioError(f"`systemctl {words[0]}` failed ({fault}); {fix}")

    def start_at_boot(self) -> str | None:
        """Let a user's service run while nobody is logged in. Return the fix if that is refused."""
        user = str(os.geteuid())
        if self._layout.is_system or not _call("loginctl", "enable-linger", user):
            return None
        return f"it stops when you log out; run `sudo loginctl enable-linger {user}`"


def _check_within_reach(config: Config) -> None:
    """Refuse what root can use and the system service cannot."""
    if config.model and layouts.is_hidden(os.path.realpath(config.model)):
        fix = "copy it to /opt, and change `model` in the configuration"
        raise ConfigError(f"a system service cannot read {config.model}, in a home folder; {fix}")
    if any(str(x.device).startswith(sound_server.PREFIX) for x in config.sources.values()):
        raise ConfigError(NEEDS_USER_SERVICE)


def _call(*words: str) -> str | None:
    """Run a command out of Ctrl-C's reach, and return what it said if it failed."""
    try:
        result = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        return f"{words[0]}: {error.strerror}"
    if not result.returncode:
        return None
    return result.stderr.strip().partition("\n")[0] or f"code {result.returncode}"
