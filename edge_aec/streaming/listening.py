"""`listen` and `detect`: a session on any source, as a series of events."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import NamedTuple, Unpack

from edge_aec.audio.source import NOTHING_YET, Block, Source, naming_errors
from edge_aec.errors import AudioError, ConfigError
from edge_aec.events import Event
from edge_aec.streaming.arguments import AudioLike, ModelLike, as_model, as_source
from edge_aec.streaming.reopening import REOPEN, ReopeningPauses
from edge_aec.streaming.selection import Selection, select_by_keywords
from edge_aec.streaming.session import Session, check_duration

FailureCallback = Callable[[AudioError], object]
log = logging.getLogger(__name__)


class BlockResult(NamedTuple):
    """One block of audio, and the events that it decided."""

    events: list[Event]
    block: Block


def detect(
    audio: AudioLike,
    model: ModelLike = None,
    *,
    sample_rate: int | None = None,
    channels: int = 1,
    **selection: Unpack[Selection],
) -> list[Event]:
    """Return every event in a recording."""
    return list(listen(audio, model, sample_rate=sample_rate, channels=channels, **selection))


def listen(
    source: AudioLike,
    model: ModelLike = None,
    *,
    sample_rate: int | None = None,
    channels: int = 1,
    duration: float | None = None,
    stop: threading.Event | None = None,
    reopen: bool = False,
    on_failure: FailureCallback | None = None,
    **selection: Unpack[Selection],
) -> Generator[Event, None, None]:
    """Yield events until the source ends, `duration` passes or `stop` is set.

    Open events are ended first, also when the source fails. With `reopen`, a microphone or a
    camera that fails is opened again, and the error goes to `on_failure`, or else to the log.
    """
    check_duration(duration)
    if stop is not None and not hasattr(stop, "is_set"):
        raise ConfigError(f"stop is {stop!r}; give a threading.Event")
    if on_failure is not None and not (reopen and callable(on_failure)):
        raise ConfigError("on_failure takes a function, and needs reopen=True")
    model = as_model(model)
    source = as_source(source, sample_rate, channels)
    rules = select_by_keywords(model, selection)
    if reopen:
        session = Session(_reopenable(source), model, rules)
        return _reopened_events(session, stop or threading.Event(), duration, on_failure)
    return _events(Session(source, model, rules), stop, duration)


def _events(
    session: Session, stop: threading.Event | None, duration: float | None
) -> Generator[Event, None, None]:
    with closing(iter_results(session, stop, duration)) as results:
        for result in results:
            yield from result.events


def _reopenable(source: Source) -> Source:
    from edge_aec.audio.isolated import IsolatedMicrophone
    from edge_aec.audio.microphone import Microphone
    from edge_aec.audio.network import NetworkStream

    if not isinstance(source, Microphone | NetworkStream):
        raise ConfigError("only a microphone or a camera can be opened again; leave out reopen")
    return IsolatedMicrophone(source) if isinstance(source, Microphone) else source


def _reopened_events(
    session: Session,
    stop: threading.Event,
    duration: float | None,
    on_failure: FailureCallback | None,
) -> Generator[Event, None, None]:
    began = time.monotonic()
    pauses = ReopeningPauses(REOPEN)
    while not stop.is_set():
        try:
            yield from _events(session, stop, duration)
            if stop.is_set() or session.is_over:
                return
            raise AudioError(f"{session.name}: its audio has ended; check the camera")
        except AudioError as error:
            if duration and time.monotonic() - began > duration:
                raise
            if on_failure:
                on_failure(error)
            else:
                log.warning("%s", error)
        yield from session.gap()
        stop.wait(pauses.after_failure(session.received_seconds))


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
    except (Exception, KeyboardInterrupt) as error:  # a caller's iterator can raise anything
        failure = error
    yield BlockResult(session.close(), NOTHING_YET)
    if failure:
        raise failure
