"""Decodes the formats that need FFmpeg, such as FLAC, MP3 and the sound of videos."""

import logging
import math
import os
import re
from collections.abc import Generator, Iterator
from typing import BinaryIO

import av

from edge_aec.audio.source import BLOCK_VALUES, MISSING_SECONDS, Block, UnknownFormatError
from edge_aec.errors import AudioError, printable

_OPTIONS = {
    # A playlist dressed as a recording must not make FFmpeg open anything else.
    "protocol_whitelist": "none",
    "probesize": "32000000",  # audio can start after much video
}
_TAGS = b"ID3", b"TAG", b"APETAGEX"  # between the parts of a joined MP3
_XING_SIZE = re.compile(rb"(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", re.DOTALL)
_XING_OFFSET = 36  # at most, within its frame
_XING_REACH = 3 * 1441  # bytes: its own frame, and those that decode to nothing
_SHORTEST_GAP_SECONDS = 0.1
_SUDDEN_GAP_SECONDS = 0.5
_JITTER_SECONDS = 1.0  # timestamps that go back further have started afresh
_CALM_SECONDS = 10.0  # a gap ends the open events, so short ones are saved up for this long
log = logging.getLogger(__name__)


class GapFinder:
    """Finds the gaps in a track's timestamps, which may also jitter, drift or start afresh."""

    def __init__(
        self, track: av.AudioStream, start: float | None = None, longest_gap: float = math.inf
    ) -> None:
        self.end = start  # of the last frame, in seconds by its timestamp
        self.longest_step = 0.0  # from the end of one frame to the start of the next
        self._tick = float(track.time_base or 0)
        self._longest_gap = longest_gap
        self._lead = 0.0  # of the timestamps over the audio and the gaps so far
        self._since_gap = math.inf

    def gap_before(self, frame: av.AudioFrame) -> float:
        """Return the seconds that are missing before the next frame."""
        seconds = frame.samples / frame.sample_rate
        start = self.end if frame.pts is None else frame.pts * self._tick
        step = 0.0 if start is None or self.end is None else start - self.end
        self.end = None if start is None else start + seconds
        self._since_gap += seconds
        self.longest_step = max(self.longest_step, step)
        if not -_JITTER_SECONDS <= step <= self._longest_gap:
            self._lead = 0.0
            return 0.0
        self._lead = max(-_JITTER_SECONDS, self._lead + step)
        is_due = step >= _SUDDEN_GAP_SECONDS or self._since_gap >= _CALM_SECONDS
        if self._lead < _SHORTEST_GAP_SECONDS or not is_due:
            return 0.0
        gap = self._lead
        self._lead = 0.0
        self._since_gap = 0.0
        return gap


class _Damage:
    """Where decoding failed. Failures before the first frame lose nothing that a player plays."""

    def __init__(self) -> None:
        self.first_position = 0  # in the file, of the first packet that decodes
        self.within = False
        self.at_end = False  # a cut frame, or merely a tag or padding


