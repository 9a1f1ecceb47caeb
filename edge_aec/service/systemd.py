"""Tells systemd that the daemon is ready, alive or stopping."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    """Send systemd a message. This does nothing outside a unit of `Type=notify`."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.setblocking(False)
            channel.sendto(message.encode(), f"\0{address[1:]}" if address[0] == "@" else address)
