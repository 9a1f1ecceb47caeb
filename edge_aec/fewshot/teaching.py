"""`teach`: from a caller's recordings to a model that knows one more sound."""

import os
from collections.abc import Iterable, Iterator, Sequence

from edge_aec.audio.files import audio_under
from edge_aec.audio.source import Source, naming_errors, read_parts
from edge_aec.errors import AudioError, ConfigError
from edge_aec.features import Floats
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.background import embed
from edge_aec.fewshot.examples import read_example
from edge_aec.fewshot.format import Example
from edge_aec.model.model import Model
from edge_aec.streaming.arguments import AudioLike, ModelLike, as_model, as_source

Recordings = Iterable[AudioLike] | str | os.PathLike[str]
_MOST_BACKGROUND_STEPS = 8 * 22_500  # 8 hours


def teach(
    name: str,
    examples: Recordings = (),
    model: ModelLike = None,
    *,
    parent: str | None = None,
    counter_examples: Recordings = (),
    background: Recordings = (),
    sample_rate: int | None = None,
    channels: int = 1,
) -> Model:
    """Return a new model that also knows this sound. Nothing is written."""
    if not (isinstance(name, str) and isinstance(parent, str | None)):
        raise ConfigError("a sound's name and parent are text, as in teach('Oven', examples)")
    model = as_model(model)
    right, wrong, rooms = (
        sources_of(given, sample_rate, channels)
        for given in (examples, counter_examples, background)
    )
    enrolment.describe_sound(model, name, parent, bool(right))
    read = read_examples(right), read_examples(wrong)
    return enrolment.teach(model, name, *read, parent, embed_background(model, rooms))


def sources_of(
    recordings: Recordings, sample_rate: int | None = None, channels: int = 1
) -> list[Source]:
    """Make a source of each recording, and of each file in a folder."""
    if isinstance(recordings, str | os.PathLike):
        recordings = [recordings]
    is_one = isinstance(recordings, bytes | bytearray) or hasattr(recordings, "dtype")
    if is_one or hasattr(recordings, "read") or not isinstance(recordings, Iterable):
        kind = type(recordings).__name__
        raise ConfigError(
            f"cannot take recordings of type {kind}; pass a list of them, or a folder"
        )
    sources = []
    for audio in recordings:
        found: Sequence[AudioLike] = [audio]
        is_folder = isinstance(audio, str | os.PathLike) and os.path.isdir(audio)
        if is_folder and not (found := list(audio_under(str(audio)))):
            raise AudioError(f"{audio!s}: no audio files in this folder; name the files themselves")
        sources += [as_source(each, sample_rate, channels) for each in found]
    return sources


def read_examples(sources: Sequence[Source]) -> list[Example]:
    if len(sources) > (most := enrolment.MOST_EXAMPLES):
        raise ConfigError(f"{len(sources)} examples are too many; give {most} at most")
    return list(map(read_example, sources))


def embed_background(model: Model, sources: Sequence[Source]) -> Floats | None:
    def parts() -> Iterator[Floats]:
        step = model.spec.geometry.step
        steps = 0
        for source in sources:
            with naming_errors(source.name):
                for part in read_parts(source, 256 * step):
                    steps += len(part) // step
                    if steps > _MOST_BACKGROUND_STEPS:
                        raise ConfigError("the background is too long; give 8 hours at most")
                    yield part

    return embed(model, parts()) if sources else None
