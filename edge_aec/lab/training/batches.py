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
from edge_aec.lab.data.augment import augment, mixup_pairs
from edge_aec.lab.data.crops import CropDataset
from edge_aec.lab.data.recipe import AugmentRecipe
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.training.recipe import Recipe

KEPT_FRAMES = 11_250  # 15 minutes of features stay in the checkpoint


class Batch(NamedTuple):
    features: Tensor  # (batch, feature frames, bins)
    view: Tensor  # the first few rows again: clean, or for SimCLR changed in another way
    target: Tensor  # (batch, frames, nodes)
    known: Tensor
    tags: Tensor  # (batch, nodes)
    tags_known: Tensor
    teacher: Tensor  # YAMNet's outputs, for scenes
    label: Tensor  # (batch): one of the row's labels at random, or -1
    keep: Tensor  # (batch): whether the row goes on from the last batch's state
    partner: Tensor  # (batch): the row to mix it up with
    share: Tensor  # and how much of itself it keeps


class BatchDataset(torch.utils.data.Dataset[Batch]):
    def __init__(
        self, supply: SoundscapeMixer | CropDataset, targets: Targets, recipe: Recipe
    ) -> None:
        self._supply, self._recipe, self._tree = supply, recipe, targets.tree
        # An anchored run leaves alone every sound that its data has no labels for.
        self.learns = targets.labelled | (not recipe.loss.anchor)

    def stream(self, steps: range, rank: int) -> Iterator[Batch]:
        workers = self._recipe.run.workers
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=[(step, rank) for step in steps],
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        return iter(loader)

    def sample(self) -> Tensor:
        """Features like those of training, to calibrate and check an export."""
        rng = np.random.default_rng(self._recipe.run.seed)
        features = self._draw(rng, KEPT_FRAMES // self._supply.frames, 0)[0]
        return torch.from_numpy(features).flatten(0, 1).half()

    def __getitem__(self, place: tuple[int, int]) -> Batch:
        recipe, changes = self._recipe, self._recipe.augment
        rng = np.random.default_rng([recipe.run.seed, *place])
        features, view, target, known, tags, tags_known, teacher = self._draw(
            rng, recipe.run.batch, recipe.views
        )
        keep = rng.random(len(features)) >= recipe.run.reset
        labelled = tags_known.max(axis=1) > 0
        if changes != AugmentRecipe():
            for row in np.flatnonzero(~labelled | changes.labelled):
                features[row] = augment(rng, features[row], changes)
        if recipe.loss.simclr:
            view = np.stack([augment(rng, row, changes) for row in view])
        labels = target, known * self.learns, tags, tags_known * self.learns, teacher
        draws = self._one_label(rng, tags), keep, *mixup_pairs(rng, labelled, changes)
        return Batch(*map(torch.from_numpy, (features, view, *labels, *draws)))

    def _draw(self, rng: Generator, count: int, views: int) -> list[Floats]:
        if isinstance(self._supply, CropDataset):
            features, *labels = map(np.stack, zip(*self._supply(rng, count), strict=True))
            return [features, features[:views].copy(), *labels, np.zeros(count, np.float32)]
        scenes = [self._supply(rng) for _ in range(count)]
        features, dry, target, known, teacher = map(np.stack, zip(*scenes, strict=True))
        tags = target.max(axis=1)
        tags_known = np.maximum(known.min(axis=1), tags > 0.5)
        view = self._supply.lfbe(0.1 * dry[: max(1, views)])
        return [features, view, target, known, tags, tags_known, teacher]

    def _one_label(self, rng: Generator, tags: Floats) -> NDArray[np.int64]:
        """Eq. 3 of the tree-ontology paper treats a clip as having one of its labels each time."""
        present = (tags > 0.5).astype(np.float32)
        deepest = present @ self._tree.on_path == 1
        return np.where(deepest.any(axis=1), (deepest * rng.random(tags.shape)).argmax(axis=1), -1)
