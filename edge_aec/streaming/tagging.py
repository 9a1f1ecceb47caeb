"""Scores for a whole recording."""

from collections.abc import Iterator

import numpy as np

from edge_aec.features import Floats
from edge_aec.model.model import Model
from edge_aec.streaming.listening import SourceLike, as_source, opened
from edge_aec.streaming.scorer import Scorer, Scores

SPAN = 4  # steps that are averaged, so that one stray step does not tag a recording


def tag(path: SourceLike, model: Model | None = None) -> dict[str, float]:
    """For every sound, the model's estimate that it occurs anywhere in the file."""
    model = model or Model.load()
    best = np.zeros(len(model.tree), np.float32)
    recent = np.zeros((0, len(model.tree)), np.float32)
    for scores in score(path, model):
        recent = np.concatenate([recent[-SPAN:], scores.coarse])
        if len(recent) >= SPAN:
            best = np.maximum(best, peak(recent))
    if 0 < len(recent) < SPAN:
        best = peak(recent)
    return dict(zip(model.tree.labels, best.tolist(), strict=True))


def peak(coarse: Floats) -> Floats:
    """The highest mean of SPAN steps in a row, or the mean of fewer steps."""
    span = min(SPAN, len(coarse))
    windows = np.lib.stride_tricks.sliding_window_view(coarse, span, axis=0)
    return np.asarray(windows.mean(axis=-1).max(axis=0))


def score(path: SourceLike, model: Model) -> Iterator[Scores]:
    """The scores of each step of a finite source."""
    scorer = None
    with opened(as_source(path), model) as blocks:
        for block in blocks:
            if len(block.samples):
                scorer = scorer or Scorer(model, block.rate)
                yield from scorer.push(block.samples)
    if scorer:
        yield from scorer.flush()
