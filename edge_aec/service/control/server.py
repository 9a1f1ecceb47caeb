"""The daemon's end of the socket. Until someone connects, it only notes which alarms are open."""

import os
import select
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge_aec.events import Event
from edge_aec.service.control.address import NAME, address_in
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.event_queue import ALARM

_RETRY_SECONDS = 5


class ControlServer(Sink):
    """Calls `serve` with each connection, on a thread of its own."""

    def __init__(self, folder: Path, serve: Callable[[socket.socket], None]) -> None:
        super().__init__("control socket")
        self.open_alarms: dict[tuple[str, int], Event] = {}
        self.on_alarm: Callable[[Event], None] = lambda _: None
        self.testing = threading.Lock()  # held while a user is asked to make a sound
        self._folder = folder
        self._serve = serve
        self._waker, self._woken = socket.socketpair()

    def accept(self, events: list[Event]) -> None:
        for event in events:
            if event.is_a(ALARM) and event.kind == "start":
                self.open_alarms[event.source, event.id] = event
                self.on_alarm(event)
            else:
                self.open_alarms.pop((event.source, event.id), None)

    def close(self) -> None:
        super().close()
        self._waker.close()

    def run(self) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            if self._bind(listener):
                while select.select([listener, self._woken], [], [])[0] == [listener]:
                    connection, _ = listener.accept()
                    threading.Thread(target=self._serve, args=[connection], daemon=True).start()
                with suppress(OSError):
                    (self._folder / NAME).unlink()
        self._woken.close()

    def _bind(self, listener: socket.socket) -> bool:
        """Listen once the folder can be written. That it cannot is the folder's own fault."""
        while not self.closing.is_set():
            with suppress(OSError), address_in(self._folder) as address:
                Path(address).unlink(missing_ok=True)
                listener.bind(address)
                os.chmod(address, 0o600)
                listener.listen()
                return True
            self.closing.wait(_RETRY_SECONDS)
        return False
