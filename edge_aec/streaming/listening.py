"""The loop from a source to events, for microphones and files alike."""

import logging
import os
import time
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
from edge_aec.model.model import Model
from edge_aec.streaming.detector import Detector
from edge_aec.streaming.selection import Selection, select
from edge_aec.utils.urls import is_url

SourceLike = Source | str | os.PathLike[str]
log = logging.getLogger(__name__)


class BlockResult(NamedTuple):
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
) -> Generator[BlockResult, None, None]:
    check_duration(duration)
    select(model, **selection)  # a mistake in it must not wait for the first audio
    detector, failure, heard_at = None, None, None
    try:
        with opened(source, model) as blocks:
            for block in blocks:
                if len(block.samples):
                    detector = detector or Detector(
                        model, block.rate, source=source.name, **selection
                    )
                    events, heard_at = (
                        hear(detector, block, duration, source.name),
                        time.monotonic(),
                    )
                    yield BlockResult(
                        stamp(events, detector) if source.live else events, block, detector
                    )
                    if is_over(detector, duration):
                        break
                if stop and stop.is_set():
                    break
    except (AudioError, KeyboardInterrupt) as error:
        failure = error
    if detector:
        events = detector.flush()
        yield BlockResult(
            stamp(events, detector, heard_at) if source.live else events, NOTHING_YET, detector
        )
    if failure:
        raise failure


def check_duration(duration: float | None) -> None:
    if duration is not None and not duration > 0:
        raise ConfigError(f"the duration is {duration}; give a number of seconds above 0")


def is_over(detector: Detector, duration: float | None) -> bool:
    return duration is not None and detector.seconds + 1 / detector.sample_rate > duration


def as_source(source: SourceLike) -> Source:
    if isinstance(source, str) and is_url(source):
        from edge_aec.audio.network import NetworkStream

        return NetworkStream(source)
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


def hear(detector: Detector, block: Block, duration: float | None, name: str) -> list[Event]:
    events, samples = [], block.samples
    if block.dropped:
        lost = block.dropped / block.rate
        log.warning("%s: %.2f s of audio lost, as it was not read in time", name, lost)
    if block.dropped or block.rate != detector.sample_rate:
        events = detector.skip(block.dropped, block.rate)
    if duration and detector.seconds + len(samples) / block.rate > duration:
        samples = samples[: max(0, round((duration - detector.seconds) * block.rate))]
    return events + detector.push(samples)


def stamp(events: list[Event], detector: Detector, heard_at: float | None = None) -> list[Event]:
    """Adds the time of day. `heard_at` is when the last audio came, by the monotonic clock.

    It counts back from now, since a Pi sets its clock after booting and sound cards drift.
    """
    if not events:
        return events
    since = 0 if heard_at is None else time.monotonic() - heard_at
    began = datetime.now(UTC) - timedelta(seconds=detector.seconds + since)
    moments = (began + timedelta(seconds=event.offset or event.onset) for event in events)
    return [
        replace(event, time=moment.astimezone().isoformat(timespec="milliseconds"))
        for event, moment in zip(events, moments, strict=True)
    ]
