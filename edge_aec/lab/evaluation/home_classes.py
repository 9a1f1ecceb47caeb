"""Home-class mAP: how well clip scores rank each household sound."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from edge_aec.features import Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.table import read_table

FEWEST_POSITIVES = 5


class HomeClass(NamedTuple):
    name: str
    positive_ids: frozenset[str]
    unsure_ids: frozenset[str]

    def truth(self, clips: Sequence[Clip]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Return the masks (positive, negative). A clip with only an unsure label is in neither."""
        positive = np.array([not self.positive_ids.isdisjoint(clip.labels) for clip in clips])
        return positive, ~positive & [self.unsure_ids.isdisjoint(clip.labels) for clip in clips]


def read_classes(path: Path) -> list[HomeClass]:
    return [
        HomeClass(
            name=row["class"],
            positive_ids=frozenset(row["positive_ids"].split(",")),
            unsure_ids=frozenset(row["unsure_ids"].split(",")),
        )
        for _, row in read_table(path, ("class", "positive_ids", "unsure_ids"))
    ]


def average_precisions(
    classes: Sequence[HomeClass], clips: Sequence[Clip], scores: Floats, ids: Sequence[str | None]
) -> dict[str, float]:
    """Compute the average precision of each class that has enough positive clips.

    `scores` is (clips, outputs), and `ids` gives each output's AudioSet id.
    """
    result = {}
    for home in classes:
        positive, negative = home.truth(clips)
        if positive.sum() >= FEWEST_POSITIVES:
            best = scores[:, [x in home.positive_ids for x in ids]].max(axis=1)
            counted = positive | negative
            result[home.name] = float(average_precision_score(positive[counted], best[counted]))
    return result
