"""The papers' changes to features: noise, a shift and masks."""

import numpy as np
from numpy.random import Generator

from edge_aec.features import Floats
from edge_aec.lab.data.recipe import AugmentRecipe


def augment(rng: Generator, features: Floats, recipe: AugmentRecipe) -> Floats:
    """Give a changed copy of (frames, bins), in the order of the tree-ontology paper."""
    frames, bins = features.shape
    changed = features.copy()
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


def _span(rng: Generator, size: int, longest: int) -> slice:
    length = int(rng.integers(min(size, longest) + 1))
    start = int(rng.integers(size - length + 1))
    return slice(start, start + length)
