"""From a vector to the log probability of every node. Always in float32."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.lab.nn.recipe import Gates
from edge_aec.ontology import Tree

_LARGEST = 40  # a logit whose exponential float32 still holds with ease
_NEVER = -1e4  # a logit that takes no share of a softmax


class Head(nn.Module):
    """Its one linear layer has a row for each node."""

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.score(x.float())

    def score(self, x: Tensor) -> Tensor:
        raise NotImplementedError


class TreeHead(Head):
    """P(node) = P(parent) * gate(node).

    Each gate is its own sigmoid, so a child never exceeds its parent, siblings can overlap,
    and silence has no label.
    """

    paths: Tensor

    def __init__(self, inputs: int, tree: Tree) -> None:
        super().__init__()
        self.closed = nn.Linear(inputs, len(tree))  # the logit that a gate is shut
        nn.init.constant_(self.closed.bias, 2.5)
        self.register_buffer("paths", -torch.tensor(tree.on_path.T).float(), persistent=False)

    def score(self, x: Tensor) -> Tensor:
        return functional.softplus(self.closed(x)) @ self.paths


class SoftmaxTreeHead(Head):
    """Eq. 1 and 2 of the tree-ontology paper: a softmax over each node's children."""

    paths: Tensor
    siblings: Tensor

    def __init__(self, inputs: int, tree: Tree) -> None:
        super().__init__()
        self.logits = nn.Linear(inputs, len(tree))
        self.register_buffer("paths", torch.tensor(tree.on_path.T).float(), persistent=False)
        self.register_buffer("siblings", torch.tensor(tree.siblings).float(), persistent=False)

    def score(self, x: Tensor) -> Tensor:
        logits = self.logits(x).clamp(-_LARGEST, _LARGEST)
        return (logits - (logits.exp() @ self.siblings).log()) @ self.paths


class FlatHead(Head):
    """One softmax over the leaves, blind to the tree. A parent is the sum of its leaves."""

    inner: Tensor
    sums: Tensor

    def __init__(self, inputs: int, tree: Tree) -> None:
        super().__init__()
        self.leaf_logits = nn.Linear(inputs, len(tree))
        self.register_buffer("inner", _NEVER * torch.tensor(~tree.leaves), persistent=False)
        self.register_buffer("sums", torch.tensor(tree.on_path).float(), persistent=False)

    def score(self, x: Tensor) -> Tensor:
        return ((self.leaf_logits(x) + self.inner).softmax(-1) @ self.sums + 1e-30).log()


HEADS: dict[Gates, type[TreeHead | SoftmaxTreeHead | FlatHead]] = {
    "sigmoid": TreeHead,
    "softmax": SoftmaxTreeHead,
    "flat": FlatHead,
}
