"""Lets Ctrl-C and SIGTERM end open events before the process ends."""

import signal
import threading

_GRACE_SECONDS = 10


def stop_on_signal() -> threading.Event:
    """Return a flag that SIGINT and SIGTERM set.

    Repeats are ignored, since `timeout` and `sudo` send each signal twice.
    """
    stop = threading.Event()

    def handle(_number: int, _frame: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        signal.alarm(_GRACE_SECONDS)  # ends a process that is stuck writing to a full pipe
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
