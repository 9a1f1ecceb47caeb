"""Reads WAV and raw PCM from a stream of bytes, without seeking.

libsndfile cannot be interrupted while it waits on a pipe, and it believes the placeholder
sizes that recorders write, so the header is read here and only the samples are left to it.
"""

import io
import math
import struct
from collections.abc import Generator, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from edge_aec.audio.pcm import to_s16le
from edge_aec.audio.source import NOTHING_YET, Block
from edge_aec.errors import AudioError
from edge_aec.features import SAMPLE_RATE, Floats

CHUNK_BYTES = 1 << 19
_MAX_HEADER_BYTES = 16 << 20
_EXTENSIBLE = 0xFFFE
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
    size: float = math.inf  # bytes of samples


def decode(chunks: Iterator[bytes], raw: PcmFormat | None = None) -> Generator[Block, None, None]:
    """Decode WAV from chunks of bytes.

    An empty chunk means that nothing has arrived yet. Raises EOFError if the end is missing.

    A stream that has no WAV header is taken to be `raw`.
    """
    data = b""
    for chunk in chunks:
        data += chunk
        if len(data) >= 12 and (found := _header(data, raw)):
            pcm_format, start = found
            yield from _samples(chain([data[start:]], chunks), pcm_format)
            return
        yield NOTHING_YET
    if data:
        raise EOFError


def _header(data: bytes, raw: PcmFormat | None) -> tuple[PcmFormat, int] | None:
    """Return the format and where the samples start, or None if more bytes are needed."""
    if data[:4] not in (b"RIFF", b"RF64") or data[8:12] != b"WAVE":
        if raw:
            return raw, 0
        raise NotPcmWavError("not WAV; send WAV, or raw s16le with --rate and --channels")
    at = 12
    bodies = dict[bytes, bytes]()
    while at + 8 <= len(data):
        name, size = struct.unpack_from("<4sI", data, at)
        at += 8
        if name == b"data":
            pcm_format = _format(bodies.get(b"fmt ", b""))
            unfinished = size == 0 and int.from_bytes(data[4:8], "little") + 8 <= at
            if size == 0xFFFFFFFF:
                size = int.from_bytes(bodies.get(b"ds64", b"")[8:16], "little") or math.inf
            elif unfinished or 0x7FFF0000 <= size <= 0x80000000:  # sox and arecord: "unknown"
                size = math.inf
            return pcm_format._replace(size=size), at
        bodies[name] = data[at : at + min(size, 40)]
        at += size + size % 2
    if at > _MAX_HEADER_BYTES:
        raise NotPcmWavError("no audio in the first 16 MiB; export it again")
    return None


def _format(body: bytes) -> PcmFormat:
    tag, channels, rate, _, frame = struct.unpack_from("<HHIIH", body.ljust(14, b"\0"))
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(body[24:26], "little")
    width = frame // channels if channels else 0
    if (tag, width) not in _SUBTYPES:
        raise NotPcmWavError("compressed or damaged WAV; send PCM, or save it to a file first")
    return PcmFormat(rate, channels, _SUBTYPES[tag, width], width)


def _samples(chunks: Iterator[bytes], pcm_format: PcmFormat) -> Generator[Block, None, None]:
    frame = pcm_format.width * pcm_format.channels
    left = pcm_format.size
    data = b""
    for chunk in chunks:
        data += chunk
        whole = int(min(len(data), left)) // frame * frame
        yield _block(data[:whole], pcm_format) if whole else NOTHING_YET
        data = data[whole:]
        left = left - whole
        if left < frame:
            return
    if left < math.inf:
        raise EOFError


def _block(data: bytes, pcm_format: PcmFormat) -> Block:
    if pcm_format.subtype == "PCM_16":  # the usual live case, where each call's cost counts
        samples = np.frombuffer(data, "<i2").reshape(-1, pcm_format.channels) * np.float32(2**-15)
        return Block(samples, pcm_format.rate)
    import soundfile

    settings = {
        "samplerate": pcm_format.rate,
        "channels": pcm_format.channels,
        "subtype": pcm_format.subtype,
    }
    samples, _ = soundfile.read(
        io.BytesIO(data), dtype="float32", always_2d=True, format="RAW", endian="LITTLE", **settings
    )
    return Block(samples, pcm_format.rate)


def encode(samples: Floats) -> bytes:
    """Encode 16 kHz mono as a whole 16-bit WAV file."""
    import wave

    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        writer.writeframes(to_s16le(samples))
    return file.getvalue()
