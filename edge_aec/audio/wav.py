"""Reads WAV and raw PCM from a stream of bytes, without seeking.

libsndfile cannot be interrupted while it waits on a pipe, and it believes the placeholder
sizes that recorders write, so the header is read here and only the samples are left to it.
"""

import io
import math
import re
import struct
from collections.abc import Generator, Iterator
from types import ModuleType
from typing import NamedTuple

import numpy as np

from edge_aec.audio.pcm import to_s16le
from edge_aec.audio.source import MISSING_SECONDS, NOTHING_YET, Block
from edge_aec.errors import AudioError
from edge_aec.features import SAMPLE_RATE, Floats

CHUNK_BYTES = 1 << 19
_MAX_HEADER_BYTES = 16 << 20
_EXTENSIBLE = 0xFFFE
_BYTE_ORDERS = {b"RIFF": "<", b"RF64": "<", b"BW64": "<", b"RIFX": ">"}
_TRAILER_BYTES = 4096  # fewer bytes than this after the stated end are not taken for audio
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN")
_CHUNK_NAME = re.compile(rb"[A-Za-z_][\w ]{3}")
# By format tag and bytes in a sample, with libsndfile's names.
_SUBTYPES = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
    (6, 1): "ALAW",
    (7, 1): "ULAW",
}


class NotPcmWavError(AudioError):
    """Raised before any block, so another decoder can try."""


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str = "PCM_16"
    width: int = 2
    order: str = "<"

    @property
    def frame_bytes(self) -> int:
        return self.width * self.channels


class _WavHeader(NamedTuple):
    pcm_format: PcmFormat
    size: float  # bytes of samples, as stated
    is_promise: bool  # whether audio is lost if there are fewer


