"""Everything that one batch is scored on. A loss is computed only if the recipe weighs it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.benchmark import yamnet
from edge_aec.features import FeatureSpec
from edge_aec.lab.data.targets import TEACHER_HOP
from edge_aec.lab.nn.network import (
    COARSE_FRAMES,
    DELAY_FRAMES,
    Network,
    Output,
    State,
    Tags,
    autocast_forward,
    scaled,
)
from edge_aec.lab.training import losses, mixup
from edge_aec.lab.training.batches import Batch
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


class Objective(nn.Module):
    """The student, with the heads that only its losses need."""

    parents: Tensor
    node_weight: Tensor
    learns: Tensor  # the nodes that the data has labels for

    def __init__(self, network: Network, tree: Tree, recipe: Recipe, distil: bool) -> None:
        super().__init__()
        self.network, self._recipe, self._weights = network, recipe, recipe.loss
        self.in_bfloat16 = False
        size, step = network.embedding_size, network.step_features * FeatureSpec().bins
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
        """The weighted losses by name, and the state for the next batch.

        `teacher` is the mean teacher on the second views, and `anchor` the first weights.
        """
        if self._recipe.augment.mixup != "off":
            batch = self._mixed(batch, teacher, ramp)
            teacher, anchor = (guide and _blend(guide, batch) for guide in (teacher, anchor))
        out = autocast_forward(self.network, batch.features, state, self.in_bfloat16)
        tags = self.network.tags(out)
        found = [
            *self._supervised(batch, out, tags),
            *self._guided(batch, out, tags, teacher, anchor),
            *self._self_supervised(batch, out, tags),
            *self._distilled(batch, out),
        ]
        terms = {
            name: getattr(self._weights, name) * (ramp if name in _RAMPED else 1) * value
            for name, value in found
        }
        return terms, tuple(tensor.detach() for tensor in out.state)

    def _mixed(self, batch: Batch, teacher: TeacherOutput | None, ramp: float) -> Batch:
        if teacher and self._recipe.augment.mixup != "labelled":
            tags, tags_known = mixup.pseudo_label(
                batch.tags, batch.tags_known, teacher.tags.exp(), ramp
            )
            frames = teacher.fine.roll(-DELAY_FRAMES, 1).exp()
            target, known = mixup.pseudo_label(batch.target, batch.known, frames, ramp)
            batch = batch._replace(target=target, known=known, tags=tags, tags_known=tags_known)
        return mixup.mixup_batch(batch)

    def _supervised(self, batch: Batch, out: Output, tags: Tags) -> Terms:
        weights, late = self._weights, slice(None, -DELAY_FRAMES)
        if weights.fine:
            weight = batch.known[:, late] * self.node_weight
            fine, target = out.fine[:, DELAY_FRAMES:], batch.target[:, late]
            yield "fine", self._tree_loss(fine, target, weight)
        if weights.coarse:
            target, known = self._window_targets(batch)
            weight = known * self.node_weight
            yield "coarse", self._tree_loss(self._whole(out.coarse), target, weight)
        if weights.tags:
            weight = batch.tags_known * self.node_weight
            by_branch = [self._tree_loss(pooled, batch.tags, weight) for pooled in tags]
            yield "tags", torch.stack(by_branch).mean()
        if weights.path:
            yield "path", losses.path_likelihood(tags.coarse, batch.label)

    def _guided(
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
            taught = teacher.fine, teacher.tags, teacher.tags
            if not self._recipe.clips:
                student = fine, self._windows(fine), coarse
                taught = teacher.fine, self._whole(teacher.coarse), teacher.coarse
            yield "consistency", losses.task_aware_consistency(student, taught, self.parents)
        if anchor:
            unknown = 1 - batch.known.roll(DELAY_FRAMES, 1), 1 - self._window_targets(batch)[1]
            ours = out.fine, self._whole(out.coarse)
            theirs = anchor.fine.exp(), self._whole(anchor.coarse).exp()
            firm = torch.where(self.learns, self._weights.anchor_labelled, 1.0)
            weights = (part * firm for part in unknown)
            yield "anchor", torch.stack([*map(self._tree_loss, ours, theirs, weights)]).mean()

    def _self_supervised(self, batch: Batch, out: Output, tags: Tags) -> Terms:
        network, weights = self.network, self._weights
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
        if self.mimic is not None:
            every = TEACHER_HOP // self.network.step_frames
            predicted = self.mimic(out.embedding[:, 2 * every - 1 :: every])
            classes, embedding = losses.distillation(predicted, batch.teacher[:, 1:])
            yield from (("teacher_classes", classes), ("teacher_embedding", embedding))

    def _tree_loss(self, log_p: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """With an anchor every entry has a target, and the few labelled ones weigh no more."""
        loss = losses.masked_bce(log_p, target, weight)
        return loss * weight.mean() if self._weights.anchor else loss

    def _window_targets(self, batch: Batch) -> tuple[Tensor, Tensor]:
        target = self._windows(batch.target)
        return target, torch.maximum(-self._windows(-batch.known), (target > 0.5).float())

    def _whole(self, coarse: Tensor) -> Tensor:
        """Without the first windows: they reach into the scene before, whose targets are gone."""
        return coarse[:, COARSE_FRAMES // self.network.step_frames - 1 :]

    def _windows(self, frames: Tensor) -> Tensor:
        """The highest frame in each whole window of the coarse branch."""
        by_node = frames.transpose(1, 2)
        return functional.max_pool1d(by_node, COARSE_FRAMES, self.network.step_frames).transpose(
            1, 2
        )


def _blend(guide: TeacherOutput, batch: Batch) -> TeacherOutput:
    return TeacherOutput(
        *(mixup.mixup(log_p.exp(), batch).clamp(min=1e-30).log() for log_p in guide)
    )
