"""Keeps the sources of several daemons apart in one history."""

import fcntl
import itertools
import logging
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from edge_aec.errors import ConfigError, printable
from edge_aec.history import database

log = logging.getLogger(__name__)


@contextmanager
def claim(path: Path, daemon: str, sources: Sequence[str]) -> Iterator[dict[str, str]]:
    """Hold a name for each source that no other running daemon uses in this history.

    A daemon that finds a name taken adds its own to it, and keeps to that in later runs.
    """
    known = set()
    with suppress(ConfigError), database.reading(path) as connection:
        known = {name for (name,) in connection.execute("SELECT DISTINCT source FROM listening")}
    names = {}
    with ExitStack() as stack:
        with suppress(OSError):  # then the history cannot be written either, and says so
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            lock = stack.enter_context(open(f"{os.path.realpath(path)}.lock", "ab"))
            for source in sources:
                own = f"{source} ({daemon})"
                first = [own] if own in known else [source, own]
                more = (f"{source} ({daemon} {number})" for number in itertools.count(2))
                names[source] = next(x for x in itertools.chain(first, more) if _take(lock, x))
                if names[source] != source:
                    stored = printable(names[source])
                    log.info("another daemon's source has this name, so it is stored as %s", stored)
        yield names


def _take(lock: IO[bytes], name: str) -> bool:
    """Lock the one byte that stands for a name."""
    try:
        fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(name.encode()) >> 1)
    except BlockingIOError:
        return False
    return True