class _Reader:
    """The bytes that have arrived. Its generators yield NOTHING_YET while they wait for more."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self.data = b""
        self._chunks = chunks

    def fill(self, count: int) -> Generator[Block, None, bool]:
        """Wait until `data` holds `count` bytes. Return False if the stream ends first."""
        while len(self.data) < count:
            chunk = next(self._chunks, None)
            if chunk is None:
                return False
            self.data += chunk
            if len(self.data) < count:
                yield NOTHING_YET
        return True

    def take(self, count: int) -> bytes:
        taken = self.data[:count]
        self.data = self.data[count:]
        return taken

    def skip(self, count: int) -> Generator[Block, None, None]:
        while count and (yield from self.fill(1)):
            count -= len(self.take(count))


def decode(chunks: Iterator[bytes], raw: PcmFormat | None = None) -> Generator[Block, None, None]:
    """Decode WAV from chunks of bytes, also past the end that its header states.

    An empty chunk means that nothing has arrived yet. Raises EOFError if the end is missing.

    A stream that has no WAV header is taken to be `raw`.
    """
    reader = _Reader(chunks)
    if not (yield from reader.fill(12)):
        if reader.data:
            raise EOFError
        return
    if not _is_header(reader.data):
        if not raw:
            raise NotPcmWavError("not WAV; send WAV, or raw s16le with --rate and --channels")
        yield from _samples(reader, raw, math.inf)
        return
    header = yield from _read_header(reader)
    while (yield from _recording(reader, header)):
        try:
            header = yield from _read_header(reader)
        except NotPcmWavError as error:  # too late for another decoder
            raise EOFError from error


def _is_header(data: bytes) -> bool:
    return data[:4] in _BYTE_ORDERS and data[8:12] == b"WAVE"


def _read_header(reader: _Reader) -> Generator[Block, None, _WavHeader]:
    order = _BYTE_ORDERS[reader.data[:4]]
    (riff_size,) = struct.unpack(f"{order}4xI4x", reader.take(12))
    at = 12
    bodies = dict[bytes, bytes]()
    while True:
        if not (yield from reader.fill(8)):
            raise EOFError
        name, size = struct.unpack(f"{order}4sI", reader.take(8))
        at += 8
        if name == b"data":
            break
        at += size + size % 2
        if at > _MAX_HEADER_BYTES:
            raise NotPcmWavError("no audio in the first 16 MiB; export it again")
        yield from reader.fill(min(size, 40))
        bodies[name] = reader.data[: min(size, 40)]
        yield from reader.skip(size + size % 2)
    pcm_format = _format(bodies.get(b"fmt ", b""), order)
    if size == 0xFFFFFFFF and (long_size := bodies.get(b"ds64", b"")[8:16]):
        return _WavHeader(pcm_format, int.from_bytes(long_size, "little"), is_promise=True)
    if 0x7FFF0000 <= size <= 0x80000000 or size >= 0xFFFF0000:  # what recorders put for "unknown"
        return _WavHeader(pcm_format, math.inf, is_promise=False)
    return _WavHeader(pcm_format, size, is_promise=at + size <= riff_size + 8)


def _format(body: bytes, order: str) -> PcmFormat:
    fields = struct.unpack_from(f"{order}HHI4xHH8xHH", body.ljust(28, b"\0"))
    tag, channels, rate, frame, bits, *subformat = fields
    if tag == _EXTENSIBLE:
        tag = max(subformat)  # big-endian writers differ on which half holds it
    width = frame // channels if channels else 0
    if (tag, width) not in _SUBTYPES or bits > 8 * width:
        raise NotPcmWavError("compressed or damaged WAV; send PCM, or save it to a file first")
    return PcmFormat(rate, channels, _SUBTYPES[tag, width], width, order)


def _recording(reader: _Reader, header: _WavHeader) -> Generator[Block, None, bool]:
    """Yield the samples after a header. Return whether another header follows."""
    pcm_format = header.pcm_format
    left = yield from _samples(reader, pcm_format, header.size)
    if left >= pcm_format.frame_bytes:
        missing_seconds = left / pcm_format.frame_bytes / max(1, pcm_format.rate)
        if header.is_promise and missing_seconds > MISSING_SECONDS:
            raise EOFError
        return False
    # What follows may be padding, tags, the next recording, or audio that the header never
    # counted because the power failed. Padding is held back until it proves to be silence.
    yield from reader.fill(1)
    filler = reader.data[:1] if reader.data[:1] in (b"\0", b"\xff") else b"\0"
    padding = 0
    while (yield from reader.fill(1)) and reader.data.startswith(filler):
        padding += len(reader.take(len(reader.data) - len(reader.data.lstrip(filler))))
    is_long = yield from reader.fill(_TRAILER_BYTES)
    if _is_header(reader.data) or _trailer_size(reader.data, pcm_format.order) is not None:
        return (yield from _skip_trailers(reader, pcm_format.order))
    if is_long:
        silence = filler * (CHUNK_BYTES - CHUNK_BYTES % pcm_format.frame_bytes)
        whole, rest = divmod(padding, len(silence))
        for _ in range(whole):
            yield _block(silence, pcm_format)
        reader.data = filler * rest + reader.data
        yield from _samples(reader, pcm_format, math.inf)
    return False


def _trailer_size(data: bytes, order: str) -> float | None:
    """Return the length of the chunk or tag that starts the data, or None if none does."""
    if _TAG.match(data):
        return math.inf
    if len(data) < 8 or not _CHUNK_NAME.match(data):
        return None
    (size,) = struct.unpack_from(f"{order}I", data, 4)
    return 8 + size + size % 2 if size < _MAX_HEADER_BYTES else None


def _skip_trailers(reader: _Reader, order: str) -> Generator[Block, None, bool]:
    """Pass over chunks and tags. Return whether a header follows them."""
    while (yield from reader.fill(12)) and not _is_header(reader.data):
        size = _trailer_size(reader.data, order)
        if size is None or size == math.inf:
            return False
        yield from reader.skip(int(size))
    return _is_header(reader.data)


def _samples(reader: _Reader, pcm_format: PcmFormat, size: float) -> Generator[Block, None, float]:
    """Yield up to `size` bytes of samples, and return how many bytes are left of that."""
    frame = pcm_format.frame_bytes
    while size >= frame and (yield from reader.fill(frame)):
        whole = int(min(len(reader.data), size)) // frame * frame
        yield _block(reader.take(whole), pcm_format)
        size -= whole
    return size


def _block(data: bytes, pcm_format: PcmFormat) -> Block:
    if pcm_format.subtype == "PCM_16":  # the usual live case, where each call's cost counts
        integers = np.frombuffer(data, f"{pcm_format.order}i2").reshape(-1, pcm_format.channels)
        return Block(integers * np.float32(2**-15), pcm_format.rate)
    samples, _ = libsndfile().read(
        io.BytesIO(data),
        dtype="float32",
        always_2d=True,
        format="RAW",
        endian="BIG" if pcm_format.order == ">" else "LITTLE",
        samplerate=pcm_format.rate,
        channels=pcm_format.channels,
        subtype=pcm_format.subtype,
    )
    return Block(samples, pcm_format.rate)


def libsndfile() -> ModuleType:
    """Import soundfile, whose wheel for 32-bit ARM does not hold the library."""
    try:
        import soundfile
    except OSError as error:
        raise AudioError("libsndfile is missing; run `sudo apt install libsndfile1`") from error
    module: ModuleType = soundfile
    return module


def encode(samples: Floats) -> bytes:
    """Encode 16 kHz mono as a whole 16-bit WAV file."""
    import wave

    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(to_s16le(samples))
    return file.getvalue()
