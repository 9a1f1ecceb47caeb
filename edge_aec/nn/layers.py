"""Causal building blocks. State goes in and comes out; no module keeps any."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.ontology import Tree

Pair = tuple[int, int]


def convolution(inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1)) -> nn.Sequential:
    """Over (batch, channels, time, bands). Time is never padded: the caller supplies the past."""
    padding = (0, 1 if kernel[1] == 3 else 0)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def with_past(x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
    """`x` after its past, and the past for the next call. Both are (batch, time, ...)."""
    joined = torch.cat([past, x], dim=1)
    return joined, joined[:, -past.shape[1] :]


class Dense(nn.Module):
    """A linear layer with batch normalisation, over (batch, time, channels)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x).flatten(0, 1)).unflatten(0, x.shape[:2])


class TemporalBlock(nn.Module):
    """A residual filter over three moments, `dilation` steps apart."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.filter = Dense(3 * width, width)
        self.mix = nn.Linear(width, width)

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        joined, past = with_past(x, past)
        moments = torch.arange(x.shape[1])[:, None] + self.dilation * torch.arange(3)
        taps = joined.index_select(1, moments.flatten()).reshape(*x.shape[:2], -1)
        return x + self.mix(self.filter(taps).relu()), past


class TreeHead(nn.Module):
    """Log probabilities with P(node) = P(parent) * gate(node).

    Each gate is its own sigmoid, so a child never exceeds its parent, siblings can overlap,
    and silence has no label.
    """

    paths: Tensor

    def __init__(self, inputs: int, tree: Tree) -> None:
        super().__init__()
        self.closed = nn.Linear(inputs, len(tree))  # the logit that a gate is shut
        nn.init.constant_(self.closed.bias, 2.5)
        self.register_buffer("paths", -torch.tensor(tree.on_path.T).float(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return functional.softplus(self.closed(x)) @ self.paths
