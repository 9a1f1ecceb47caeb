"""An audio file as a source, streamed in constant memory."""

import os
from collections.abc import Generator, Iterator
from functools import partial
from io import BufferedReader

from edge_aec.audio import wav
from edge_aec.audio.source import BLOCK_VALUES, Block, explain_failures

_COMMON = ".wav .flac .mp3 .ogg .opus .m4a "
_RARE = ".3gp .aac .aif .aifc .aiff .amr .au .caf .g722 .m4b .mka .mp4 .oga .rf64 .w64 .webm .wma"
SUFFIXES = frozenset((_COMMON + _RARE).split())  # what is taken from a folder
_UNKNOWN_LENGTH = (1 << 63) - 1
_LARGEST_OGG_PAGE = 65_307


class AudioFile:
    """An audio file as a source.

    The content decides the format. A damaged file yields what can be read, then raises.
    """

    live = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        return explain_failures(self._decode())

    def _decode(self) -> Generator[Block, None, None]:
        with open(self.name, "rb") as file:
            magic = file.peek(4)[:4]
            whole = True
            joined = False
            if magic == b"OggS":
                whole, joined = _inspect_ogg(file)
            light = magic in (b"fLaC", b"OggS") and not joined
            if not (light and (yield from self._decode_xiph())):
                try:
                    yield from wav.decode(iter(partial(file.read, wav.CHUNK_BYTES), b""))
                except wav.NotPcmWavError:
                    from edge_aec.audio import compressed  # FFmpeg is slow to load

                    file.seek(0)
                    yield from compressed.decode(file)
            if not whole:
                raise EOFError

    def _decode_xiph(self) -> Generator[Block, None, bool]:
        """Decode FLAC, Vorbis or Opus with libsndfile. Return False if FFmpeg is needed."""
        import soundfile

        try:
            sound = soundfile.SoundFile(os.fsencode(self.name))
        except soundfile.LibsndfileError:
            return False
        with sound:
            if sound.frames == _UNKNOWN_LENGTH:
                return False
            size = BLOCK_VALUES // sound.channels
            left = sound.frames
            try:
                while len(samples := sound.read(size, "float32", always_2d=True)):
                    left -= len(samples)
                    yield Block(samples, sound.samplerate)
            except soundfile.LibsndfileError as error:
                raise EOFError from error
            if left > sound.samplerate // 10:
                raise EOFError
        return True


def audio_under(folder: str | os.PathLike[str]) -> Iterator[str]:
    """Yield the audio files in a folder and below it.

    Hidden files are left out: macOS puts a `._name.wav` beside each file that it copies.
    """
    unreadable: list[OSError] = []
    walked = {os.path.realpath(folder)}
    for parent, folders, names in os.walk(folder, onerror=unreadable.append, followlinks=True):
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = []
        for name in visible:  # data sets are often linked in, and links can form a loop
            if (real := os.path.realpath(os.path.join(parent, name))) not in walked:
                walked.add(real)
                folders.append(name)
        for name in sorted(names):
            if os.path.splitext(name)[1].lower() in SUFFIXES and not name.startswith("."):
                yield os.path.join(parent, name)
    yield from (error.filename for error in unreadable)  # opening each gives the reason


def _inspect_ogg(file: BufferedReader) -> tuple[bool, bool]:
    """Tell whether the last page ends a stream, and whether that is not the first stream.

    No decoder reports a missing end, and libsndfile stops after the first of joined streams.
    """
    first_serial = file.read(18)[14:]
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_OGG_PAGE))
    tail = file.read()
    file.seek(0)
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if len(page) < 27:
        return False, False
    size = 27 + page[26] + sum(page[27 : 27 + page[26]])
    return bool(page[5] & 4) and len(page) >= size, page[14:18] != first_serial
