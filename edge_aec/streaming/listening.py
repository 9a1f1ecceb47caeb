"""`listen` and `detect`: a session on any source, as a series of events."""

import os
import threading
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple, Unpack

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import NOTHING_YET, Block, Source, naming_errors
from edge_aec.errors import AudioError
from edge_aec.events import Event
from edge_aec.model.model import Model
from edge_aec.streaming.selection import Selection, select
from edge_aec.streaming.session import Session
from edge_aec.utils.urls import is_url

SourceLike = Source | str | os.PathLike[str]


class BlockResult(NamedTuple):
    """One block of audio, and the events that it decided."""

    events: list[Event]
    block: Block


def detect(
    path: SourceLike, model: Model | None = None, **selection: Unpack[Selection]
) -> list[Event]:
    """Return every event in a file."""
    return list(listen(path, model, **selection))


def listen(
    source: SourceLike,
    model: Model | None = None,
    *,
    duration: float | None = None,
    stop: threading.Event | None = None,
    **selection: Unpack[Selection],
) -> Generator[Event, None, None]:
    """Yield events until the source ends, `duration` passes or `stop` is set.

    Open events are ended first, also when the source fails.
    """
    source = as_source(source)
    model = model or Model.load()
    session = Session(source, model, select(model, **selection))
    with closing(iter_results(session, stop, duration)) as results:
        for result in results:
            yield from result.events


def iter_results(
    session: Session, stop: threading.Event | None = None, duration: float | None = None
) -> Generator[BlockResult, None, None]:
    """Run a session to its end. If its source fails, end the open events and then raise."""
    failure = None
    try:
        with naming_errors(session.name), closing(session.iter_blocks(stop, duration)) as blocks:
            for block in blocks:
                if len(block.samples):
                    yield BlockResult(session.feed(block), block)
    except (AudioError, KeyboardInterrupt) as error:
        failure = error
    yield BlockResult(session.close(), NOTHING_YET)
    if failure:
        raise failure


def as_source(source: SourceLike) -> Source:
    if isinstance(source, str) and is_url(source):
        from edge_aec.audio.network import NetworkStream

        return NetworkStream(source)
    return AudioFile(source) if isinstance(source, str | os.PathLike) else source
