"""Losses on the log probabilities of tree heads. Each sums over nodes and averages over time."""

import torch
from torch import Tensor
from torch.nn import functional

from edge_aec.data import yamnet
from edge_aec.ontology import Tree


def cross_entropy(log_p: Tensor, target: Tensor) -> Tensor:
    """Binary cross-entropy of each entry, exact for very small probabilities."""
    log_not = torch.log(1e-7 - torch.expm1(log_p.clamp(max=0)))
    return -(target * log_p + (1 - target) * log_not)


def tree_loss(log_p: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """Cross-entropy on path probabilities. An entry of weight 0 is unknown and has no say."""
    weighted = (cross_entropy(log_p, target) * weight).sum()
    return weighted * log_p.shape[-1] / weight.sum().clamp(min=1e-6)


def parent_matrix(tree: Tree) -> Tensor:
    """`log_p @ matrix` gives each node its parent's log probability, and a root 0."""
    matrix = torch.zeros(len(tree), len(tree))
    for child, node in enumerate(tree.nodes):
        if node.parent:
            matrix[tree.index(node.parent), child] = 1
    return matrix


def tree_consistency(log_p: Tensor, teacher_log_p: Tensor, parents: Tensor) -> Tensor:
    """Two views should open the same gates, wherever the teacher's view reaches the gate."""
    reached = teacher_log_p @ parents
    gates = (teacher_log_p - reached).exp()
    return (cross_entropy(log_p - log_p @ parents, gates) * reached.exp()).sum(-1).mean()


def distillation(predicted: Tensor, teacher: Tensor) -> tuple[Tensor, Tensor]:
    """Losses on all of YAMNet's classes and on its embedding, where the scene has a sound."""
    logits, vector = predicted.split([yamnet.CLASSES, yamnet.EMBEDDING], -1)
    classes, embedding = teacher.split([yamnet.CLASSES, yamnet.EMBEDDING], -1)
    # Few classes are ever on, so a fresh head starts near "none".
    on_classes = functional.binary_cross_entropy_with_logits(logits - 6, classes, reduction="none")
    distance = 1 - functional.cosine_similarity(vector, embedding.sqrt(), dim=-1)
    return on_classes.sum(-1).mean(), (distance * embedding.any(-1)).mean()
