"""The papers' changes to features: noise, a shift, masks, and the pairs of a mixup."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_aec.features import Floats
from edge_aec.lab.data.recipe import AugmentRecipe


def augment(rng: Generator, features: Floats, recipe: AugmentRecipe) -> Floats:
    """A changed copy of (frames, bins), in the order of the tree-ontology paper."""
    (frames, bins), changed = features.shape, features.copy()
    if recipe.noise:
        changed += rng.uniform(0, recipe.noise) * rng.standard_normal(changed.shape, np.float32)
    if recipe.shift:
        changed = np.roll(changed, round(rng.uniform(-1, 1) * recipe.shift * frames), axis=0)
    fill = changed.mean()
    if recipe.frequency_mask:
        changed[:, _span(rng, bins, recipe.frequency_mask)] = fill
    for longest in recipe.time_masks:
        changed[_span(rng, frames, longest)] = fill
    return changed


def mixup_pairs(
    rng: Generator, labelled: NDArray[np.bool_], recipe: AugmentRecipe
) -> tuple[NDArray[np.int64], Floats]:
    """Each row's partner, and the share that the row keeps of itself."""
    groups = {
        "off": [],
        "labelled": [labelled],
        "separate": [labelled, ~labelled],
        "together": [np.ones_like(labelled)],
    }
    partner, share = np.arange(len(labelled)), np.ones(len(labelled), np.float32)
    for group in groups[recipe.mixup]:
        partner[group] = rng.permutation(partner[group])
        drawn = rng.beta(recipe.mixup_alpha, recipe.mixup_alpha, group.sum())
        share[group] = np.maximum(drawn, 1 - drawn)
    return partner, share


def _span(rng: Generator, size: int, longest: int) -> slice:
    length = int(rng.integers(min(size, longest) + 1))
    start = int(rng.integers(size - length + 1))
    return slice(start, start + length)
