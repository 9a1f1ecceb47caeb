"""The text of the systemd units. firmware_configs/ holds a copy of the system's."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from edge_aec.config import NO_CREDENTIAL, Config, credential_name
from edge_aec.errors import ConfigError
from edge_aec.service.install.layout import UNIT

OURS = "# `edge-aec setup` rewrites a file that has this line."
HEADER = f"{OURS} Use `systemctl edit edge-aec`.\n"
_COMMON = """\
[Unit]
Description=edge-aec, the sound event detector
# It waits for neither the network nor the microphone: it finds both when they come.
StartLimitIntervalSec=0
{order}
[Service]
Type=notify
ExecStart={command}
# The events would be a record of the household; switch the history on if you want one.
StandardOutput=null
StandardError=journal
SyslogIdentifier=edge-aec
Restart=always
RestartSec=5
# A mistake in the configuration does not mend itself.
RestartPreventExitStatus=2
WatchdogSec=60
WatchdogSignal=SIGKILL
TimeoutStopSec=15
# Its capture processes must outlive the first signal, or stopping would look like a fault.
KillMode=mixed
UMask=0077
{confinement}
[Install]
WantedBy={target}
"""
_SYSTEM_ORDER = """\
# DeviceAllow drops a group of devices whose module is not loaded yet.
Wants=modprobe@snd.service
After=modprobe@snd.service
"""
_SYSTEM_CONFINEMENT = """
EnvironmentFile=-/etc/edge-aec/secrets
StateDirectory=edge-aec
StateDirectoryMode=0700
DynamicUser=yes
SupplementaryGroups=audio
DevicePolicy=closed
DeviceAllow=char-alsa rw
CapabilityBoundingSet=
LockPersonality=yes
ProtectControlGroups=yes
ProtectHome=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK AF_UNIX
RestrictNamespaces=yes
SystemCallFilter=@system-service
SystemCallFilter=~@privileged
SystemCallErrorNumber=EPERM
# Left out: MemoryDenyWriteExecute stops PortAudio's callback, ProcSubset hides /proc/asound,
# and SystemCallArchitectures can stop a 32-bit system on a 64-bit kernel.
"""


def unit_text(is_system: bool, program: Sequence[str], config: Path) -> str:
    words = *program, "listen", "--config", str(config)
    return HEADER + _COMMON.format(
        command=" ".join(map(_quoted, words)),
        order=_SYSTEM_ORDER if is_system else "",
        confinement=_SYSTEM_CONFINEMENT if is_system else "",
        target="multi-user.target" if is_system else "default.target",
    )


def credentials_text(paths: Sequence[str]) -> str:
    """Return the drop-in that gives the system service copies of files that only root may read.

    Without the stand-in, systemd would not start the service once one of the files is gone.
    """
    text = f"{HEADER}[Service]\n"
    for path in paths:
        text += f"LoadCredential={credential_name(path)}:{path}\n"
        text += f"SetCredential={credential_name(path)}:{NO_CREDENTIAL}\n"
    return text.replace("%", "%%")


def is_ours_to_change(path: Path, text: str) -> bool:
    if not path.exists():
        return True
    old = path.read_text(errors="replace")
    return old.startswith(OURS) and old != text


def secret_files(config: Config) -> list[str]:
    paths = [config.notify_file, config.heartbeat_file, config.mqtt.password_file]
    paths += [config.mqtt.ca_file, config.mqtt.cert_file, config.mqtt.key_file]
    paths += [config.frigate.password_file if config.frigate else None]
    paths += [config.web.token_file if config.web else None]
    paths += [source.password_file for source in config.sources.values()]
    paths += [x for rule in config.rules.values() for x in (rule.notify_file, rule.headers_file)]
    return [*dict.fromkeys(filter(None, paths))]


def verify(text: str) -> None:
    """Have systemd check a unit before it is installed."""
    if not shutil.which("systemd-analyze"):
        return
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, UNIT)).write_text(text)
        command = ["systemd-analyze", "verify", "--recursive-errors=no", str(path)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        said = result.stderr.strip().rpartition("\n")[2]
        raise ConfigError(f"systemd refuses the unit ({said}); use --service none")


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w/.=-]+", word):
        return word
    escaped = re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%").replace("$", "$$")
    return f'"{escaped}"'
