"""Measures of whole clips, which need no times."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

from edge_aec.features import Floats
from edge_aec.lab.evaluation.ground_truth import Mask
from edge_aec.ontology import Tree

LEVELS = 3


def average_precision(positive: Mask, negative: Mask, scores: Floats) -> float | None:
    """Compute one sound's average precision over the clips that are positive or negative."""
    if not (positive.any() and negative.any()):
        return None
    return float(
        average_precision_score(positive[positive | negative], scores[positive | negative])
    )


def f1(positive: Mask, negative: Mask, found: Mask) -> float | None:
    if not positive.any():
        return None
    return float(f1_score(positive[positive | negative], found[positive | negative]))


def level_accuracies(
    tree: Tree, truths: Sequence[Sequence[str]], best: Sequence[str]
) -> list[float]:
    """Return how often the best guess is under the label, its parent, and its grandparent.

    Each label weighs the same. Where a label has no such ancestor, its root stands in.
    """
    hits = defaultdict(list)
    for labels, guess in zip(truths, best, strict=True):
        paths = [tree.paths[label] for label in labels]
        right = [
            any(path[-min(level, len(path))] in tree.paths[guess] for path in paths)
            for level in range(1, LEVELS + 1)
        ]
        for label in labels:
            hits[label].append(right)
    return np.mean([np.mean(own, axis=0) for own in hits.values()], axis=0).tolist() if hits else []


def confusions(truths: Sequence[Sequence[str]], best: Sequence[str]) -> dict[str, dict[str, int]]:
    """Count how often each sound is the best guess, for the clips that have one label."""
    counts = defaultdict[str, Counter[str]](Counter)
    for labels, guess in zip(truths, best, strict=True):
        if len(labels) == 1:
            counts[labels[0]][guess] += 1
    return {label: dict(own.most_common()) for label, own in counts.items()}
