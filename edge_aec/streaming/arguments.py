"""Turns what callers pass to the library into sources and models, or says what is taken."""

import inspect
import io
import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from edge_aec.audio import supplied
from edge_aec.audio.files import AudioFile
from edge_aec.audio.pcm import Samples
from edge_aec.audio.source import Source
from edge_aec.errors import ConfigError
from edge_aec.model.model import Model
from edge_aec.utils.urls import is_url

AudioLike = Source | str | os.PathLike[str] | Samples | IO[bytes] | Iterator[Samples]
ModelLike = Model | str | os.PathLike[str] | None
_AUDIO = (
    "a path, a URL, a NumPy array, bytes, an open binary file, an iterator of arrays or bytes, "
    "a Microphone, a NetworkStream or an AudioFile; alisten also takes an async iterator"
)


def as_source(audio: AudioLike, sample_rate: int | None = None, channels: int = 1) -> Source:
    """Make a source. `sample_rate` and `channels` describe audio that does not state its own."""
    if isinstance(audio, str) and is_url(audio):
        from edge_aec.audio.network import NetworkStream

        return NetworkStream(audio)
    if isinstance(audio, str | os.PathLike):
        return AudioFile(audio)
    if isinstance(audio, np.ndarray):
        return supplied.from_array(audio, sample_rate, channels)
    if isinstance(audio, supplied.BYTES):
        return supplied.from_file(io.BytesIO(audio), sample_rate, channels, "<bytes>")
    if isinstance(audio, type):
        raise ConfigError(f"got the class {audio.__name__} as audio; call it to make a source")
    if isinstance(audio, Source):
        return audio
    if _is_file(audio):
        return supplied.from_file(audio, sample_rate, channels)
    if isinstance(audio, Iterator):
        return supplied.Chunks("<stream>", audio, sample_rate, channels)
    raise ConfigError(f"cannot take audio of type {type(audio).__name__}; pass {_AUDIO}")


def _is_file(audio: object) -> bool:
    """Tell whether it has a plain `read`, which the objects of asyncio do not."""
    read = getattr(audio, "read", None)
    return callable(read) and not inspect.iscoroutinefunction(read)


def as_model(model: ModelLike) -> Model:
    if isinstance(model, Model):
        return model
    if model is None or isinstance(model, str | os.PathLike):
        return Model.load(model)
    raise ConfigError(
        f"cannot take a model of type {type(model).__name__}; pass a Model, its path, or None "
        "for the bundled one, and give the rest by keyword, as in sample_rate=16_000"
    )
