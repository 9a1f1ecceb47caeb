"""Lets Ctrl-C, SIGTERM and a closed terminal end open events before the process ends."""

import signal
import threading

_GRACE_SECONDS = 10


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
