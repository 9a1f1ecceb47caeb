"""Causal building blocks. State goes in and comes out; no module keeps any."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.ontology import Tree

Pair = tuple[int, int]


def convolution(
    inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1), relu: bool = True
) -> nn.Sequential:
    """Over (time, frequency). Time is never padded: the caller supplies the past."""
    padding = (0, 1 if kernel[1] == 3 else 0)
    layers = [
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
    ]
    return nn.Sequential(*layers, *[nn.ReLU(inplace=True)] * relu)


def with_past(x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
    """`x` after its past, and the past for the next call.

    `x` is (batch, channels, time, bands). The past has its channels last, as int8 kernels do.
    """
    joined = torch.cat([past, x.permute(0, 2, 3, 1)], dim=1)
    return joined.permute(0, 3, 1, 2), joined[:, -past.shape[1] :]


class TemporalBlock(nn.Module):
    """A residual filter over three moments, `dilation` steps apart."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.past = 2 * dilation
        self.filter = nn.Sequential(
            nn.Conv2d(width, width, (3, 1), dilation=(dilation, 1), bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 1),
        )

    def forward(self, x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        joined, past = with_past(x, past)
        return x + self.filter(joined), past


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
