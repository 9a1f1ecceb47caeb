"""Scores recordings once, so that they can be decoded many times."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.patterns import PatternMatch
from edge_aec.events import Event
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model.model import Model
from edge_aec.streaming.scorer import Scorer


class FrameScores(NamedTuple):
    fine: Floats
    coarse: Floats
    sightings: list[PatternMatch]
    samples: int


def score(model: Model, recordings: Iterable[Floats]) -> FrameScores:
    """16 kHz recordings, played as one unbroken stream."""
    scorer = Scorer(model, SAMPLE_RATE)
    parts = [scores for samples in recordings for scores in scorer.push(samples)]
    fine, coarse, _, sightings, *_ = zip(*parts, *scorer.flush(), strict=True)
    placed = [
        sighting._replace(step=first + sighting.step)
        for first, batch in zip(accumulate(map(len, fine), initial=0), sightings, strict=False)
        for sighting in batch
    ]
    return FrameScores(
        np.concatenate(fine), np.concatenate(coarse), placed, scorer.converter.frames
    )


def decode(decoder: Decoder, clips: Sequence[FrameScores]) -> list[list[Event]]:
    """The events of each clip, as `detect` gives them, on one running clock."""
    found, clock = [], 0
    for fine, _, sightings, samples in clips:
        decoder.restart(clock)
        clock += samples
        found.append(decoder.push(fine, sightings, clock) + decoder.finish(clock))
    return found
