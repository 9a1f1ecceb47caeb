"""Measures mAP during training, on validation clips from sources that training never sees."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_aec.features import Floats
from edge_aec.lab.data import cache
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.clip_metrics import average_precision
from edge_aec.lab.evaluation.ground_truth import presence
from edge_aec.lab.evaluation.home_classes import FEWEST_POSITIVES
from edge_aec.lab.nn.network import Network
from edge_aec.lab.training.clip_inference import predict_clips
from edge_aec.ontology import Tree
from edge_aec.streaming.tagging import peak

log = logging.getLogger(__name__)


def _scored_sounds(clips: Sequence[Clip], tree: Tree, focus: Sequence[str]) -> list[str]:
    """List the focus sounds, or without any the labelled ones, that have enough clips."""
    sounds = list(focus) or sorted({label for clip in clips for label in clip.labels})
    if not (clips and sounds):
        return []
    positive, negative = presence(tree, sounds, clips)
    is_enough = (positive.sum(axis=0) >= FEWEST_POSITIVES) & negative.any(axis=0)
    return [sound for sound, enough in zip(sounds, is_enough, strict=True) if enough]


class Validator:
    """Scores clips as `edge-aec tag` does. A clip without a label is a negative of every sound."""

    def __init__(
        self, clips: Sequence[Clip], sounds: Sequence[str], tree: Tree, cache_dir: Path
    ) -> None:
        jobs = cache.plan(clips, tree, DataRecipe(), mixed=False)
        self._pieces, skipped = cache.prepare(jobs, None, cache_dir)
        for line in skipped:
            log.warning("left out of validation: %s", line)
        readable = {piece.job for piece in self._pieces}
        kept = {job: clip for job, clip in zip(jobs, clips, strict=True) if job in readable}
        self._rows = {job: row for row, job in enumerate(kept)}
        self._sounds = sounds
        self._columns = [tree.index(sound) for sound in sounds]
        self._clips = [*kept.values()]
        self._tree = tree
        log.info("validating %d sounds on %d clips from other sources", len(sounds), len(kept))

    def __call__(self, network: Network, bfloat16: bool) -> dict[str, float]:
        """Give the mean average precision, and then that of each sound."""
        if not self._clips:
            return {}
        tags = np.zeros((len(self._clips), len(self._sounds)), np.float32)
        for piece, _, coarse in predict_clips(network, self._pieces, _features_of, bfloat16):
            row = self._rows[piece.job]
            tags[row] = np.maximum(tags[row], peak(coarse[:, self._columns]))
        positive, negative = presence(self._tree, self._sounds, self._clips)
        precisions = {
            sound: average_precision(positive[:, i], negative[:, i], tags[:, i]) or 0.0
            for i, sound in enumerate(self._sounds)
        }
        return {"mAP": float(np.mean([*precisions.values()])), **precisions}


def make_validator(
    clips: Sequence[Clip], tree: Tree, focus: Sequence[str], cache_dir: Path
) -> Validator | None:
    """Give no validator if too few of the clips have labels."""
    sounds = _scored_sounds(clips, tree, focus)
    return Validator(clips, sounds, tree, cache_dir) if sounds else None


def _features_of(piece: CachedClip) -> Floats:
    assert piece.features is not None
    return piece.features.reshape(-1, piece.features.shape[-1]).astype(np.float32)
