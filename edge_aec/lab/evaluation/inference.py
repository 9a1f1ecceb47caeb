"""Plays each clip through the streaming detector, and keeps what the metrics need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.decoding.decoder import Decoder
from edge_aec.decoding.rules import RuleSet
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.detections import Detection
from edge_aec.lab.evaluation.frame_scores import decode, score_clip
from edge_aec.model.model import Model
from edge_aec.streaming.tagging import peak


class ClipPrediction(NamedTuple):
    clip: Clip  # with slugs for labels
    seconds: float
    tags: Floats  # (sounds), as `edge-aec tag` gives them
    frames: NDArray[np.float16]  # (frames, sounds); kept only for a clip with strong labels
    detections: list[Detection]


def predict_clip(model: Model, rules: RuleSet, sounds: Sequence[str], clip: Clip) -> ClipPrediction:
    """Score and decode one clip from an empty state, as `detect` does with a file."""
    spec = model.spec
    columns = [model.tree.index(label) for label in sounds]
    scores = score_clip(model, clip)
    (detections,) = decode(Decoder(rules), [scores])
    frame_count = 0 if clip.events is None else -(-scores.samples // spec.geometry.frame)
    frames = scores.fine.reshape(-1, len(model.tree))[spec.delay_frames :][:frame_count, columns]
    return ClipPrediction(
        clip=clip,
        seconds=scores.samples / SAMPLE_RATE,
        tags=peak(scores.coarse)[columns],
        frames=frames.astype(np.float16),
        detections=[x for x in detections if x.label in sounds],
    )
