"""Where the daemon keeps what must outlast it."""

import fcntl
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

import msgspec

from edge_aec.config import Config
from edge_aec.errors import ConfigError
from edge_aec.ontology import digest

T = TypeVar("T")
log = logging.getLogger(__name__)


class Stored(msgspec.Struct, frozen=True):
    format: int = 1


def state_folder(configured: str | None) -> Path:
    """Return the configured state folder, or systemd's, or the XDG one."""
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(configured or os.environ.get("STATE_DIRECTORY") or Path(home, "edge-aec"))


def history_file(config: Config) -> Path:
    given = config.history and config.history.file
    return Path(given) if given else state_folder(config.state_folder) / "history.sqlite"


def taught_file(config: Config) -> Path:
    """Return the file that the web page teaches: the configured model, or a copy."""
    return Path(
        config.model or state_folder(config.state_folder) / f"taught.{config.backend or 'tflite'}"
    )


def default_name(source: str) -> str:
    """Return a name that is particular to this machine and source.

    Two boards are often both `raspberrypi`, and one board may run a daemon for each source.
    """
    machine = ""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_text()
    return f"{socket.gethostname()} {digest(machine + source)}"


def claim(folder: Path) -> IO[bytes] | None:
    """Lock a state folder.

    The folder is this process's while the file is open. None if nothing can be stored there.
    """
    try:
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        lock = (folder / "lock").open("ab")
    except OSError as error:
        fix = "controls will not outlast a restart; set state_folder"
        log.error("%s: %s, so %s", folder, error.strerror, fix)
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise ConfigError(
            f"{folder.name} is running already; stop it, or give this one another --name"
        ) from None
    return lock


def load(path: Path, schema: type[T]) -> T:
    """Read a stored file, or return the defaults if there is none.

    A damaged file must not keep the daemon from listening, so it is set aside.
    """
    try:
        content = path.read_bytes() or b"{}"
        if msgspec.json.decode(content, type=Stored).format > Stored().format:
            raise ConfigError(f"{path}: a newer release wrote it; upgrade edge-aec")
        return msgspec.json.decode(content, type=schema)
    except (FileNotFoundError, NotADirectoryError):
        return schema()
    except (OSError, msgspec.DecodeError, UnicodeError) as error:
        log.error("%s: cannot be read (%s), so it is set aside as .damaged", path, error)
        with suppress(OSError):
            path.replace(path.with_suffix(".damaged"))
        return schema()
