"""Mines the training audio for hard negatives: where a network reports a focus sound wrongly."""

import logging
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from threadpoolctl import threadpool_limits

from edge_aec.features import FeatureSpec, Floats, Lfbe
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.nn.network import Network
from edge_aec.lab.training.clip_inference import predict_clips
from edge_aec.lab.training.distributed import uses_bfloat16
from edge_aec.lab.training.recipe import RunRecipe
from edge_aec.utils.files import write_whole

MISTAKES_FILE = "mistakes.msgpack"
_SMALLEST_MISTAKE = 0.25  # a score this far above its target
_SMOOTHING_FRAMES = 3
_SLACK_FRAMES = 13  # a score may outlast or precede its target by half of this
log = logging.getLogger(__name__)


def find_mistakes(
    network: Network, clips: Sequence[CachedClip], targets: Targets, bfloat16: bool
) -> dict[CachedClip, Floats]:
    """For each clip that misleads the network, give the square of its error in each frame."""
    lfbe = Lfbe(FeatureSpec())
    focus = targets.tree.mask(targets.recipe.focus)

    def features_of(clip: CachedClip) -> Floats:
        return lfbe(np.pad(clip.audio.ravel() * np.float32(2**-17), (lfbe.spec.overlap, 0)))

    mistakes = {}
    for clip, scores, _ in predict_clips(network, clips, features_of, bfloat16):
        target, unknown = targets(clip, np.arange(len(scores)))
        excess = uniform_filter1d(scores, _SMOOTHING_FRAMES, axis=0)
        excess -= maximum_filter1d(target, _SLACK_FRAMES, axis=0)
        can_be_wrong = focus & ~unknown & (target.max(axis=0) < 0.5)
        error = np.where(can_be_wrong, excess, 0).max(axis=1)
        if error.max() > _SMALLEST_MISTAKE:
            mistakes[clip] = np.square(error.clip(0))
    return mistakes


def mine(
    network: Network, clips: Sequence[CachedClip], targets: Targets, run: RunRecipe, out: Path
) -> dict[CachedClip, Floats]:
    """Find the first weights' mistakes once, and keep them in `out` for when the run resumes."""
    path = out / MISTAKES_FILE
    if not path.exists():
        with threadpool_limits(1):  # processes cannot be forked once a thread pool has run
            found = find_mistakes(
                network, clips, targets, run.device == "cpu" and uses_bfloat16(run)
            )
        by_place = {i: found[x].astype("<f4").tobytes() for i, x in enumerate(clips) if x in found}
        write_whole(path, msgspec.msgpack.encode(by_place))
    stored = msgspec.msgpack.decode(path.read_bytes(), type=dict[int, bytes])
    errors = {place: np.frombuffer(values, "<f4") for place, values in stored.items()}
    # A clip that has changed since the run began is passed over.
    mistakes = {
        clip: errors[i] for i, clip in enumerate(clips) if len(errors.get(i, ())) == len(clip.audio)
    }
    log.info("%d of %d clips are hard negatives", len(mistakes), len(clips))
    return mistakes
