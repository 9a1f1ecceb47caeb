"""Scores recordings once, so that they can be decoded many times."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edge_aec.audio.source import Block, read_parts
from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.patterns import PatternMatch
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import PART_SAMPLES, Clip, Segment, check_length
from edge_aec.lab.evaluation.detections import Detection, pair_events
from edge_aec.model.model import Model
from edge_aec.streaming.scorer import score_recording


class FrameScores(NamedTuple):
    fine: Floats
    coarse: Floats
    matches: list[PatternMatch]
    samples: int


def score(model: Model, recordings: Iterable[Floats]) -> FrameScores:
    """Score 16 kHz recordings, played as one unbroken stream."""
    samples = 0

    def blocks() -> Iterator[Block]:
        nonlocal samples
        for recording in recordings:
            samples += len(recording)
            yield Block(recording[:, None], SAMPLE_RATE)

    fine = []
    coarse = []
    matches = []
    steps = 0
    for scores in score_recording(model, blocks()):
        fine.append(scores.fine)
        coarse.append(scores.coarse)
        matches += [match._replace(step=steps + match.step) for match in scores.matches]
        steps += len(scores.fine)
    return FrameScores(np.concatenate(fine), np.concatenate(coarse), matches, samples)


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
        events = decoder.push(clip.fine, clip.matches, end) + decoder.finish(end)
        detections.append(pair_events(events, start / SAMPLE_RATE))
        start = end
    return detections
