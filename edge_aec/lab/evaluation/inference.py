"""Plays each clip through the streaming detector, and keeps what the measures need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio.source import read_parts
from edge_aec.decoding.decoder import Decoder
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import PART_SAMPLES, Clip, Segment, check_length
from edge_aec.lab.evaluation.frame_scores import decode, score
from edge_aec.model.model import Model
from edge_aec.model.spec import Rule
from edge_aec.streaming.tagging import peak


class Detection(NamedTuple):
    onset: float
    offset: float
    label: str
    reported: float  # the audio that had been heard when its start was decided


class ClipPrediction(NamedTuple):
    clip: Clip  # with slugs for labels
    seconds: float
    tags: Floats  # (sounds), as `edge-aec tag` gives them
    frames: NDArray[np.float16]  # (frames, sounds); kept only for a clip with strong labels
    detections: list[Detection]


def predict_clip(
    model: Model, rules: Sequence[Rule], sounds: Sequence[str], clip: Clip
) -> ClipPrediction:
    """Each clip starts from an empty state, as a file given to `detect` does."""
    spec, columns = model.spec, [model.tree.index(label) for label in sounds]
    scored = score(model, read_parts(Segment(clip.path, clip.segment), PART_SAMPLES))
    seconds = scored.samples / SAMPLE_RATE
    check_length(clip.events, seconds)
    (events,) = decode(Decoder(spec, model.tree, rules, ""), [scored])
    reported = {event.id: event.emitted_at for event in events if event.kind == "start"}
    detections = [
        Detection(event.onset, event.offset, event.label, reported[event.id])
        for event in events
        if event.offset is not None and event.label in sounds
    ]
    kept = 0 if clip.events is None else -(-scored.samples // spec.frame)
    frames = scored.fine.reshape(-1, len(model.tree))[spec.delay_frames :][:kept, columns]
    tags = peak(scored.coarse)[columns]
    return ClipPrediction(clip, seconds, tags, frames.astype(np.float16), sorted(detections))
