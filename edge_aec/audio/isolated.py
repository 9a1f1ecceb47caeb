"""A microphone that is read by a child process.

A hung PortAudio call can only be ended with its process, and only a new process sees a card that
was plugged in late without stopping every other stream.
"""

import os
import pickle
import select
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

import numpy as np

from edge_aec.audio.microphone import Microphone
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, STALL_SECONDS, Block
from edge_aec.errors import DeviceError, EdgeAecError

_START_SECONDS = 30.0  # Python and NumPy, on a board that is busy booting


class IsolatedMicrophone:
    """A microphone that is read by a child process.

    After its first opening it keeps to the same card, whatever number that is given.
    """

    live = True

    def __init__(self, microphone: Microphone) -> None:
        self._microphone = microphone
        self.name = microphone.name

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        ours, theirs = Pipe()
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
                ours.send((self._microphone, seconds))
                yield from self._receive(ours)
        except (EOFError, OSError) as error:
            raise DeviceError(
                f"{self.name}: its capture process ended; check ALSA's set-up"
            ) from error
        finally:
            child.kill()
            with suppress(subprocess.TimeoutExpired):  # one that hangs in the driver cannot die
                child.wait(POLL_SECONDS)

    def _receive(self, connection: Connection) -> Generator[Block, None, None]:
        patience = _START_SECONDS
        waiting = select.poll()  # cheaper than the connection's own
        waiting.register(connection, select.POLLIN)
        while patience > 0:
            if not waiting.poll(1000 * POLL_SECONDS):
                patience -= POLL_SECONDS
                yield NOTHING_YET
            elif isinstance(message := connection.recv(), EdgeAecError):
                raise message
            else:
                samples, channels, rate, dropped, lasting_name = message
                if samples:
                    self._microphone.device = lasting_name
                    patience = STALL_SECONDS
                yield Block(np.frombuffer(samples, np.float32).reshape(-1, channels), rate, dropped)
        raise DeviceError(f"{self.name} has stalled: its capture process hangs; plug it in again")


def _serve(connection: Connection) -> None:
    """Send a microphone's blocks to the parent process.

    Something is sent several times a second, so a dead parent is soon noticed.
    """
    microphone, seconds = connection.recv()
    try:
        for samples, *rest in microphone.blocks(seconds):  # plain values pickle far faster
            plain = samples.tobytes(), samples.shape[1], *rest, microphone.lasting_name
            connection.send_bytes(pickle.dumps(plain))
    except EdgeAecError as error:
        connection.send(error)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    finally:
        os._exit(0)
