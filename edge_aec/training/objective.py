"""Everything that one batch is scored on."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_aec.data import yamnet
from edge_aec.data.targets import TEACHER_HOP
from edge_aec.nn.crnn import COARSE_STEPS, DELAY_FRAMES, STEP_FRAMES, Crnn, Output, State
from edge_aec.ontology import Tree
from edge_aec.training import losses
from edge_aec.training.recipe import Recipe


class Batch(NamedTuple):
    features: Tensor
    dry_features: Tensor  # the clean view of the first few scenes
    target: Tensor
    known: Tensor
    teacher: Tensor


class Objective(nn.Module):
    """The student, with the head that only distillation needs."""

    parents: Tensor
    node_weight: Tensor

    def __init__(self, network: Crnn, tree: Tree, recipe: Recipe, distil: bool) -> None:
        super().__init__()
        self.network, self._weights = network, recipe.loss
        outputs = yamnet.CLASSES + yamnet.EMBEDDING
        self.mimic = nn.Linear(network.embedding_size, outputs) if distil else None
        focus = torch.tensor(tree.mask(recipe.data.focus))
        self.register_buffer("parents", losses.parent_matrix(tree), persistent=False)
        self.register_buffer("node_weight", torch.where(focus, recipe.loss.focus, 1.0), False)

    def forward(
        self, batch: Batch, state: State, mean_teacher: Output | None, ramp: float
    ) -> tuple[dict[str, Tensor], State]:
        """The weighted losses by name, and the state for the next batch."""
        out, weights = self.network(batch.features, state), self._weights
        weight = batch.known * self.node_weight
        late = slice(None, -DELAY_FRAMES)
        fine = losses.tree_loss(out.fine[:, DELAY_FRAMES:], batch.target[:, late], weight[:, late])
        # The first windows reach into the scene before, whose targets are gone.
        coarse = out.coarse[:, COARSE_STEPS - 1 :]
        tags = _windows(batch.target)
        known = torch.maximum(-_windows(-batch.known), (tags > 0.5).float())
        terms = {
            "fine": weights.fine * fine,
            "coarse": weights.coarse * losses.tree_loss(coarse, tags, known * self.node_weight),
        }
        if mean_teacher is not None:
            terms["consistency"] = weights.consistency * ramp * self._consistency(out, mean_teacher)
        if self.mimic is not None:
            every = TEACHER_HOP // STEP_FRAMES
            predicted = self.mimic(out.embedding[:, 2 * every - 1 :: every])
            classes, embedding = losses.distillation(predicted, batch.teacher[:, 1:])
            terms["teacher_classes"] = weights.teacher_classes * classes
            terms["teacher_embedding"] = weights.teacher_embedding * embedding
        return terms, tuple(tensor.detach() for tensor in out.state)

    def _consistency(self, out: Output, teacher: Output) -> Tensor:
        """Task-aware: frames learn from the teacher's fine branch, all tags from its coarse."""
        fine, coarse = out.fine[: len(teacher.fine)], out.coarse[: len(teacher.fine)]
        pairs = (
            (fine, teacher.fine),
            (_windows(fine), teacher.coarse[:, COARSE_STEPS - 1 :]),
            (coarse, teacher.coarse),
        )
        return torch.stack([losses.tree_consistency(*pair, self.parents) for pair in pairs]).mean()


def _windows(frames: Tensor) -> Tensor:
    """The highest frame in each whole window of the coarse branch."""
    pooled = functional.max_pool1d(frames.transpose(1, 2), COARSE_STEPS * STEP_FRAMES, STEP_FRAMES)
    return pooled.transpose(1, 2)
