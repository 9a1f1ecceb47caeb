"""A labelled piece of audio, whatever kind of data set it came from."""

from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import Block, read_parts
from edge_aec.errors import AudioError
from edge_aec.features import SAMPLE_RATE, Floats

SPLITS = ("train", "validation", "test", "field")
BACKGROUND = "background"  # the label of a clip that has none of its source's sounds
PART_SAMPLES = 600 * SAMPLE_RATE  # a recording is in memory this much at a time
SLACK = 1.0  # seconds by which a file's length may differ from what its labels say


class Annotation(NamedTuple):
    onset: float
    offset: float
    label: str


@dataclass(frozen=True)
class Clip:
    path: Path
    source: str
    split: str = "train"
    labels: tuple[str, ...] = ()  # AudioSet ids, slugs or names, in lower case
    recording: str = ""  # shared by the clips cut from one recording
    events: tuple[Annotation, ...] | None = None  # strong labels: all that is heard, with its times
    segment: tuple[float, float] | None = None  # the seconds that count, if the file is longer
    negative: bool = False  # known to hold no home sound; training does not read this
    # The AudioSet ids of a data set's own names: empty if it has none, None if it has several.
    synonyms: Mapping[str, str | None] = field(default_factory=dict, compare=False)

    @property
    def labelled(self) -> bool:
        return bool(self.labels) or self.events is not None

    def timed(self, events: Iterable[Annotation]) -> "Clip":
        """Return a copy that has these events as its strong labels."""
        ordered = tuple(sorted(set(events)))
        return replace(self, events=ordered, labels=tuple(sorted({x.label for x in ordered})))

    def unlabelled(self) -> "Clip":
        return replace(self, labels=(), events=None)


def check_length(events: Iterable[Annotation] | None, seconds: float) -> None:
    """Raise if a label ends after the audio, as with milliseconds or the wrong file."""
    last = max((span.offset for span in events or ()), default=0)
    if last > seconds + SLACK:
        raise AudioError(f"a label ends at {last:g} s, the audio at {seconds:.1f} s; correct it")


class Segment:
    """A file as a source: all of it if it was already cut to the segment, or else that part."""

    live = False

    def __init__(self, path: Path, segment: tuple[float, float] | None) -> None:
        self._file = AudioFile(path)
        self._segment = segment
        self.name = str(path)

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        if self._segment is None:
            yield from self._file.blocks(seconds)
            return
        start, end = self._segment
        position = 0.0
        longest = end - start + SLACK
        whole = []
        part = []
        with closing(self._file.blocks(seconds)) as blocks:
            for block in blocks:
                first = max(0, round((start - position) * block.rate))
                last = max(0, round((end - position) * block.rate))
                if len(samples := block.samples[first:last]):
                    part.append(block._replace(samples=samples))
                position += len(block.samples) / block.rate
                if position <= longest:
                    whole.append(block)
                elif position >= end:
                    break
        if position > longest and not part:
            raise AudioError(f"it ends before its segment starts at {start:g} s; fetch it again")
        yield from whole if position <= longest else part


def read_start(clip: Clip, samples: int = PART_SAMPLES) -> Floats:
    """Read at most that many samples of a clip, as 16 kHz mono."""
    return next(read_parts(Segment(clip.path, clip.segment), samples), np.zeros(0, np.float32))
