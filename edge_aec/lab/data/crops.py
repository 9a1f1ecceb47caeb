"""Draws crops of clips as they were recorded, with their weak or strong labels or with none."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.pool import ClipPool
from edge_aec.lab.data.recipe import ClipRecipe
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.frames import FRAME

_WHOLE_FRAMES = 4  # the longest step of any network


class Crop(NamedTuple):
    features: Floats  # (feature frames, bins)
    target: Floats  # (frames, nodes)
    loss_mask: Floats  # (frames, nodes); 0 where the target is unknown
    tags: Floats  # (nodes): what occurs anywhere in it
    tags_mask: Floats


class CropDataset:
    def __init__(self, clips: Sequence[CachedClip], targets: Targets, recipe: ClipRecipe) -> None:
        steps = round(recipe.seconds * SAMPLE_RATE / FRAME / _WHOLE_FRAMES)
        self.frames = _WHOLE_FRAMES * steps
        self._recipe = recipe
        self._masks = targets.masks
        self._all = ClipPool(clips, [max(self.frames, len(clip.audio)) for clip in clips])
        self._strong = _balanced([x for x in clips if x.job.events is not None])
        self._weak = _balanced([x for x in clips if x.job.events is None and x.labels])

    def __call__(self, rng: Generator, count: int) -> list[Crop]:
        """Draw a batch: the unlabelled crops, then the weakly and the strongly labelled ones."""
        labelled = count - round(self._recipe.unlabelled * count)
        strong = 0
        if self._strong.clips:
            strong = round(self._recipe.strong * labelled) if self._weak.clips else labelled
        weak = labelled - strong if self._weak.clips else 0
        pools = [self._all] * (count - weak - strong)
        pools += [self._weak] * weak + [self._strong] * strong
        return [self._cut(rng, pool.draw(rng), pool is not self._all) for pool in pools]

    def _cut(self, rng: Generator, clip: CachedClip, labelled: bool) -> Crop:
        assert clip.features is not None
        job = clip.job
        frames = (self._start(rng, clip) + np.arange(self.frames)) % len(clip.audio)  # it may loop
        features = clip.features[frames].reshape(-1, clip.features.shape[-1]).astype(np.float32)
        if labelled and job.events is not None:
            present, absent = self._masks.strong(clip, frames)
            tags = present.any(axis=0)
            tags_mask = tags | absent.all(axis=0)
        else:
            tags, lacks = self._masks.weak(job.source, job.labels if labelled else ())
            tags_mask = tags | lacks
            # A weak label says in no frame that a sound is there, but in all that one is not.
            absent = np.tile(lacks, (self.frames, 1))
            present = np.zeros_like(absent)
        masks = present, present | absent, tags, tags_mask
        return Crop(features, *(np.asarray(mask, np.float32) for mask in masks))

    def _start(self, rng: Generator, clip: CachedClip) -> int:
        """Choose the first frame. A weak label is most likely to hold where the clip is loud."""
        assert clip.features is not None
        spare = len(clip.audio) - self.frames
        if spare <= 0:
            return 0
        loudness = clip.features[:, 0].astype(np.float32).max(axis=1)
        loud = int(np.argmax(loudness + rng.gumbel(size=len(loudness))))
        around_loud = int(np.clip(loud - rng.integers(self.frames), 0, spare))
        return around_loud if clip.job.events is None else int(rng.integers(spare + 1))


def _balanced(clips: Sequence[CachedClip]) -> ClipPool:
    """Weigh a label as the square root of its size, and a clip as its rarest label."""
    labels = [clip.labels or ("",) for clip in clips]
    counts = Counter(label for own in labels for label in own)
    return ClipPool(clips, [min(counts[label] for label in own) ** -0.5 for own in labels])
