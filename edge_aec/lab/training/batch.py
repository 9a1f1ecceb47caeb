"""What one training step is given."""

from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    features: Tensor  # (batch, feature frames, bins)
    view: Tensor  # the first few rows again: clean, or for SimCLR changed in another way
    target: Tensor  # (batch, frames, nodes)
    loss_mask: Tensor  # 0 where the target is unknown
    tags: Tensor  # (batch, nodes)
    tags_mask: Tensor
    distillation: Tensor  # (rows, windows, outputs): the teacher's, for the last few rows
    label: Tensor  # (batch): one of the row's labels at random, or -1
    keep: Tensor  # (batch): whether the row goes on from the last batch's state
    partner: Tensor  # (batch): the row to mix it up with
    share: Tensor  # and how much of itself it keeps
