"""Compares the exported file with the network that it came from, over one long stream."""

import numpy as np
import torch

from edge_aec.errors import ModelError
from edge_aec.features import Floats
from edge_aec.lab.exporting.recipe import Parity
from edge_aec.lab.nn.network import Network
from edge_aec.model.model import Model

_MATTERS = 0.1  # nearly all scores are close to 0, and would hide any error in the rest


@torch.no_grad()
def check_parity(network: Network, model: Model, features: Floats, limit: Parity) -> Parity:
    """Measure how far int8 scores lie from float ones, and refuse a model past the limit.

    It takes the larger error of the stream's two halves, so that drift is not averaged away.
    """
    stream = model.network.new_session()
    state = network.initial_state(1)
    found = []
    for half in np.array_split(features, 2):
        out = network(torch.from_numpy(half).flatten(0, 1)[None], state)
        state = out.state
        wanted = torch.cat([out.fine.flatten(), out.coarse.flatten()]).exp().numpy()
        got = np.concatenate([scores.ravel() for scores in stream(half)])
        larger = np.maximum(wanted, got)
        errors = np.abs(wanted - got)[~(larger < min(_MATTERS, larger.max() / 2))]
        found.append((errors.mean(), np.percentile(errors, 99)))
    mean, p99 = np.max(found, axis=0).tolist()
    if not (mean <= limit.mean and p99 <= limit.p99):
        raise ModelError(
            f"export refused: int8 scores differ from float by {mean:.4f} on average (limit "
            f"{limit.mean}) and {p99:.4f} at the 99th percentile (limit {limit.p99}); "
            "train longer, or raise [parity] in the recipe"
        )
    return Parity(mean, p99)
