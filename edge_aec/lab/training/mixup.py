"""Mixup as in the task-aware mean teacher: unlabelled rows take the mean teacher's labels."""

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from edge_aec.features import Floats
from edge_aec.lab.data.recipe import AugmentRecipe
from edge_aec.lab.frames import DELAY_FRAMES
from edge_aec.lab.training.batch import Batch


def mixup_pairs(
    rng: Generator, labelled: NDArray[np.bool_], recipe: AugmentRecipe
) -> tuple[NDArray[np.int64], Floats]:
    """Draw each row's partner, and the share that the row keeps of itself."""
    groups = {
        "off": [],
        "labelled": [labelled],
        "separate": [labelled, ~labelled],
        "together": [np.ones_like(labelled)],
    }
    partner = np.arange(len(labelled))
    share = np.ones(len(labelled), np.float32)
    for group in groups[recipe.mixup]:
        partner[group] = rng.permutation(partner[group])
        drawn = rng.beta(recipe.mixup_alpha, recipe.mixup_alpha, group.sum())
        share[group] = np.maximum(drawn, 1 - drawn)
    return partner, share


def mixup(rows: Tensor, batch: Batch) -> Tensor:
    """Blend each row with its partner, in its share."""
    return torch.lerp(rows[batch.partner], rows, batch.share.view(-1, *[1] * (rows.ndim - 1)))


def mixup_log_probabilities(log_p: Tensor, batch: Batch) -> Tensor:
    return mixup(log_p.exp(), batch).clamp(min=1e-30).log()


def pseudo_label(
    target: Tensor, loss_mask: Tensor, guess: Tensor, trust: float
) -> tuple[Tensor, Tensor]:
    """Give each row that has no label the mean teacher's `guess`, with the weight `trust`."""
    unlabelled = (loss_mask.flatten(1).amax(1) == 0).view(-1, *[1] * (loss_mask.ndim - 1))
    return torch.where(unlabelled, guess, target), torch.where(unlabelled, trust, loss_mask)


def pseudo_label_batch(batch: Batch, fine: Tensor, tags: Tensor, trust: float) -> Batch:
    """Fill in the frames and tags of unlabelled rows from the mean teacher's log probabilities."""
    frames = fine.roll(-DELAY_FRAMES, 1).exp()
    target, loss_mask = pseudo_label(batch.target, batch.loss_mask, frames, trust)
    tags, tags_mask = pseudo_label(batch.tags, batch.tags_mask, tags.exp(), trust)
    return batch._replace(target=target, loss_mask=loss_mask, tags=tags, tags_mask=tags_mask)


def mixup_batch(batch: Batch) -> Batch:
    """Blend features and targets. A target weighs as the less certain of its two."""

    def weight(loss_mask: Tensor) -> Tensor:
        return torch.minimum(loss_mask, loss_mask[batch.partner])

    distillation = batch.distillation
    if rows := len(distillation):  # a partner that the teacher did not hear adds nothing
        unheard = distillation.new_zeros(len(batch.features) - rows, *distillation.shape[1:])
        distillation = mixup(torch.cat([unheard, distillation]), batch)[-rows:]
    return batch._replace(
        features=mixup(batch.features, batch),
        target=mixup(batch.target, batch),
        loss_mask=weight(batch.loss_mask),
        tags=mixup(batch.tags, batch),
        tags_mask=weight(batch.tags_mask),
        distillation=distillation,
    )
