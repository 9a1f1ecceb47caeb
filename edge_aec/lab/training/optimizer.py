"""Muon for the hidden matrices and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from edge_aec.lab.training.recipe import RunRecipe


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al., 2024), and scaled to take AdamW's learning rate.

    `torch.optim.Muon` takes no convolution kernels and iterates in bfloat16, which most
    processors only emulate.
    """

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (x for x in group["params"] if x.grad is not None):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                momentum.lerp_(weight.grad, 0.05)
                update = _orthogonalise(weight.grad.lerp(momentum, 0.95).flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                weight.sub_(update.reshape(weight.shape), alpha=rate)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring every singular value near one."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimizers(model: nn.Module, run: RunRecipe) -> list[torch.optim.Optimizer]:
    hidden: list[Tensor] = []
    rest: list[Tensor] = []
    for name, weight in model.named_parameters():
        is_matrix = weight.ndim > 1 and weight.shape[1] > 1
        is_head = any(part in name for part in ("closed", "logits", "mimic", "forecast"))
        if weight.requires_grad:
            (hidden if is_matrix and not is_head else rest).append(weight)
    if run.optimizer == "adam" or not hidden:
        decay = run.weight_decay
        return [torch.optim.AdamW(hidden + rest, run.learning_rate, weight_decay=decay, fused=True)]
    return [
        Muon(hidden, run.learning_rate, run.weight_decay),
        torch.optim.AdamW(rest, run.learning_rate, (0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def schedule(step: int, steps: int) -> float:
    """The share of the full learning rate: a short warm-up, then a straight fall."""
    return min((step + 1) / min(100, steps), 1.0, 1.25 * (1 - step / steps) + 0.005)
