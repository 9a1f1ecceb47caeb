"""Each batch depends on the seed, the step and the process alone, so a run resumes exactly."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader

from edge_aec.features import Floats
from edge_aec.lab.data.augment import augment
from edge_aec.lab.data.crops import CropDataset
from edge_aec.lab.data.recipe import AugmentRecipe
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.training.batch import Batch
from edge_aec.lab.training.mixup import mixup_pairs
from edge_aec.lab.training.recipe import Recipe

KEPT_FRAMES = 11_250  # 15 minutes of features stay in the checkpoint


class _Examples(NamedTuple):
    """The first fields of a batch, before augmentation."""

    features: Floats
    view: Floats
    target: Floats
    loss_mask: Floats
    tags: Floats
    tags_mask: Floats
    distillation: Floats


class BatchDataset(torch.utils.data.Dataset[Batch]):
    def __init__(
        self, examples: SoundscapeMixer | CropDataset, targets: Targets, recipe: Recipe
    ) -> None:
        self._examples = examples
        self._recipe = recipe
        self._tree = targets.tree
        self._teacher_rows = 0
        if targets.teacher:
            self._teacher_rows = int(np.ceil(recipe.scenes.teacher_labelled * recipe.run.batch))
        # An anchored run leaves alone every sound that its data has no labels for.
        self.learns = targets.masks.labelled | (not recipe.loss.anchor)

    def stream(self, steps: range, rank: int) -> Iterator[Batch]:
        """Give the batches of these steps, for the process of this rank."""
        workers = self._recipe.run.workers
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=[(step, rank) for step in steps],
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        return iter(loader)

    def calibration_features(self) -> Tensor:
        """Draw features like those of training, to calibrate and check an export."""
        rng = np.random.default_rng(self._recipe.run.seed)
        drawn = self._draw(rng, KEPT_FRAMES // self._examples.frames, views=0, teacher_rows=0)
        return torch.from_numpy(drawn.features).flatten(0, 1).half()

    def __getitem__(self, place: tuple[int, int]) -> Batch:
        recipe = self._recipe
        rng = np.random.default_rng([recipe.run.seed, *place])
        drawn = self._draw(rng, recipe.run.batch, recipe.views, self._teacher_rows)
        keep = rng.random(recipe.run.batch) >= recipe.run.reset
        labelled = drawn.tags_mask.max(axis=1) > 0
        if recipe.augment != AugmentRecipe():
            for row in np.flatnonzero(~labelled | recipe.augment.labelled):
                drawn.features[row] = augment(rng, drawn.features[row], recipe.augment)
        if recipe.loss.simclr:
            view = np.stack([augment(rng, row, recipe.augment) for row in drawn.view])
            drawn = drawn._replace(view=view)
        drawn.loss_mask[..., ~self.learns] = 0
        drawn.tags_mask[..., ~self.learns] = 0
        label = self._one_label(rng, drawn.tags)
        partner, share = mixup_pairs(rng, labelled, recipe.augment)
        return Batch(*map(torch.from_numpy, (*drawn, label, keep, partner, share)))

    def _draw(self, rng: Generator, count: int, views: int, teacher_rows: int) -> _Examples:
        no_distillation = np.zeros(0, np.float32)
        if isinstance(self._examples, CropDataset):
            crops = self._examples(rng, count)
            features, target, loss_mask, tags, tags_mask = map(np.stack, zip(*crops, strict=True))
            view = features[:views].copy()
            return _Examples(features, view, target, loss_mask, tags, tags_mask, no_distillation)
        scenes = [self._examples(rng, row >= count - teacher_rows) for row in range(count)]
        target = np.stack([scene.target for scene in scenes])
        loss_mask = np.stack([scene.loss_mask for scene in scenes])
        tags = target.max(axis=1)
        clean = np.stack([scene.clean for scene in scenes[: max(1, views)]])
        distillation = [scene.distillation for scene in scenes if scene.distillation is not None]
        return _Examples(
            features=np.stack([scene.features for scene in scenes]),
            view=self._examples.lfbe(0.1 * clean),
            target=target,
            loss_mask=loss_mask,
            tags=tags,
            tags_mask=np.maximum(loss_mask.min(axis=1), tags > 0.5),
            distillation=np.stack(distillation) if distillation else no_distillation,
        )

    def _one_label(self, rng: Generator, tags: Floats) -> NDArray[np.int64]:
        """Pick one of each row's deepest labels, as Eq. 3 of the tree-ontology paper does."""
        present = (tags > 0.5).astype(np.float32)
        deepest = present @ self._tree.on_path == 1
        return np.where(deepest.any(axis=1), (deepest * rng.random(tags.shape)).argmax(axis=1), -1)
