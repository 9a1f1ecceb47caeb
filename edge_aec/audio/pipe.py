"""Standard input, or a named pipe, as a source."""

import logging
import os
import select
from collections.abc import Generator, Iterator

from edge_aec.audio import wav
from edge_aec.audio.pace import mark_ahead
from edge_aec.audio.pcm import check_format
from edge_aec.audio.source import POLL_SECONDS, Block, check_channel, explain_failures, pick_channel
from edge_aec.errors import printable

log = logging.getLogger(__name__)


class Pipe:
    """Reads WAV, or raw s16le if `rate` is given. The name `-` means standard input."""

    def __init__(
        self,
        name: str = "-",
        rate: int | None = None,
        channels: int = 1,
        live: bool = False,
        *,
        channel: int | None = None,
    ) -> None:
        check_channel(channel)
        self._channel = channel
        self.name = name
        self.live = live
        self._raw = None
        if rate is not None:
            check_format(rate, channels)
            self._raw = wav.PcmFormat(rate, channels)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        decoded = explain_failures(wav.decode(self._chunks(), self._raw))
        yield from pick_channel(mark_ahead(decoded) if self.live else decoded, self._channel)
        if self.live:
            log.warning("%s: its audio has ended, so it is no longer heard", printable(self.name))

    def _chunks(self) -> Iterator[bytes]:
        # Without O_NONBLOCK, opening a pipe that has no writer yet could not be interrupted.
        pipe = os.dup(0) if self.name == "-" else os.open(self.name, os.O_RDONLY | os.O_NONBLOCK)
        try:
            while True:
                if not select.select([pipe], [], [], POLL_SECONDS)[0]:
                    yield b""
                elif chunk := os.read(pipe, wav.CHUNK_BYTES):
                    yield chunk
                else:
                    return
        finally:
            os.close(pipe)
