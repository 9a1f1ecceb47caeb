"""From a model and labelled data to its results."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from edge_aec.errors import AudioError, ConfigError, printable
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import SPLITS, Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.splits import select_split
from edge_aec.lab.evaluation.inference import ClipPrediction, predict_clip
from edge_aec.lab.evaluation.metrics import measure
from edge_aec.lab.evaluation.results import Results
from edge_aec.model.model import Model
from edge_aec.ontology import Tree
from edge_aec.streaming.selection import ALL, Selection, select

log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    results: Results
    heard: list[ClipPrediction]
    tree: Tree


def choose_clips(data: Sequence[Path], split: str | None) -> list[Clip]:
    """By default the `test` split, or all of a data set that has no splits."""
    chosen = []
    for path in data:
        clips = read_data(path)
        splits = {clip.split for clip in clips}
        wanted = split or ("train" if splits == {"train"} else "test")
        if not (own := [clip for clip in select_split(clips, wanted) if clip.labelled]):
            fix = (
                "label some"
                if wanted in splits
                else f"give --split {max(splits, key=SPLITS.index)}"
            )
            raise ConfigError(f"{path}: the {wanted} split has no labelled clip; {fix}")
        which = f"of the {wanted} split" if len(splits) > 1 else "in all"
        log.info("%s: %d labelled clips %s", path, len(own), which)
        chosen += own
    return chosen


def evaluate(model: Model, clips: Sequence[Clip], selection: Selection) -> Evaluation:
    """Scores the selected sounds; by default those that the clips have labels for."""
    tree, labels = model.tree, LabelMap(model.tree)
    clips = [labels.resolve(clip) for clip in clips]
    if labels.passed_over:
        log.info("passed over %d classes that the model lacks", len(labels.passed_over))
    if {clip.source for clip in clips if clip.split == "train"} & {*model.spec.sources}:
        log.warning("the model was trained on data of this name, so these scores may flatter it")
    standing = zip(tree.labels, model.spec.rules, strict=True)
    defaults = {label for label, rule in standing if rule.default and rule.alone}
    wanted = {*(selection.get("labels") or ())} or {x for clip in clips for x in clip.labels}
    mask = tree.mask(tree.labels if ALL in wanted else wanted or defaults)
    sounds = [label for label, chosen in zip(tree.labels, mask, strict=True) if chosen]
    rules = select(model, **selection | {"labels": defaults | {*sounds}})
    heard, skipped = [], []
    for clip in tqdm(clips, "listening", unit="clip", disable=None, leave=False):
        try:
            heard.append(predict_clip(model, rules, sounds, clip))
        except AudioError as error:
            skipped.append(printable(f"{clip.path}: {error}"))
    if not heard:
        raise AudioError(
            f"none of the {len(clips)} clips can be read, the first being {skipped[0]}"
        )
    frame = model.spec.frame / SAMPLE_RATE
    return Evaluation(measure(heard, tree, sounds, frame, skipped), heard, tree)
