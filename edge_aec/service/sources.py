"""From a source's configuration to the source, and to its choice of sounds."""

from pathlib import Path

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import Source
from edge_aec.config import BoardConfig, SelectionConfig, SourceConfig, read_secret
from edge_aec.errors import ConfigError
from edge_aec.streaming.selection import Selection
from edge_aec.utils.urls import is_url


def make_source(source: SourceConfig, board: BoardConfig, live: bool = True) -> Source:
    """Make the source that a configuration describes.

    `live` says whether a pipe's audio is happening now. Nothing is opened yet.
    """
    if is_url(str(source.device)):
        raise ConfigError("a URL is no device; give it as the input")
    if source.input is None:
        from edge_aec.audio.microphone import Microphone
        from edge_aec.audio.sound_server import source_for

        microphone = Microphone(
            source.device,
            channel=source.channel,
            buffer_seconds=board.buffer_seconds,
            wake_seconds=board.wake_seconds,
        )
        return source_for(microphone)
    if is_url(source.input):
        from edge_aec.audio.network import NetworkStream

        return NetworkStream(
            source.input,
            password=read_secret(source.password_file),
            verify=source.verify,
            encoding=source.encoding,
            rate=source.rate,
            channel=source.channel,
        )
    if source.input == "-" or Path(source.input).is_fifo():
        from edge_aec.audio.pipe import Pipe

        return Pipe(source.input, source.rate, source.channels, live, channel=source.channel)
    return AudioFile(source.input, channel=source.channel)


def selection_of(*choices: SelectionConfig) -> Selection:
    """Merge configured choices of sounds. A later one wins."""
    selection = Selection(labels=None, thresholds={}, sensitivity=0.5)
    for choice in choices:
        if choice.labels is not None:
            selection["labels"] = list(map(_label, choice.labels))
        own = {_label(label): value for label, value in choice.thresholds.items()}
        selection["thresholds"] = {**(selection["thresholds"] or {}), **own}
        if choice.sensitivity is not None:
            selection["sensitivity"] = choice.sensitivity
    return selection


def _label(text: str) -> str:
    return text.strip().lower()
