"""Lets Ctrl-C, SIGTERM and a closed terminal end open events before the process ends."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 10


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Let a block finish before Ctrl-C, SIGTERM or a closed terminal ends the command."""
    caught = []
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    old = [signal.signal(x, lambda number, _: caught.append(number)) for x in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, old, strict=True):
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


def stop_on_signal() -> threading.Event:
    """Return a flag that SIGINT, SIGTERM and SIGHUP set.

    Repeats are ignored, since `timeout` and `sudo` send each signal twice.
    """
    stop = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under `nohup`
        numbers.append(signal.SIGHUP)

    def handle(_number: int, _frame: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(_GRACE_SECONDS)  # ends a process that is stuck writing to a full pipe
        stop.set()

    for number in numbers:
        signal.signal(number, handle)
    return stop
