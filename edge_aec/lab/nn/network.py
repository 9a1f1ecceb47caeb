"""What training and export need of any network."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from edge_aec.lab.frames import FRAME_FEATURES
from edge_aec.ontology import Tree

State = tuple[Tensor, ...]
COARSE_FRAMES = 12  # the coarse branch tags this many fine frames: the last 0.96 s


class Output(NamedTuple):
    fine: Tensor  # (batch, frames, nodes) log probabilities
    coarse: Tensor  # (batch, steps, nodes) log probabilities
    embedding: Tensor  # (batch, steps, embedding)
    state: State


class Tags(NamedTuple):
    """Each branch's log probabilities for the whole input: (batch, nodes)."""

    fine: Tensor
    coarse: Tensor


class Network(nn.Module):
    """Takes whole steps of features. Any cutting into calls gives the same output."""

    step_frames: int  # fine frames in a step
    embedding_size: int
    state_shapes: list[tuple[int, ...]]  # without the batch
    top: tuple[str, ...]  # the children that follow the backbone
    below: Tensor

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.register_buffer("below", torch.tensor(tree.on_path.T), persistent=False)

    @property
    def step_features(self) -> int:
        return self.step_frames * FRAME_FEATURES

    def initial_state(self, batch: int) -> State:
        """Give the empty state. The first axis of every tensor is the batch."""
        return tuple(torch.zeros(batch, *x, device=self.below.device) for x in self.state_shapes)

    def backbone(self) -> Iterator[nn.Module]:
        return (child for name, child in self.named_children() if name not in self.top)

    def tags(self, out: Output) -> Tags:
        return Tags(self._pool(out.fine), self._pool(out.coarse))

    def _pool(self, log_p: Tensor) -> Tensor:
        """Linear softmax: each moment weighs as its own probability. Parents keep up."""
        pooled = (2 * log_p).logsumexp(1) - log_p.logsumexp(1)
        return torch.where(self.below, pooled.unsqueeze(1), -torch.inf).amax(2)


def scaled(features: Tensor) -> Tensor:
    """Bring features near zero and to order one, by constants and not for each clip."""
    return features * 0.2 + 2


def autocast_forward(
    network: Network, features: Tensor, state: State, bfloat16: bool = False
) -> Output:
    """Run the network in either precision. Its outputs are float32."""
    with torch.autocast(features.device.type, torch.bfloat16, enabled=bfloat16):
        out = network(features, state)
    return out._replace(embedding=out.embedding.float(), state=tuple(x.float() for x in out.state))
