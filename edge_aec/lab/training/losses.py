"""Every loss. Those on a tree take log probabilities, sum over nodes and average over time."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.benchmark import yamnet
from edge_aec.ontology import Tree


def cross_entropy(log_p: Tensor, target: Tensor) -> Tensor:
    """Binary cross-entropy of each entry, exact for very small probabilities."""
    log_not = torch.log(1e-7 - torch.expm1(log_p.clamp(max=0)))
    return -(target * log_p + (1 - target) * log_not)


def masked_bce(log_p: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy on path probabilities. An entry of weight 0 is unknown and has no say."""
    weighted = (cross_entropy(log_p, target) * weight).sum()
    return weighted * log_p.shape[-1] / weight.sum().clamp(min=1e-6)


def parent_matrix(tree: Tree) -> Tensor:
    """`log_p @ matrix` gives each node its parent's log probability, and a root 0."""
    return (torch.arange(len(tree))[:, None] == torch.tensor(tree.parents)).float()


def path_likelihood(log_p: Tensor, label: Tensor) -> Tensor:
    """Eq. 3 of the tree-ontology paper. A row whose label is -1 has no say."""
    total = functional.nll_loss(log_p, label, ignore_index=-1, reduction="sum")
    return total / (label >= 0).sum().clamp(min=1)


class PathConsistency(nn.Module):
    """Eq. 4: the mean cross-entropy of the softmax gates on the clean view's likeliest path."""

    parents: Tensor
    paths: Tensor
    siblings: Tensor
    leaves: Tensor

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        self.register_buffer("parents", parent_matrix(tree), persistent=False)
        self.register_buffer("paths", torch.tensor(tree.on_path).float(), persistent=False)
        self.register_buffer("siblings", torch.tensor(tree.siblings).float(), persistent=False)
        self.register_buffer("leaves", torch.tensor(tree.leaves), persistent=False)

    def forward(self, log_p: Tensor, clean_log_p: Tensor) -> Tensor:
        path = self.paths[clean_log_p.masked_fill(~self.leaves, -torch.inf).argmax(-1)]
        aims = (clean_log_p - clean_log_p @ self.parents).exp()
        entropy = -((path @ self.siblings) * aims * (log_p - log_p @ self.parents)).sum(-1)
        gates = (path * (self.siblings.sum(0) > 1)).sum(-1)  # an only child has none
        return (entropy / gates.clamp(min=1)).mean()


def tree_consistency(log_p: Tensor, teacher_log_p: Tensor, parents: Tensor) -> Tensor:
    """Two views should open the same gates, wherever the teacher's view reaches the gate."""
    reached = teacher_log_p @ parents
    gates = (teacher_log_p - reached).exp()
    return (cross_entropy(log_p - log_p @ parents, gates) * reached.exp()).sum(-1).mean()


def task_aware_consistency(
    student: Sequence[Tensor], teacher: Sequence[Tensor], parents: Tensor
) -> Tensor:
    """The mean of three terms. The student gives fine SED, fine AT and coarse AT.

    The teacher gives fine SED and, for both of the others, coarse AT.
    """
    pairs = zip(student, teacher, strict=True)
    return torch.stack([tree_consistency(*pair, parents) for pair in pairs]).mean()


def apc_loss(forecast: Tensor, features: Tensor) -> Tensor:
    """APC: the mean absolute error of each step's forecast of the next step's features."""
    return functional.l1_loss(forecast[:, :-1], features.reshape(forecast.shape)[:, 1:])


def nt_xent_loss(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """SimCLR's NT-Xent: each view must pick out its twin among all the other views."""
    views = functional.normalize(torch.cat([first, second]))
    rows = torch.arange(len(views), device=views.device)
    logits = (views @ views.T / temperature).masked_fill(rows[:, None] == rows, -torch.inf)
    return functional.cross_entropy(logits, rows.roll(len(first)))


def distillation(predicted: Tensor, teacher: Tensor) -> tuple[Tensor, Tensor]:
    """Losses on all of YAMNet's classes and on its embedding."""
    logits, vector = predicted.split([yamnet.CLASSES, yamnet.EMBEDDING], -1)
    classes, embedding = teacher.split([yamnet.CLASSES, yamnet.EMBEDDING], -1)
    # Few classes are ever on, so a fresh head starts near "none".
    on_classes = functional.binary_cross_entropy_with_logits(logits - 6, classes, reduction="none")
    distance = 1 - functional.cosine_similarity(vector, embedding.sqrt(), dim=-1)
    return on_classes.sum(-1).mean(), distance.mean()
