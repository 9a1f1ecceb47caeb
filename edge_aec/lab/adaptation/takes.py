"""Cuts the user's recordings into short takes of their sounds."""

import heapq
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from edge_aec.audio.source import read_parts
from edge_aec.errors import AudioError, printable
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import PART_SAMPLES, Clip, Segment, check_length

MOST_TAKES = 100  # of one sound
_LONGEST = 10 * SAMPLE_RATE
_TAKES_OF_A_CLIP = 4
_MARGIN = 0.3  # seconds that are kept on each side of an event
_SILENT = 1e-5  # root mean square
log = logging.getLogger(__name__)


class LabelledTake(NamedTuple):
    samples: Floats
    labels: tuple[str, ...]
    recording: str  # takes of one recording are held out together


class TakeReader:
    """Reads clips, and names those that it cannot."""

    def __init__(self) -> None:
        self.skipped: list[str] = []

    def takes(self, clips: Sequence[Clip]) -> Iterator[LabelledTake]:
        """Yield the takes of labelled clips, from as many recordings as MOST_TAKES allows."""
        counts = Counter[str]()

        def is_wanted(labels: Sequence[str]) -> bool:
            return any(counts[label] < MOST_TAKES for label in labels)

        for clip in filter(lambda x: is_wanted(x.labels), _by_turns(clips)):
            try:
                for take in _events(clip) if clip.events else _loudest(clip):
                    if is_wanted(take.labels):
                        counts.update(take.labels)
                        yield take
            except AudioError as error:
                self._skip(clip, error)
        if full := sorted(label for label, count in counts.items() if count >= MOST_TAKES):
            log.info("used only %d takes of %s", MOST_TAKES, ", ".join(full))

    def background(self, clips: Sequence[Clip], most: int) -> Iterator[Floats]:
        """Yield at most `most` samples that hold no labelled sound, shared among the clips."""
        for place, clip in enumerate(clips):
            share = min(most, max(most // (len(clips) - place), _LONGEST))
            if not share:
                return
            try:
                for part in _between_events(clip, share):
                    most -= len(part)
                    yield part
            except AudioError as error:
                self._skip(clip, error)

    def _skip(self, clip: Clip, error: AudioError) -> None:
        if (line := printable(f"{clip.path}: {error}")) not in self.skipped:
            self.skipped.append(line)
            log.warning("skipped %s", line)


def _by_turns(clips: Sequence[Clip]) -> Iterator[Clip]:
    """Give one clip of each recording before the second of any."""
    recordings = defaultdict(list)
    for clip in clips:
        recordings[_recording(clip)].append(clip)
    return filter(None, chain(*zip_longest(*recordings.values())))


def _recording(clip: Clip) -> str:
    return clip.recording or str(clip.path)


def _loudest(clip: Clip) -> list[LabelledTake]:
    """Take a short clip whole, and the loudest parts of a long one."""
    parts = read_parts(Segment(clip.path, clip.segment), _LONGEST)
    loudest = heapq.nlargest(_TAKES_OF_A_CLIP, parts, key=_energy)
    if not loudest or loudest[0].std() < _SILENT:
        raise AudioError("silent; record it again")
    kept = (x for x in loudest if _energy(x) >= _energy(loudest[0]) / 4)
    return [LabelledTake(samples, clip.labels, _recording(clip)) for samples in kept]


def _energy(samples: Floats) -> float:
    return float(samples.var()) * len(samples)


def _events(clip: Clip) -> Iterator[LabelledTake]:
    """Take each event. It counts as a recording, so that one long file is enough to train on."""
    events = clip.events or ()
    start = 0
    for part in read_parts(Segment(clip.path, clip.segment), PART_SAMPLES):
        for onset, offset, _ in events:
            if start <= onset * SAMPLE_RATE < start + len(part):
                samples = part[_span(onset, offset, start)][:_LONGEST].copy()
                labels = {x.label for x in events if x.onset <= offset and onset <= x.offset}
                if samples.std() >= _SILENT:
                    yield LabelledTake(samples, tuple(sorted(labels)), f"{clip.path} {onset}")
        start += len(part)
    check_length(events, start / SAMPLE_RATE)


def _between_events(clip: Clip, most: int) -> Iterator[Floats]:
    start = 0
    with closing(read_parts(Segment(clip.path, clip.segment), min(most, PART_SAMPLES))) as parts:
        for part in parts:
            is_free = np.ones(len(part), bool)
            for onset, offset, _ in clip.events or ():
                is_free[_span(onset, offset + _MARGIN, start)] = False
            yield part[is_free][: most - start]
            start += len(part)
            if start >= most:
                return


def _span(onset: float, offset: float, start: int) -> slice:
    """Find an event, with its margins, in the part of a file that begins at the sample `start`."""
    times = onset - _MARGIN, offset + _MARGIN
    return slice(*(max(0, round(time * SAMPLE_RATE) - start) for time in times))
