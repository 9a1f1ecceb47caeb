"""Scores for a whole recording."""

from contextlib import closing

import numpy as np

from edge_aec.audio.source import POLL_SECONDS, naming_errors
from edge_aec.features import Floats
from edge_aec.streaming.arguments import AudioLike, ModelLike, as_model, as_source
from edge_aec.streaming.scorer import score_recording

SPAN = 4  # steps that are averaged, so that one stray step does not tag a recording


def tag(
    audio: AudioLike, model: ModelLike = None, *, sample_rate: int | None = None, channels: int = 1
) -> dict[str, float]:
    """Estimate, for every sound, whether it occurs anywhere in a recording."""
    model = as_model(model)
    best = np.zeros(len(model.tree), np.float32)
    recent = np.zeros((0, len(model.tree)), np.float32)
    source = as_source(audio, sample_rate, channels)
    with naming_errors(source.name), closing(source.blocks(POLL_SECONDS)) as blocks:
        for scores in score_recording(model, blocks):
            recent = np.concatenate([recent[-SPAN:], scores.coarse])
            if len(recent) >= SPAN:
                best = np.maximum(best, peak(recent))
    if 0 < len(recent) < SPAN:
        best = peak(recent)
    return dict(zip(model.tree.labels, best.tolist(), strict=True))


def peak(coarse: Floats) -> Floats:
    """Return the highest mean of SPAN steps in a row, or the mean of fewer steps."""
    span = min(SPAN, len(coarse))
    windows = np.lib.stride_tricks.sliding_window_view(coarse, span, axis=0)
    return np.asarray(windows.mean(axis=-1).max(axis=0))
