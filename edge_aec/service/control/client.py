"""A command's end of the socket."""

import socket
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_aec.errors import AudioError, ConfigError
from edge_aec.service import state
from edge_aec.service.control.address import address_in
from edge_aec.service.control.messages import (
    AskStatus,
    ControlReply,
    ControlRequest,
    DaemonStatus,
    Failure,
    Progress,
)

T = TypeVar("T")
_ANSWER_SECONDS = 600  # teaching on a small board, or many outputs that each time out


class DeclinedError(AudioError):
    """The daemon could not do what was asked, and can be asked again."""


class ControlClient:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        with socket.socket(socket.AF_UNIX) as channel:
            channel.settimeout(_ANSWER_SECONDS)
            try:
                with address_in(folder) as address:
                    channel.connect(address)
            except OSError as error:
                fix = "restart it, and run this as its user"
                raise ConfigError(
                    f"{self.name} does not answer ({error.strerror}); {fix}"
                ) from None
            self._file = channel.makefile("rwb", buffering=0)

    def close(self) -> None:
        self._file.close()

    def status(self) -> DaemonStatus:
        return self.ask(AskStatus(), DaemonStatus)

    def ask(
        self,
        request: ControlRequest,
        wanted: type[T],
        show: Callable[[Progress], None] = lambda _: None,
    ) -> T:
        try:
            self._file.write(msgspec.json.encode(request) + b"\n")
            for line in self._file:
                reply = msgspec.json.decode(line, type=ControlReply)
                if isinstance(reply, wanted):
                    return reply
                if isinstance(reply, Failure):
                    raise DeclinedError(reply.message)
                if isinstance(reply, Progress):
                    show(reply)
        except (OSError, msgspec.DecodeError):
            pass
        raise AudioError(f"{self.name} has stopped answering; see its log, and restart it")


def running_daemons(root: Path) -> list[Path]:
    """Return the folders of the daemons that run with this state folder."""
    return list(filter(state.is_running, state.daemon_folders(root)))
