"""Mixup as in the task-aware mean teacher: unlabelled rows take the teacher's labels."""

import torch
from torch import Tensor

from edge_aec.lab.training.batches import Batch


def mixup(rows: Tensor, batch: Batch) -> Tensor:
    """Each row with its partner, in its share."""
    return torch.lerp(rows[batch.partner], rows, batch.share.view(-1, *[1] * (rows.ndim - 1)))


def pseudo_label(
    target: Tensor, known: Tensor, guess: Tensor, trust: float
) -> tuple[Tensor, Tensor]:
    """Targets and weights in which a row without any label has the teacher's, weighing `trust`."""
    bare = (known.flatten(1).amax(1) == 0).view(-1, *[1] * (known.ndim - 1))
    return torch.where(bare, guess, target), torch.where(bare, trust, known)


def mixup_batch(batch: Batch) -> Batch:
    """Features and targets are blended. A target weighs as the less certain of its two."""

    def weight(known: Tensor) -> Tensor:
        return torch.minimum(known, known[batch.partner])

    return batch._replace(
        features=mixup(batch.features, batch),
        target=mixup(batch.target, batch),
        known=weight(batch.known),
        tags=mixup(batch.tags, batch),
        tags_known=weight(batch.tags_known),
        teacher=mixup(batch.teacher, batch),
    )
