"""The loop from a source to events, for microphones and files alike."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from threading import Event as Flag
from typing import NamedTuple, Unpack

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import NOTHING_YET, Block, Source
from edge_aec.errors import AudioError, ConfigError, DeviceError, printable
from edge_aec.events import Event
from edge_aec.runtime.detector import Detector
from edge_aec.runtime.model import Model
from edge_aec.runtime.selection import Selection, select

SourceLike = Source | str | os.PathLike[str]
log = logging.getLogger(__name__)


class Moment(NamedTuple):
    """One block of audio, and what was decided on hearing it."""

    events: list[Event]
    block: Block
    detector: Detector


def detect(
    path: SourceLike, model: Model | None = None, **selection: Unpack[Selection]
) -> list[Event]:
    """Every event in a file."""
    return list(listen(path, model, **selection))


def listen(
    source: SourceLike,
    model: Model | None = None,
    *,
    duration: float | None = None,
    stop: Flag | None = None,
    **selection: Unpack[Selection],
) -> Generator[Event, None, None]:
    """Events as they are decided, until the source ends, `duration` passes or `stop` is set.

    Open events are ended first, also when the source fails.
    """
    moments = follow(as_source(source), model or Model.load(), duration, stop, selection)
    with closing(moments):
        for moment in moments:
            yield from moment.events


def follow(
    source: Source, model: Model, duration: float | None, stop: Flag | None, selection: Selection
) -> Generator[Moment, None, None]:
    if duration is not None and not duration > 0:
        raise ConfigError(f"the duration is {duration}; give a number of seconds above 0")
    select(model, **selection)  # a mistake in it must not wait for the first audio
    detector, failure = None, None
    try:
        with opened(source, model) as blocks:
            for block in blocks:
                if len(block.samples):
                    detector = detector or Detector(
                        model, block.rate, source=source.name, **selection
                    )
                    events = _hear(detector, block, duration, source)
                    yield Moment(_stamp(events, detector, source), block, detector)
                    if duration and detector.seconds + 1 / block.rate > duration:
                        break
                if stop and stop.is_set():
                    break
    except (AudioError, KeyboardInterrupt) as error:
        failure = error
    if detector:
        yield Moment(_stamp(detector.flush(), detector, source), NOTHING_YET, detector)
    if failure:
        raise failure


def as_source(source: SourceLike) -> Source:
    return AudioFile(source) if isinstance(source, str | os.PathLike) else source


@contextmanager
def opened(source: Source, model: Model) -> Iterator[Iterator[Block]]:
    """A source's blocks. An error about the audio is given the source's name."""
    try:
        with closing(source.blocks(model.spec.step / model.spec.features.sample_rate)) as blocks:
            yield blocks
    except DeviceError:
        raise
    except AudioError as error:
        raise AudioError(f"{printable(source.name)}: {error}") from error


def _hear(detector: Detector, block: Block, duration: float | None, source: Source) -> list[Event]:
    events, samples = [], block.samples
    if block.dropped:
        lost = block.dropped / block.rate
        log.warning("%s: %.2f s of audio lost, as it was not read in time", source.name, lost)
        events = detector.skip(block.dropped)
    if duration and detector.seconds + len(samples) / block.rate > duration:
        samples = samples[: max(0, round((duration - detector.seconds) * block.rate))]
    return events + detector.push(samples)


def _stamp(events: list[Event], detector: Detector, source: Source) -> list[Event]:
    """Counts back from now, since a Pi sets its clock after booting and sound cards drift."""
    if not (events and source.live):
        return events
    began = datetime.now(UTC) - timedelta(seconds=detector.seconds)
    times = (began + timedelta(seconds=event.offset or event.onset) for event in events)
    return [
        replace(event, time=time.astimezone().isoformat(timespec="milliseconds"))
        for event, time in zip(events, times, strict=True)
    ]
