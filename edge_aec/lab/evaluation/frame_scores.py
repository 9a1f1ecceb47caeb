"""Scores recordings once, so that they can be decoded many times."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from edge_aec.audio.source import read_parts
from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.patterns import PatternMatch
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import PART_SAMPLES, Clip, Segment, check_length
from edge_aec.lab.evaluation.detections import Detection, pair_events
from edge_aec.model.model import Model
from edge_aec.streaming.scorer import Scorer


class FrameScores(NamedTuple):
    fine: Floats
    coarse: Floats
    sightings: list[PatternMatch]
    samples: int


def score(model: Model, recordings: Iterable[Floats]) -> FrameScores:
    """Score 16 kHz recordings, played as one unbroken stream."""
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


def score_clip(model: Model, clip: Clip) -> FrameScores:
    """Score a clip's audio, and check that its labels fit its length."""
    scores = score(model, read_parts(Segment(clip.path, clip.segment), PART_SAMPLES))
    check_length(clip.events, scores.samples / SAMPLE_RATE)
    return scores


def decode(decoder: Decoder, clips: Sequence[FrameScores]) -> list[list[Detection]]:
    """Decode each clip from an empty state. Times count from the clip's own start."""
    detections = []
    start = 0
    for clip in clips:
        end = start + clip.samples
        decoder.restart(start)
        events = decoder.push(clip.fine, clip.sightings, end) + decoder.finish(end)
        detections.append(pair_events(events, start / SAMPLE_RATE))
        start = end
    return detections
