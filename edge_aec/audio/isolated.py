"""A microphone that is read by a child process.

A hung PortAudio call can only be ended with its process, and only a new process sees a card that
was plugged in late without stopping every other stream.
"""

import os
import pickle
import select
import socket
import struct
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import numpy as np

from edge_aec.audio.microphone import Microphone
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, STALL_SECONDS, Block
from edge_aec.errors import DeviceError, EdgeAecError

_START_SECONDS = 30.0  # Python and NumPy, on a board that is busy booting
_BUFFER_BYTES = 1 << 20  # so that a block crosses in one piece; the system may allow less
_HEADER = struct.Struct("5q")  # frames, channels, rate, dropped frames and the size of a note


class IsolatedMicrophone:
    """A microphone that is read by a child process.

    After its first opening it keeps to the same card, whatever number that is given.
    """

    live = True

    def __init__(self, microphone: Microphone) -> None:
        self._microphone = microphone
        self.name = microphone.name

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        ours, theirs = socket.socketpair()
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        ours.settimeout(STALL_SECONDS)  # for the rest of a message that has begun
        with theirs:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # ALSA prints lines of its own at every try
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is the parent's business
            )
        try:
            with ours:
                _write(ours, NOTHING_YET, (self._microphone, seconds))
                yield from self._receive(ours, self._microphone.poll_seconds(seconds))
        except (EOFError, OSError) as error:
            raise DeviceError(
                f"{self.name}: its capture process ended; check ALSA's set-up"
            ) from error
        finally:
            child.kill()
            with suppress(subprocess.TimeoutExpired):  # one that hangs in the driver cannot die
                child.wait(POLL_SECONDS)

    def _receive(self, link: socket.socket, poll_seconds: float) -> Generator[Block, None, None]:
        patience = _START_SECONDS
        waiting = select.poll()
        waiting.register(link, select.POLLIN)
        timeout = POLL_SECONDS
        while patience > 0:
            if not waiting.poll(1000 * timeout):
                patience -= timeout
                timeout = POLL_SECONDS
                yield NOTHING_YET
                continue
            block, note = _read(link)
            if isinstance(note, EdgeAecError):
                raise note
            if len(block.samples):
                if note is not None:
                    self._microphone.device = note
                self._microphone.dropped += block.dropped / block.rate
                patience = STALL_SECONDS
                timeout = poll_seconds
            yield block
        raise DeviceError(f"{self.name} has stalled: its capture process hangs; plug it in again")


def _write(link: socket.socket, block: Block, note: object = None) -> None:
    """Send a block, and perhaps a pickled note. Pickling the samples would copy them four times."""
    pickled = b"" if note is None else pickle.dumps(note)
    header = _HEADER.pack(*block.samples.shape, block.rate, block.dropped, len(pickled))
    parts: list[bytes | memoryview] = [header, np.ascontiguousarray(block.samples).data, pickled]
    if (sent := link.sendmsg(parts)) < _HEADER.size + block.samples.nbytes + len(pickled):
        link.sendall(b"".join(parts)[sent:])


def _read(link: socket.socket) -> tuple[Block, Any]:
    frames, channels, rate, dropped, note_size = _HEADER.unpack(_exactly(link, _HEADER.size))
    samples = np.ndarray((frames, channels), np.float32, _exactly(link, 4 * frames * channels))
    note = pickle.loads(_exactly(link, note_size)) if note_size else None
    return Block(samples, rate, dropped), note


def _exactly(link: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (part := link.recv(size - len(data))):
            raise EOFError
        data += part
    return data


def _serve(link: socket.socket) -> None:
    """Send a microphone's blocks to the parent process.

    Something is sent about every second, so a dead parent is soon noticed.
    """
    _, (microphone, seconds) = _read(link)
    is_named = False
    try:
        for block in microphone.blocks(seconds):
            _write(link, block, None if is_named else microphone.lasting_name)
            is_named = len(block.samples) > 0
    except EdgeAecError as error:
        _write(link, NOTHING_YET, error)


if __name__ == "__main__":
    try:
        _serve(socket.socket(fileno=int(sys.argv[1])))
    finally:
        os._exit(0)
