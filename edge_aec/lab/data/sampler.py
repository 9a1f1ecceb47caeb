"""How often each take is drawn, so that rare sounds and small sources are not drowned."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from edge_aec.lab.data.cache import CachedClip
from edge_aec.lab.data.targets import Targets

_MINED = "heard by the teacher"
_BED_FRAMES = 50


class Sampler:
    def __init__(self, sounds: Sequence[CachedClip], targets: Targets, focus_share: float) -> None:
        self._sounds = sounds
        tree, recipe = targets.tree, targets.recipe
        focus = np.flatnonzero(tree.mask(recipe.focus))
        heard = np.array([targets.heard(sound).max(axis=0) for sound in sounds])
        frames = np.array([len(sound.audio) for sound in sounds])
        kinds, origins, focused = [], [], np.zeros(len(sounds), bool)
        for i, sound in enumerate(sounds):
            labels, origin = sound.labels, sound.order.source
            kind = labels[0] if labels else ""
            if labels:
                found = [x for label in labels for x in tree.paths[label] if x in recipe.focus]
            else:
                found = [tree.labels[node] for node in focus[heard[i, focus] > 0.5]]
                origin = _MINED if found else origin
            focused[i] = bool(found)
            kinds.append(found[0] if found else kind)
            origins.append(origin)

        # Within a kind, a source weighs as the square root of its size, and so does each
        # other kind. The focus kinds weigh nearly the same.
        weights = _count(list(zip(kinds, origins, strict=True))) ** -0.5
        weights *= np.minimum(frames, 60) ** 0.5
        weights *= np.where(np.array(origins) == _MINED, 0.2, 1)
        _, kind_of = np.unique(kinds, return_inverse=True)
        weights /= np.bincount(kind_of, weights)[kind_of]
        weights *= _count(kinds) ** np.where(focused, 0.25, 0.5)
        bed_labelled = np.array([kind in recipe.beds for kind in kinds])
        unlabelled = np.array(kinds) == ""
        rest = 1 - focus_share
        self._foreground = _blend(
            (weights * focused, focus_share),
            (weights * ~(focused | unlabelled | bed_labelled), 0.42 * rest),
            (frames * bed_labelled * 1.0, 0.2 * rest),
            (np.minimum(frames, 60) ** 0.6 * unlabelled, 0.38 * rest),
        )
        self._beds = _blend(
            *((weights * frames * (np.array(kinds) == bed), 1.0) for bed in recipe.beds),
            (frames * ((frames >= _BED_FRAMES) & ~focused & ~bed_labelled), 1.3),
            (frames * 1.0, 1e-6),  # for data that has nothing better
        )

    def foreground(self, rng: Generator) -> CachedClip:
        return self._draw(self._foreground, rng)

    def bed(self, rng: Generator) -> CachedClip:
        return self._draw(self._beds, rng)

    def _draw(self, cumulative: NDArray[np.float64], rng: Generator) -> CachedClip:
        return self._sounds[int(cumulative.searchsorted(rng.random() * cumulative[-1]))]


def _count(keys: Sequence[object]) -> NDArray[np.float64]:
    counts = Counter(keys)
    return np.array([counts[key] for key in keys], float)


def _blend(*parts: tuple[NDArray[np.float64], float]) -> NDArray[np.float64]:
    """Cumulative weights in which each part that is not empty has its share."""
    shares = [
        weights * max(share, 1e-9) / weights.sum() for weights, share in parts if weights.any()
    ]
    return np.cumsum(np.sum(shares, axis=0))
