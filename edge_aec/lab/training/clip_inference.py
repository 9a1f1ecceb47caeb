"""Runs a network over many clips, in batches of similar length."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

from edge_aec.features import FeatureSpec, Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.frames import DELAY_FRAMES
from edge_aec.lab.nn.network import Network, autocast_forward

_BATCH = 16
_SILENCE = float(torch.tensor(FeatureSpec().floor).log())


@torch.no_grad()
def predict_clips(
    network: Network,
    clips: Sequence[CachedClip],
    features_of: Callable[[CachedClip], Floats],
    bfloat16: bool,
) -> Iterator[tuple[CachedClip, Floats, Floats]]:
    """Yield each clip with its fine (frames, nodes) and coarse (steps, nodes) probabilities."""
    ordered = sorted(clips, key=lambda clip: len(clip.audio))
    for first in range(0, len(ordered), _BATCH):
        batch = ordered[first : first + _BATCH]
        rows = [torch.tensor(features_of(clip), dtype=torch.float32) for clip in batch]
        steps = (len(batch[-1].audio) + DELAY_FRAMES) // network.step_frames + 1
        padding = rows[0].new_zeros(steps * network.step_features, rows[0].shape[1])
        features = pad_sequence([*rows, padding], batch_first=True, padding_value=_SILENCE)[:-1]
        state = network.initial_state(len(batch))
        out = autocast_forward(network, features.to(state[0].device), state, bfloat16)
        fine = out.fine[:, DELAY_FRAMES:].exp().cpu().numpy()
        coarse = out.coarse.exp().cpu().numpy()
        for row, clip in enumerate(batch):
            frames = len(clip.audio)
            yield clip, fine[row, :frames], coarse[row, : -(-frames // network.step_frames)]
