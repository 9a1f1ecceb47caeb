"""Where a daemon's socket is: in its state folder, which only its user may enter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NAME = "control"
_LONGEST = 100  # bytes in a socket's path


@contextmanager
def address_in(folder: Path) -> Iterator[str]:
    """Yield a path to the socket that is short enough to bind or connect to."""
    if len(os.fsencode(folder / NAME)) <= _LONGEST:
        yield str(folder / NAME)
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{NAME}"
    finally:
        os.close(descriptor)
