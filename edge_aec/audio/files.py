"""An audio file as a source, streamed in constant memory."""

import mmap
import os
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from io import BufferedReader
from typing import BinaryIO, cast

import numpy as np

from edge_aec.audio import wav
from edge_aec.audio.source import BLOCK_VALUES, Block, check_channel, explain_failures, pick_channel

_AUDIO = (
    ".aac .ac3 .adts .aif .aifc .aiff .amr .ape .au .awb .bwf .caf .dts .eac3 .flac .g722 .gsm "
    ".m4a .m4b .m4r .mka .mp2 .mp3 .mpc .oga .ogg .opus .rf64 .snd .spx .tta .voc .w64 .wav .wave "
    ".weba .wma .wv"
)
_VIDEO = (
    ".3g2 .3gp .asf .avi .dav .dv .f4v .flv .m2t .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf "
    ".ogv .ts .vob .webm .wmv"
)
SUFFIXES = frozenset(f"{_AUDIO} {_VIDEO}".split())  # what is taken from a folder
_KEPT_BYTES = 4 << 20
_UNKNOWN_LENGTH = (1 << 63) - 1
_OGG_PAGE = b"OggS\0"
_OGG_FIRST_PAGE = _OGG_PAGE + b"\2"
_OGG_LAST_PAGE_FLAG = 4


class AudioFile:
    """An audio file as a source. `channel`, counted from 1, picks one of its channels.

    The content decides the format. A damaged file yields what can be read, then raises.
    """

    live = False

    def __init__(self, path: str | os.PathLike[str], *, channel: int | None = None) -> None:
        check_channel(channel)
        self.name = os.fspath(path)
        self._channel = channel

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        # glibc keeps as much free memory as the largest array that it has freed. Without this one
        # it gives back each block's pages, and faulting them in again takes a sixth of the time.
        np.empty(_KEPT_BYTES, np.uint8)
        return pick_channel(explain_failures(self.decode()), self._channel)

    def decode(self) -> Generator[Block, None, None]:
        """Yield the blocks, and raise each failure as its decoder does."""
        with self._open() as file:
            if self._head(file, len(_OGG_PAGE)) == _OGG_PAGE:
                yield from self._decode_ogg(file)
                return
            try:
                yield from wav.decode(iter(partial(file.read, wav.CHUNK_BYTES), b""))
            except wav.NotPcmWavError:
                yield from self._decode_with_ffmpeg(file)

    def _open(self) -> AbstractContextManager[BinaryIO]:
        return open(self.name, "rb")

    def _head(self, file: BinaryIO, count: int) -> bytes:
        return cast(BufferedReader, file).peek(count)[:count]

    def _content(self, file: BinaryIO) -> AbstractContextManager[mmap.mmap | bytes]:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def _for_libsndfile(self) -> bytes | BinaryIO:
        return os.fsencode(self.name)

    def _decode_with_ffmpeg(self, file: BinaryIO) -> Generator[Block, None, None]:
        from edge_aec.audio import compressed  # FFmpeg is slow to load

        file.seek(0)
        return compressed.decode(file, self.name)

    def _decode_ogg(self, file: BinaryIO) -> Generator[Block, None, None]:
        """Decode with libsndfile, which is quicker, and leave to FFmpeg what that cannot read."""
        with self._content(file) as content:
            is_cut, is_plain = _inspect_ogg(content)
        seconds_read = 0.0
        is_done = False
        if is_plain:
            seconds_read, is_done = yield from self._decode_with_libsndfile()
        if not is_done:
            yield from _after(self._decode_with_ffmpeg(file), seconds_read)
        if is_cut:
            raise EOFError

    def _decode_with_libsndfile(self) -> Generator[Block, None, tuple[float, bool]]:
        """Yield blocks, and return how many seconds they hold and whether that is all."""
        soundfile = wav.libsndfile()
        try:
            sound = soundfile.SoundFile(self._for_libsndfile())
        except soundfile.LibsndfileError:
            return 0.0, False
        with sound:
            # Only FFmpeg puts the channels of surround sound in their usual order.
            if sound.frames == _UNKNOWN_LENGTH or sound.channels > 2:
                return 0.0, False
            size = BLOCK_VALUES // sound.channels
            count = 0
            with suppress(soundfile.LibsndfileError):
                while len(samples := sound.read(size, "float32", always_2d=True)):
                    count += len(samples)
                    yield Block(samples, sound.samplerate)
            return count / sound.samplerate, sound.frames - count <= sound.samplerate // 10


def _after(blocks: Iterator[Block], seconds: float) -> Iterator[Block]:
    """Leave out the seconds that were read already. Raises EOFError if they had a hole."""
    had_hole = False
    for block in blocks:
        start = max(0, round(seconds * block.rate))
        seconds -= len(block.samples) / block.rate
        if start and block.dropped:
            had_hole = True
        if start < len(block.samples):
            yield block._replace(samples=block.samples[start:])
    if had_hole:
        raise EOFError


def audio_under(
    folder: str | os.PathLike[str], passed_over: list[str] | None = None
) -> Iterator[str]:
    """Yield the audio files in a folder and below it, and add other names to `passed_over`.

    Hidden files are left out: macOS puts a `._name.wav` beside each file that it copies.
    """
    passed_over = [] if passed_over is None else passed_over
    unreadable: list[OSError] = []
    walked = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        passed_over += (name for name in folders if name.startswith("."))
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = []
        for name in visible:  # data sets are often linked in, and links can form a loop
            if (real := os.path.realpath(os.path.join(parent, name))) not in walked:
                walked.add(real)
                folders.append(name)
        for name in sorted(names):
            if os.path.splitext(name)[1].lower() in SUFFIXES and not name.startswith("."):
                yield os.path.join(parent, name)
            else:
                passed_over.append(name)
    yield from (error.filename for error in unreadable)  # opening each gives the reason


def _inspect_ogg(content: mmap.mmap | bytes) -> tuple[bool, bool]:
    """Tell whether the last page is cut off, and whether the file is one finished stream.

    No decoder reports a cut page, and libsndfile stops after the first of joined streams.
    """
    start = content.rfind(_OGG_PAGE)
    head = content[start : start + 27 + 255].ljust(27, b"\0")
    size = 27 + head[26] + sum(head[27 : 27 + head[26]])
    is_cut = start + size > len(content)
    is_joined = content.find(_OGG_FIRST_PAGE, 1) > 0
    return is_cut, bool(head[5] & _OGG_LAST_PAGE_FLAG) and not (is_cut or is_joined)
