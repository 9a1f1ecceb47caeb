"""One score for each clip and node, from clips played apart or as one unbroken stream."""

from collections.abc import Sequence

import numpy as np

from edge_aec.features import Floats
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.model.model import Model


def frame_peaks(model: Model, recordings: Sequence[Floats]) -> Floats:
    """Return the highest fine score in each recording, when they are played with no gap.

    The order is shuffled, so that a neighbour of the same class cannot help a clip.
    """
    order = np.random.default_rng(0).permutation(len(recordings))
    fine = score(model, (recordings[i] for i in order)).fine
    frames = fine.reshape(-1, fine.shape[-1])[model.spec.delay_frames :]
    edges = np.cumsum([0, *(len(recordings[i]) for i in order)])
    peaks = np.empty((len(recordings), frames.shape[1]), np.float32)
    for i, start, end in zip(order, edges, edges[1:], strict=False):
        first = -(-start // model.spec.geometry.frame)  # whole frames only
        peaks[i] = frames[first : max(first + 1, end // model.spec.geometry.frame)].max(axis=0)
    return peaks
