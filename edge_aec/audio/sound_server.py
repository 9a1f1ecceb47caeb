"""A microphone of PipeWire or PulseAudio as a source, so that other programs can use it too."""

import os
import time
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from edge_aec.audio.libpulse import SAMPLE_BYTES, Connection, ServerSource
from edge_aec.audio.microphone import OPEN_SECONDS, Microphone
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, STALL_SECONDS, Block, pick_channel
from edge_aec.errors import DeviceError

PREFIX = "pulse:"


def is_running() -> bool:
    """Tell whether this user seems to have a sound server, without connecting to it."""
    folder = os.environ.get("XDG_RUNTIME_DIR")
    return "PULSE_SERVER" in os.environ or bool(folder and os.path.exists(f"{folder}/pulse/native"))


def list_microphones() -> list[ServerSource]:
    with closing(Connection()) as connection:
        return _microphones(connection)


def resolve(wanted: str, microphones: Sequence[ServerSource]) -> ServerSource:
    """Find the microphone with that name, or the only one whose name or description holds it."""
    word = wanted.removeprefix(PREFIX).casefold()
    matches = [x for x in microphones if x.name.casefold() == word]
    if not matches and "." not in word:  # a whole name is also a part of its twin's
        matches = [x for x in microphones if word in f"{x.name} {x.description}".casefold()]
    if len(matches) == 1:
        return matches[0]
    problem = "fits several inputs; give a whole name" if matches else "is missing; plug it in"
    found = ", ".join(PREFIX + x.name for x in microphones) or "none"
    raise DeviceError(f"{wanted} {problem}; microphones of the sound server: {found}")


def source_for(microphone: Microphone) -> "Microphone | ServerMicrophone":
    """Return a microphone as it is, unless its device is `pulse:NAME`."""
    return ServerMicrophone(microphone) if microphone.name.startswith(PREFIX) else microphone


class ServerMicrophone:
    """Hears the microphone that `pulse:NAME` means, and fails rather than hear another input."""

    live = True

    def __init__(self, microphone: Microphone) -> None:
        self._microphone = microphone
        self.name = microphone.name

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        return pick_channel(self._record(seconds), self._microphone.channel)

    def _record(self, step_seconds: float) -> Generator[Block, None, None]:
        microphone = self._microphone
        with closing(Connection()) as connection:
            source = resolve(self.name, _microphones(connection))
            frame_bytes = SAMPLE_BYTES * source.channels
            block_bytes = frame_bytes * microphone.pacer(source.rate, step_seconds).usual
            buffer_bytes = frame_bytes * round(microphone.buffer_seconds * source.rate)
            connection.record(source, block_bytes, buffer_bytes)
            poll_seconds = block_bytes / frame_bytes / source.rate + POLL_SECONDS
            patience = OPEN_SECONDS
            timeout = POLL_SECONDS
            waiting = bytearray()
            while patience > 0:
                # The server sends small pieces while another program wants them.
                deadline = time.monotonic() + timeout
                while len(waiting) < block_bytes and (left := deadline - time.monotonic()) > 0:
                    waiting += self._read(connection, source, left)
                if whole := len(waiting) - len(waiting) % frame_bytes:
                    samples = np.frombuffer(waiting[:whole], "<f4").reshape(-1, source.channels)
                    del waiting[:whole]
                    patience = STALL_SECONDS
                    timeout = poll_seconds
                    yield Block(samples, source.rate)
                else:
                    patience -= timeout
                    timeout = POLL_SECONDS
                    yield NOTHING_YET
        fix = "restart the sound server, or stop the program that holds its card"
        raise DeviceError(f"{self.name} has stalled: no audio arrives; {fix}")

    def _read(self, connection: Connection, source: ServerSource, timeout: float) -> bytes:
        try:
            return connection.read(source, timeout)
        except EOFError:
            fix = "plug it in, or restart the server"
            raise DeviceError(f"{self.name} is missing from the sound server; {fix}") from None


def _microphones(connection: Connection) -> list[ServerSource]:
    """A speaker's monitor is no microphone: what the speaker plays would count as heard."""
    return [source for source in connection.sources() if not source.name.endswith(".monitor")]
