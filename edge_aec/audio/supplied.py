"""Audio that a program supplies, as sources: arrays, chunks of bytes and open files."""

import io
import os
import re
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio import wav
from edge_aec.audio.files import AudioFile
from edge_aec.audio.pcm import MAX_CHANNELS, check_format
from edge_aec.audio.source import (
    BLOCK_VALUES,
    NOTHING_YET,
    Block,
    UnknownFormatError,
    explain_failures,
)
from edge_aec.errors import AudioError, ConfigError

BYTES = bytes, bytearray, memoryview
_HEAD_BYTES = 12
_CONTAINER = re.compile(
    rb"(RIF[FX]|RF64|BW64)....WAVE|fLaC|OggS\0|ID3[\2-\4]\0|....ftyp", re.DOTALL
)
_MOST_HELD_BYTES = 256 << 20
_NEEDS_RATE = "samples do not state their rate; give it, as in sample_rate=16_000"


class Chunks:
    """Arrays or bytes, one after another. An empty chunk means that nothing has arrived yet.

    Bytes hold a file's content, or else raw s16le if `rate` is given.
    """

    live = False

    def __init__(self, name: str, chunks: Iterator[Any], rate: int | None, channels: int) -> None:
        if rate is not None:
            check_format(rate, channels)
        self.name = name
        self._chunks = chunks
        self._rate = rate
        self._channels = channels

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        return explain_failures(self._decode())

    def _decode(self) -> Generator[Block, None, None]:
        head = b""
        for chunk in self._chunks:
            if isinstance(chunk, np.ndarray) and not head:
                for array in chain([chunk], self._chunks):
                    yield from self._array_blocks(array)
                return
            head += _as_bytes(chunk)
            if len(head) >= _HEAD_BYTES:
                break
            yield NOTHING_YET
        yield from self._byte_blocks(head)

    def _array_blocks(self, array: Any) -> Iterator[Block]:
        if isinstance(array, BYTES) and not array:
            yield NOTHING_YET
            return
        if self._rate is None:
            raise ConfigError(_NEEDS_RATE)
        frames = _as_frames(array, self._channels)
        size = BLOCK_VALUES // frames.shape[1]
        for start in range(0, len(frames), size):
            yield Block(frames[start : start + size], self._rate)

    def _byte_blocks(self, head: bytes) -> Iterator[Block]:
        chunks = chain([head], map(_as_bytes, self._chunks))
        if head[8:12] == b"WAVE" or (not _CONTAINER.match(head) and self._rate):
            raw = wav.PcmFormat(self._rate, self._channels) if self._rate else None
            yield from wav.decode(chunks, raw)
            return
        held = io.BytesIO()  # the decoders of compressed audio need to seek
        for chunk in chunks:
            held.write(chunk)
            if held.tell() > _MOST_HELD_BYTES:
                raise AudioError("over 256 MiB, and not WAV; give a path, or sample_rate= if raw")
            yield NOTHING_YET
        yield from OpenFile(self.name, held).decode()


class OpenFile(AudioFile):
    """A recording in an open file that can seek. It is read from its start, and left open."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        super().__init__(name)
        self._file = file

    def decode(self) -> Generator[Block, None, None]:
        try:
            yield from super().decode()
        except UnknownFormatError as error:
            raise AudioError(f"{error}, or give sample_rate= if it is raw s16le") from error

    def _open(self) -> AbstractContextManager[BinaryIO]:
        self._file.seek(0)
        return nullcontext(self._file)

    def _head(self, file: BinaryIO, count: int) -> bytes:
        return _peek(file, count)

    def _content(self, file: BinaryIO) -> AbstractContextManager[bytes]:
        return nullcontext(file.read())

    def _for_libsndfile(self) -> BinaryIO:
        self._file.seek(0)
        return self._file


def from_array(array: NDArray[Any], rate: int | None, channels: int) -> Chunks:
    if rate is None:
        raise ConfigError(_NEEDS_RATE)
    return Chunks("<array>", iter([array]), rate, channels)


def from_file(
    file: Any, rate: int | None, channels: int, name: str = "<file>"
) -> Chunks | OpenFile:
    """Make a source of anything that has `read`."""
    if isinstance(file, io.TextIOBase):
        raise ConfigError("the file is open as text; open it with mode 'rb'")
    if getattr(file, "closed", False) or (isinstance(file, io.IOBase) and not file.readable()):
        raise ConfigError("the file is not open for reading; open it with mode 'rb'")
    if not isinstance(file.read(0), BYTES):
        raise ConfigError(f"a {type(file).__name__} does not read bytes; pass its path or an array")
    if isinstance(path := getattr(file, "name", None), str | os.PathLike):
        name = os.fspath(path)
    can_seek = getattr(file, "seekable", bool)()
    if can_seek and (rate is None or _CONTAINER.match(_peek(file, _HEAD_BYTES))):
        return OpenFile(name, file)
    read = getattr(file, "read1", file.read)  # which does not wait for a pipe to fill the chunk
    return Chunks(name, iter(partial(read, wav.CHUNK_BYTES), b""), rate, channels)


def _peek(file: BinaryIO, count: int) -> bytes:
    """Return a file's first bytes, and leave its position as it is."""
    position = file.tell()
    file.seek(0)
    head = file.read(count)
    file.seek(position)
    return head


def _as_bytes(chunk: object) -> bytes:
    if not isinstance(chunk, BYTES):
        raise _wrong_chunk(chunk)
    return bytes(chunk)


def _as_frames(array: object, channels: int) -> NDArray[Any]:
    if not isinstance(array, np.ndarray):
        raise _wrong_chunk(array)
    if array.ndim == 1 and len(array) % channels == 0:
        return array.reshape(-1, channels)
    if array.ndim == 2 and 1 <= array.shape[1] <= MAX_CHANNELS:
        return array
    raise AudioError(f"got samples of shape {array.shape}; pass (frames, channels)")


def _wrong_chunk(chunk: object) -> AudioError:
    return AudioError(f"got a chunk of type {type(chunk).__name__}; yield all arrays or all bytes")
