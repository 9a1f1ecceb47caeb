"""Stands in for systemctl and loginctl: it reads the installed unit, and runs its ExecStart.

It gives the daemon its StateDirectory, its credentials and a socket for `Type=notify`. It confines
nothing. $RIG is its own folder, and the system's folders are below that.
"""

import configparser
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def is_alive(rig):
    with suppress(OSError):
        status = Path(f"/proc/{(rig / 'pid').read_text()}/stat").read_text()
        return status.rpartition(")")[2].split()[0] != "Z"
    return False


def stop(rig):
    if is_alive(rig):
        os.kill(int((rig / "pid").read_text()), signal.SIGTERM)
    while is_alive(rig):
        time.sleep(0.05)


def start(rig, unit):
    parser = configparser.ConfigParser(strict=False, interpolation=None)
    parser.read(unit)
    service = parser["Service"]
    env = {key: value for key, value in os.environ.items() if not key.startswith("XDG_")}
    env["NOTIFY_SOCKET"] = f"@edge-aec-test-{os.getpid()}"
    if "StateDirectory" in service:
        env["STATE_DIRECTORY"] = str(rig / "var/lib" / service["StateDirectory"])
    secrets = []
    for drop_in in Path(f"{unit}.d").glob("*.conf"):
        env["CREDENTIALS_DIRECTORY"] = str(rig / "credentials")
        (rig / "credentials").mkdir(exist_ok=True)
        for line in drop_in.read_text().splitlines():
            if line.startswith("LoadCredential="):
                name, path = line.partition("=")[2].replace("%%", "%").split(":", 1)
                shutil.copy(path, rig / "credentials" / name)
                secrets.append(Path(path))
    words = shlex.split(service["ExecStart"].replace("%%", "%").replace("$$", "$"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.bind(env["NOTIFY_SOCKET"].replace("@", "\0"))
        channel.settimeout(90)
        for path in secrets:  # a dynamic user could not read them
            path.rename(f"{path}.hidden")
        with (rig / "journal").open("a") as journal:
            pipes = {"stdout": subprocess.DEVNULL, "stderr": journal}
            daemon = subprocess.Popen(words, env=env, cwd="/", start_new_session=True, **pipes)
        (rig / "pid").write_text(str(daemon.pid))
        assert channel.recv(100) == b"READY=1"
        for path in secrets:
            Path(f"{path}.hidden").rename(path)


def main(rig, words):
    with (rig / "calls").open("a") as calls:
        print(*words, file=calls)
    units = (
        Path.home() / ".config/systemd/user" if "--user" in words else rig / "etc/systemd/system"
    )
    if "is-active" in words or "is-enabled" in words:
        return 0 if is_alive(rig) else 3
    if (rig / "refused").exists() and (rig / "refused").read_text() in words:
        return "Access denied"
    if "restart" in words:
        stop(rig)
        start(rig, units / words[-1])
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(os.environ["RIG"]), sys.argv[1:]))
