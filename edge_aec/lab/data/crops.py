"""Draws excerpts as they were recorded, with their weak or strong labels or with none."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.recipe import ClipRecipe
from edge_aec.lab.data.render import FRAME
from edge_aec.lab.data.targets import Targets

_WHOLE_FRAMES = 4  # the longest step of any network


class Crop(NamedTuple):
    features: Floats  # (feature frames, bins)
    target: Floats  # (frames, nodes)
    known: Floats  # (frames, nodes); 0 where the target is unknown
    tags: Floats  # (nodes): what is heard anywhere in it
    tags_known: Floats


class _Pool:
    def __init__(self, sounds: Sequence[CachedClip], weights: Sequence[float]) -> None:
        self.sounds, self._cumulative = sounds, np.cumsum(weights)

    @classmethod
    def balanced(cls, sounds: Sequence[CachedClip]) -> "_Pool":
        """A label weighs as the square root of its size, and a take as its rarest label."""
        labels = [sound.labels or ("",) for sound in sounds]
        counts = Counter(label for own in labels for label in own)
        return cls(sounds, [min(counts[label] for label in own) ** -0.5 for own in labels])

    def draw(self, rng: Generator) -> CachedClip:
        return self.sounds[int(self._cumulative.searchsorted(rng.random() * self._cumulative[-1]))]


class CropDataset:
    def __init__(self, sounds: Sequence[CachedClip], targets: Targets, recipe: ClipRecipe) -> None:
        steps = round(recipe.seconds * SAMPLE_RATE / FRAME / _WHOLE_FRAMES)
        self.frames, self._recipe, self._targets = _WHOLE_FRAMES * steps, recipe, targets
        self._all = _Pool(sounds, [max(self.frames, len(sound.audio)) for sound in sounds])
        self._strong = _Pool.balanced([x for x in sounds if x.order.events is not None])
        self._weak = _Pool.balanced([x for x in sounds if x.order.events is None and x.labels])

    def __call__(self, rng: Generator, count: int) -> list[Crop]:
        """The unlabelled ones come first."""
        labelled = count - round(self._recipe.unlabelled * count)
        strong = round(self._recipe.strong * labelled) if self._weak.sounds else labelled
        strong *= bool(self._strong.sounds)
        weak = (labelled - strong) * bool(self._weak.sounds)
        pools = (
            [self._all] * (count - weak - strong) + [self._weak] * weak + [self._strong] * strong
        )
        return [self._cut(rng, pool.draw(rng), pool is not self._all) for pool in pools]

    def _cut(self, rng: Generator, sound: CachedClip, labelled: bool) -> Crop:
        assert sound.features is not None
        order, length, spare = sound.order, len(sound.audio), len(sound.audio) - self.frames
        start = 0
        if spare > 0:
            # A weak label is most likely to hold where the clip is loud.
            loudness = sound.features[:, 0].astype(np.float32).max(axis=1)
            loud = int(np.argmax(loudness + rng.gumbel(size=length)))
            start = int(np.clip(loud - rng.integers(self.frames), 0, spare))
            start = start if order.events is None else int(rng.integers(spare + 1))
        frames = (start + np.arange(self.frames)) % length  # a short clip repeats
        features = sound.features[frames].reshape(-1, sound.features.shape[-1]).astype(np.float32)
        if labelled and order.events is not None:
            present, absent = self._targets.timed(sound, frames)
            tags, tags_known = present.any(axis=0), present.any(axis=0) | absent.all(axis=0)
        else:
            tags, lacks = self._targets.knowledge(order.source, order.labels if labelled else ())
            # A weak label says in no frame that a sound is there, but in all that one is not.
            absent, tags_known = np.tile(lacks, (self.frames, 1)), tags | lacks
            present = np.zeros_like(absent)
        labels = present, present | absent, tags, tags_known
        return Crop(features, *(np.asarray(mask, np.float32) for mask in labels))
