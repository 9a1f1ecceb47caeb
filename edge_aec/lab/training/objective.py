"""Everything that one batch is scored on. A loss is computed only if the recipe weighs it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.benchmark import yamnet
from edge_aec.features import FeatureSpec
from edge_aec.lab.frames import DELAY_FRAMES
from edge_aec.lab.nn.network import (
    COARSE_FRAMES,
    Network,
    Output,
    State,
    Tags,
    autocast_forward,
    scaled,
)
from edge_aec.lab.teachers.base import HOP_FRAMES
from edge_aec.lab.training import losses, mixup
from edge_aec.lab.training.batch import Batch
from edge_aec.lab.training.recipe import Recipe
from edge_aec.ontology import Tree

Terms = Iterator[tuple[str, Tensor]]
_RAMPED = ("consistency", "path_consistency")


class TeacherOutput(NamedTuple):
    """What a network that is not being trained says, as log probabilities."""

    fine: Tensor
    coarse: Tensor
    tags: Tensor  # of its coarse branch

    @classmethod
    def of(cls, network: Network, out: Output) -> "TeacherOutput":
        return cls(out.fine, out.coarse, network.tags(out).coarse)

    def mixed_up(self, batch: Batch) -> "TeacherOutput":
        return TeacherOutput(*(mixup.mixup_log_probabilities(log_p, batch) for log_p in self))


class Objective(nn.Module):
    """The student, with the heads that only its losses need."""

    parents: Tensor
    node_weight: Tensor
    learns: Tensor  # the nodes that the data has labels for

    def __init__(self, network: Network, tree: Tree, recipe: Recipe, distil: bool) -> None:
        super().__init__()
        self.network = network
        self._recipe = recipe
        self._weights = recipe.loss
        self.in_bfloat16 = False
        size = network.embedding_size
        step = network.step_features * FeatureSpec().bins
        # The distillation head. Its name is a key in stored weights.
        self.mimic = nn.Linear(size, yamnet.CLASSES + yamnet.EMBEDDING) if distil else None
        self.forecast = nn.Linear(size, step) if recipe.loss.apc else None
        self.projection = None
        if recipe.loss.simclr:
            self.projection = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.path_consistency = losses.PathConsistency(tree)
        focus = torch.tensor(tree.mask(recipe.data.focus))
        self.register_buffer("learns", torch.zeros_like(focus), persistent=False)
        self.register_buffer("parents", losses.parent_matrix(tree), persistent=False)
        self.register_buffer("node_weight", torch.where(focus, recipe.loss.focus, 1.0), False)

    def forward(
        self,
        batch: Batch,
        state: State,
        teacher: TeacherOutput | None,
        anchor: TeacherOutput | None,
        ramp: float,
    ) -> tuple[dict[str, Tensor], State]:
        """Give the weighted losses by name, and the state for the next batch.

        `teacher` is the mean teacher on the second views, and `anchor` the first weights.
        """
        if self._recipe.augment.mixup != "off":
            if teacher and self._recipe.augment.mixup != "labelled":
                batch = mixup.pseudo_label_batch(batch, teacher.fine, teacher.tags, ramp)
            batch = mixup.mixup_batch(batch)
            teacher = teacher and teacher.mixed_up(batch)
            anchor = anchor and anchor.mixed_up(batch)
        out = autocast_forward(self.network, batch.features, state, self.in_bfloat16)
        tags = self.network.tags(out)
        found = [
            *self._supervised(batch, out, tags),
            *self._consistency(batch, out, tags, teacher, anchor),
            *self._self_supervised(batch, out, tags),
            *self._distilled(batch, out),
        ]
        terms = {
            name: getattr(self._weights, name) * (ramp if name in _RAMPED else 1) * value
            for name, value in found
        }
        return terms, tuple(tensor.detach() for tensor in out.state)

    def _supervised(self, batch: Batch, out: Output, tags: Tags) -> Terms:
        weights = self._weights
        late = slice(None, -DELAY_FRAMES)
        if weights.fine:
            weight = batch.loss_mask[:, late] * self.node_weight
            yield (
                "fine",
                self._masked_bce(out.fine[:, DELAY_FRAMES:], batch.target[:, late], weight),
            )
        if weights.coarse:
            target, loss_mask = self._window_targets(batch)
            weight = loss_mask * self.node_weight
            yield "coarse", self._masked_bce(self._whole_windows(out.coarse), target, weight)
        if weights.tags:
            weight = batch.tags_mask * self.node_weight
            by_branch = [self._masked_bce(pooled, batch.tags, weight) for pooled in tags]
            yield "tags", torch.stack(by_branch).mean()
        if weights.path:
            yield "path", losses.path_likelihood(tags.coarse, batch.label)

    def _consistency(
        self,
        batch: Batch,
        out: Output,
        tags: Tags,
        teacher: TeacherOutput | None,
        anchor: TeacherOutput | None,
    ) -> Terms:
        if teacher and self._weights.consistency:
            fine, coarse, *pooled = (x[: len(teacher.fine)] for x in (out.fine, out.coarse, *tags))
            # Recorded clips are tagged whole, as in the paper; scenes by the windows of a stream.
            student = fine, *pooled
            aims = teacher.fine, teacher.tags, teacher.tags
            if not self._recipe.clips:
                student = fine, self._window_max(fine), coarse
                aims = teacher.fine, self._whole_windows(teacher.coarse), teacher.coarse
            yield "consistency", losses.task_aware_consistency(student, aims, self.parents)
        if anchor:
            unknown = 1 - batch.loss_mask.roll(DELAY_FRAMES, 1), 1 - self._window_targets(batch)[1]
            ours = out.fine, self._whole_windows(out.coarse)
            theirs = anchor.fine.exp(), self._whole_windows(anchor.coarse).exp()
            firm = torch.where(self.learns, self._weights.anchor_labelled, 1.0)
            weights = (part * firm for part in unknown)
            yield "anchor", torch.stack([*map(self._masked_bce, ours, theirs, weights)]).mean()

    def _self_supervised(self, batch: Batch, out: Output, tags: Tags) -> Terms:
        network = self.network
        weights = self._weights
        if weights.simclr or (weights.path_consistency and self._recipe.views):
            with torch.set_grad_enabled(bool(weights.simclr)):
                fresh = network.initial_state(len(batch.view))
                other = autocast_forward(network, batch.view, fresh, self.in_bfloat16)
            if weights.path_consistency:
                pair = tags.coarse[: len(batch.view)], network.tags(other).coarse.detach()
                yield "path_consistency", self.path_consistency(*pair)
            if self.projection is not None:
                first, second = (self.projection(x.embedding.mean(1)) for x in (out, other))
                yield "simclr", losses.nt_xent_loss(first, second, weights.temperature)
        if self.forecast is not None:
            yield "apc", losses.apc_loss(self.forecast(out.embedding), scaled(batch.features))

    def _distilled(self, batch: Batch, out: Output) -> Terms:
        rows = len(batch.distillation)
        if self.mimic is not None and rows:
            every = HOP_FRAMES // self.network.step_frames
            # The steps that end where the teacher's windows do.
            predicted = self.mimic(out.embedding[-rows:, 2 * every - 1 :: every])
            classes, embedding = losses.distillation(predicted, batch.distillation)
            yield "teacher_classes", classes
            yield "teacher_embedding", embedding

    def _masked_bce(self, log_p: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """With an anchor every entry has a target, and the few labelled ones weigh no more."""
        loss = losses.masked_bce(log_p, target, weight)
        return loss * weight.mean() if self._weights.anchor else loss

    def _window_targets(self, batch: Batch) -> tuple[Tensor, Tensor]:
        target = self._window_max(batch.target)
        return target, torch.maximum(-self._window_max(-batch.loss_mask), (target > 0.5).float())

    def _whole_windows(self, coarse: Tensor) -> Tensor:
        """Drop the first windows: they reach into the scene before, whose targets are gone."""
        return coarse[:, COARSE_FRAMES // self.network.step_frames - 1 :]

    def _window_max(self, frames: Tensor) -> Tensor:
        """Give the highest frame in each whole window of the coarse branch."""
        pooled = functional.max_pool1d(frames.mT, COARSE_FRAMES, self.network.step_frames)
        return pooled.mT
