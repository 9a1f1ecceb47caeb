"""Causal building blocks. State goes in and comes out; no module keeps any."""

import torch
from torch import Tensor, nn

Pair = tuple[int, int]


def convolution(inputs: int, outputs: int, kernel: Pair, stride: Pair = (1, 1)) -> nn.Sequential:
    """Over (batch, channels, time, bands). Time is never padded: the caller supplies the past."""
    padding = (0, 1 if kernel[1] == 3 else 0)
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def prepend_cache(x: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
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
        joined, past = prepend_cache(x, past)
        starts, offsets = (torch.arange(n, device=x.device) for n in (x.shape[1], 3))
        moments = starts[:, None] + self.dilation * offsets
        taps = joined.index_select(1, moments.flatten()).reshape(*x.shape[:2], -1)
        return x + self.mix(self.filter(taps).relu()), past


class ContextGate(nn.Module):
    """Y = sigmoid(W * X + b) X. Its kernel is 1 x 1, so it adds no state."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x).sigmoid()


def run_lstm(
    lstm: nn.LSTM, x: Tensor, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """An LSTM's outputs and next state, each with the batch first. It stays in float32."""
    with torch.autocast(x.device.type, enabled=False):
        memory = hidden.transpose(0, 1), cell.transpose(0, 1)
        outputs, (hidden, cell) = lstm(x.float().transpose(0, 1), memory)
    return outputs.transpose(0, 1), hidden.transpose(0, 1), cell.transpose(0, 1)
