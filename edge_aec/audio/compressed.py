"""Decodes the formats that need FFmpeg, such as MP3 and M4A."""

from collections.abc import Generator, Iterator
from typing import BinaryIO

import av

from edge_aec.audio.source import BLOCK_VALUES, Block
from edge_aec.errors import AudioError

# Containers only: a playlist dressed as a recording must not make FFmpeg open anything else.
_FORMATS = "wav,w64,flac,ogg,mp3,aac,mov,aiff,au,caf,matroska,asf,amr,g722,ac3,wv,ape,mpegts,avi"
_MARGIN_SECONDS = 0.25  # encoders pad and trim


def decode(file: BinaryIO) -> Generator[Block, None, None]:
    """Decode a file with FFmpeg.

    Raises EOFError, after the readable part, if the file is damaged.
    """
    unreadable = AudioError("not audio, or too damaged to open; use WAV, FLAC, MP3, Ogg or M4A")
    try:
        options = {"format_whitelist": _FORMATS}
        container = av.open(file, "r", container_options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise unreadable from error
    with container:
        if not container.streams.audio or not container.streams.audio[0].codec_context:
            raise AudioError("has no audio track that can be decoded; export its sound as WAV")
        stream = container.streams.audio[0]
        seconds_read = 0.0
        damaged = list[Exception]()
        for block in float_blocks(_frames(container, stream, damaged)):
            seconds_read += len(block.samples) / block.rate
            yield block
        if not seconds_read:
            raise unreadable
        # Elsewhere the length is a guess from the bit rate. An MP3 that states it starts late.
        name = container.format.name
        stated = name.startswith(("mov", "aiff")) or (name == "mp3" and stream.start_time)
        length = float((stream.duration or 0) * (stream.time_base or 0)) if stated else 0
        if seconds_read < length - _MARGIN_SECONDS or damaged:
            raise EOFError


def _frames(
    container: av.container.InputContainer, stream: av.AudioStream, damaged: list[Exception]
) -> Iterator[av.AudioFrame]:
    """Yield the decoded frames. Note a packet that does not decode, and go on as players do."""
    try:
        for packet in container.demux(stream):
            try:
                yield from packet.decode()
            except av.InvalidDataError as error:
                if not bytes(packet).lstrip(b"\0").startswith((b"ID3", b"TAG")):  # joined MP3s
                    damaged[:] = [error]
    except (av.FFmpegError, OSError) as error:
        damaged.append(error)


def float_blocks(frames: Iterator[av.AudioFrame], seconds: float = 0) -> Iterator[Block]:
    """Yield float blocks at the first frame's rate; joined files can change format midway."""
    resampler = av.AudioResampler()
    setup = None
    rate = 0
    for frame in frames:
        if setup != (now := (frame.format.name, frame.layout.name, frame.sample_rate)):
            yield from map(_block, resampler.resample(None))
            setup = now
            rate = rate or frame.sample_rate
            size = round(seconds * rate) or BLOCK_VALUES // frame.layout.nb_channels
            resampler = av.AudioResampler("flt", frame.layout, rate, size)
        frame.pts = None
        yield from map(_block, resampler.resample(frame))
    yield from map(_block, resampler.resample(None))


def _block(frame: av.AudioFrame) -> Block:
    return Block(frame.to_ndarray().reshape(frame.samples, -1), frame.sample_rate)
