"""An audio file as a source, streamed in constant memory."""

import os
from collections.abc import Generator
from functools import partial

from edge_aec.audio import wav
from edge_aec.audio.source import Block, explain_failures

_COMMON = ".wav .flac .mp3 .ogg .opus .m4a "
_RARE = ".3gp .aac .aif .aifc .aiff .amr .au .caf .g722 .m4b .mka .mp4 .oga .rf64 .w64 .webm .wma"
SUFFIXES = frozenset((_COMMON + _RARE).split())  # what is taken from a folder
_BLOCK_VALUES = 1 << 17
_UNKNOWN_LENGTH = (1 << 63) - 1


class AudioFile:
    """The content decides the format. A damaged file yields what can be read, then raises."""

    live = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        return explain_failures(self._decode())

    def _decode(self) -> Generator[Block, None, None]:
        with open(self.name, "rb") as file:
            if file.peek(4)[:4] in (b"fLaC", b"OggS") and (yield from self._decode_xiph()):
                return
            try:
                yield from wav.decode(iter(partial(file.read, wav.CHUNK_BYTES), b""))
            except wav.NotPcmWavError:
                from edge_aec.audio import compressed  # FFmpeg is slow to load

                file.seek(0)
                yield from compressed.decode(file)

    def _decode_xiph(self) -> Generator[Block, None, bool]:
        """FLAC, Vorbis and Opus. False if the file is one for FFmpeg."""
        import soundfile

        try:
            sound = soundfile.SoundFile(os.open(self.name, os.O_RDONLY))
        except soundfile.LibsndfileError:
            return False
        with sound:
            # It would stop, without a word, at the end of the first of several joined streams.
            if sound.frames == _UNKNOWN_LENGTH or "Junk after the last page" in sound.extra_info:
                return False
            size, left = _BLOCK_VALUES // sound.channels, sound.frames
            try:
                while len(samples := sound.read(size, "float32", always_2d=True)):
                    left -= len(samples)
                    yield Block(samples, sound.samplerate)
            except soundfile.LibsndfileError as error:
                raise EOFError from error
            if left > sound.samplerate // 10 or "lacks an end-of-stream" in sound.extra_info:
                raise EOFError
        return True