def decode(file: BinaryIO, name: str) -> Generator[Block, None, None]:
    """Decode a file with FFmpeg.

    Raises EOFError, after the readable part, if the file is damaged.
    """
    unreadable = UnknownFormatError(
        "not audio, or too damaged to open; use WAV, FLAC, MP3, Ogg or M4A"
    )
    try:
        options = _OPTIONS | ({"ignore_length": "1"} if _has_outgrown_header(file) else {})
        container = av.open(file, "r", container_options=options, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise unreadable from error
    with container:
        if not (track := audio_track(container)):
            raise AudioError("has no audio track that can be decoded; export its sound as WAV")
        if (count := len(container.streams.audio)) > 1:
            log.warning("%s: of its %d audio tracks, the default is heard", printable(name), count)
        has_start = _has_film(container) and container.start_time is not None
        gaps = GapFinder(track, container.start_time / av.time_base if has_start else None)
        seconds_read = 0.0
        damage = _Damage()
        for block in float_blocks(_frames(container, track, damage), gaps):
            seconds_read += (block.dropped + len(block.samples)) / block.rate
            yield block
        if not seconds_read:
            raise unreadable
        if damage.within or _is_incomplete(container, track, seconds_read, damage, gaps):
            raise EOFError
        if container.format.name == "mp3" and _is_cut_mp3(file, damage.first_position):
            raise EOFError


def _is_incomplete(
    container: av.container.InputContainer,
    track: av.AudioStream,
    seconds_read: float,
    damage: _Damage,
    gaps: GapFinder,
) -> bool:
    """Tell whether audio that the file promises is missing. Most lengths are only guesses."""
    length = float((track.duration or 0) * (track.time_base or 0))
    is_short = seconds_read < length - MISSING_SECONDS
    if container.format.name == "flac":
        # Bad frames are skipped without an error. A piece of a longer recording states the
        # length of the whole, but ends with a whole frame.
        return gaps.longest_step > 0.001 or (is_short and damage.at_end)
    return is_short and container.format.name.startswith(("mov", "aiff"))


def _is_cut_mp3(file: BinaryIO, first_position: int) -> bool:
    """Tell whether the file is smaller than the Xing header before its first frame states."""
    file.seek(start := max(0, first_position - _XING_REACH))
    if not (xing := _XING_SIZE.search(file.read(first_position - start))):
        return False
    stated = int.from_bytes(xing[1])
    return file.seek(0, os.SEEK_END) - start - xing.start() < 0.99 * stated - _XING_OFFSET


def _has_film(container: av.container.InputContainer) -> bool:
    """Tell whether there is video, and not just a cover picture, which has no frame rate."""
    return any(video.average_rate for video in container.streams.video)


def _has_outgrown_header(file: BinaryIO) -> bool:
    """Tell whether this is a WAV file of more than twice the size that it states."""
    head = file.read(12)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    is_wav = head.startswith(b"RIFF") and head.endswith(b"WAVE")
    return is_wav and size > 2 * int.from_bytes(head[4:8], "little")


def audio_track(container: av.container.InputContainer) -> av.AudioStream | None:
    """Return the default audio track, or else the first that can be decoded."""
    tracks = [track for track in container.streams.audio if track.codec_context]
    best = container.streams.best("audio")
    return next((track for track in tracks if track is best), tracks[0] if tracks else None)


def _frames(
    container: av.container.InputContainer, track: av.AudioStream, damage: _Damage
) -> Iterator[av.AudioFrame]:
    """Yield the decoded frames. Note a packet that does not decode, and go on as players do."""
    has_begun = False
    try:
        for packet in container.demux(track):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if has_begun and not bytes(packet).lstrip(b"\0").startswith(_TAGS):
                    damage.at_end = True
                continue
            if frames and packet.size:
                if not has_begun:
                    damage.first_position = packet.pos or 0
                has_begun = True
                damage.within = damage.within or damage.at_end
            yield from frames
    except (av.FFmpegError, OSError):
        damage.within = True


def float_blocks(
    frames: Iterator[av.AudioFrame], gaps: GapFinder, seconds: float = 0
) -> Iterator[Block]:
    """Yield float blocks at the first frame's rate; joined files can change format midway."""
    resampler = av.AudioResampler()
    waiting = av.AudioFifo()  # converting costs more for each call than for each sample
    setup = None
    rate = 0
    size = 0
    lost_seconds = 0.0

    def blocks(is_last: bool) -> Iterator[Block]:
        nonlocal lost_seconds
        converted = []
        while frame := waiting.read(size, partial=is_last):
            frame.pts = None
            converted += resampler.resample(frame)
        if is_last:
            converted += resampler.resample(None)
        for whole in converted:
            samples = whole.to_ndarray().reshape(whole.samples, -1)
            yield Block(samples, rate, round(lost_seconds * rate))
            lost_seconds = 0.0

    for frame in frames:
        gap = gaps.gap_before(frame)
        if setup != (now := (frame.format.name, frame.layout.name, frame.sample_rate)) or gap:
            yield from blocks(is_last=True)
            lost_seconds += gap
            setup = now
            rate = rate or frame.sample_rate
            size = round(seconds * frame.sample_rate) or BLOCK_VALUES // frame.layout.nb_channels
            resampler = av.AudioResampler("flt", frame.layout, rate)
            waiting = av.AudioFifo()
        frame.pts = None
        waiting.write(frame)
        if waiting.samples >= size:
            yield from blocks(is_last=False)
    yield from blocks(is_last=True)
