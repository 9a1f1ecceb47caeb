"""Where the daemon keeps what must outlast it."""

import fcntl
import glob
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from edge_aec.config import Config
from edge_aec.errors import ConfigError
from edge_aec.ontology import digest, slug
from edge_aec.service.faults import Faults

_LOCK_ATTEMPTS = 5  # `doctor` takes the lock for an instant


def state_folder(configured: str | None) -> Path:
    """Return the configured state folder, or systemd's, or the XDG one."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(configured or os.environ.get("STATE_DIRECTORY") or Path(home, "edge-aec"))


def daemon_folder(config: Config, name: str) -> Path:
    """Return the folder of the daemon of that name."""
    return state_folder(config.state_folder) / slug(name)


def daemon_folders(root: Path) -> list[Path]:
    """List the folder of every daemon that has run with this state folder."""
    return sorted(map(Path, glob.glob(f"{glob.escape(str(root))}/*/")))


def history_file(config: Config) -> Path:
    given = config.history and config.history.file
    return Path(given) if given else state_folder(config.state_folder) / "history.sqlite"


def demo_history(history: Path) -> Path:
    """Return the file that keeps the demo's events out of a real history."""
    return history.parent / f"{history.stem}.demo{history.suffix}"


def taught_file(config: Config) -> Path:
    """Return the file that the web page teaches: the configured model, or a copy."""
    return Path(
        config.model or state_folder(config.state_folder) / f"taught.{config.backend or 'tflite'}"
    )


def daemon_name(config: Config, source: str) -> str:
    """Return the configured name, or one that is particular to this machine and source.

    Two boards are often both `raspberrypi`, and one board may run a daemon for each source.
    """
    machine = ""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_text()
    return config.name or f"{socket.gethostname()} {digest(machine + source)}"


def make_folder(folder: Path) -> None:
    """Make a daemon's folder, which only its user may read."""
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)


def is_running(folder: Path) -> bool:
    """Tell whether a daemon holds this folder."""
    try:
        with open(os.open(folder / "lock", os.O_RDONLY | os.O_NONBLOCK), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


class FolderLock:
    """Holds a daemon's folder until it is closed. One that cannot be written is a fault."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        self._folder = folder
        self._lock: IO[bytes] | None = None
        self._fault_log = faults.add("state folder", review=self._try_again)
        for _ in range(_LOCK_ATTEMPTS):
            with suppress(BlockingIOError):
                self._claim()
                return
            time.sleep(0.05)
        raise ConfigError(
            f"{folder.name} is running already; stop it, or give this one another --name"
        )

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def _try_again(self) -> None:
        if not self._lock:
            with suppress(BlockingIOError):
                self._claim()

    def _claim(self) -> None:
        try:
            make_folder(self._folder)
            flags = os.O_RDWR | os.O_CREAT | os.O_NONBLOCK
            with open(os.open(self._folder / "lock", flags, 0o600), "wb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._lock = os.fdopen(os.dup(lock.fileno()), "wb")
        except BlockingIOError:
            raise
        except OSError as error:
            lost = "controls and undelivered alarms will not outlast a restart"
            fix = "check the disk, or set state_folder"
            self._fault_log.fail(f"{self._folder}: {error.strerror}, so {lost}; {fix}")
        else:
            self._fault_log.recover(f"{self._folder}: it can be written again")
