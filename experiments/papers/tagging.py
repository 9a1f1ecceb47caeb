"""Tags clips as the papers do: in float, pooled over the whole excerpt, from an empty state."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.features import FeatureSpec, Floats, Lfbe
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.ontology import Tree

_BATCH = 64


@cache
def _loudest(path: Path, frames: int) -> Floats:
    """Return the features of the excerpt that has the most energy. A short clip repeats."""
    lfbe = Lfbe(FeatureSpec())
    samples = np.pad(read_all(AudioFile(path)), (lfbe.spec.overlap, lfbe.spec.hop), "edge")
    features = lfbe(samples)
    features = features[np.arange(max(frames, len(features))) % len(features)]
    energy = np.convolve(np.exp(features).sum(axis=1), np.hanning(frames), "valid")
    return features[energy.argmax() :][:frames]


@torch.no_grad()
def tag(run: Path, paths: Sequence[Path]) -> tuple[Floats, Tree]:
    """Return probabilities, (clips, nodes), for excerpts as long as those used in training."""
    checkpoint = Checkpoint.load(run)
    network = checkpoint.network
    seconds = checkpoint.training["recipe"]["clips"]["seconds"]
    features = torch.from_numpy(np.stack([_loudest(path, round(100 * seconds)) for path in paths]))
    outputs = (
        network(batch, network.initial_state(len(batch))) for batch in features.split(_BATCH)
    )
    scores = torch.cat([network.tags(out).coarse for out in outputs]).exp().numpy()
    return scores, checkpoint.description.tree
