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
from edge_aec.lab.evaluation.event_metrics import load_sed_scores_eval
from edge_aec.lab.evaluation.false_events import scorable_clips
from edge_aec.lab.evaluation.inference import ClipPrediction, predict_clip
from edge_aec.lab.evaluation.metrics import measure
from edge_aec.lab.evaluation.results import Results
from edge_aec.model.model import Model
from edge_aec.ontology import Tree
from edge_aec.streaming.selection import ALL, DEFAULT, Selection, select

log = logging.getLogger(__name__)


class Evaluation(NamedTuple):
    results: Results
    predictions: list[ClipPrediction]
    tree: Tree


def choose_clips(data: Sequence[Path], split: str | None) -> list[Clip]:
    """Read the labelled clips of a split: by default `test`, or all if the data has no splits."""
    chosen = []
    for path in data:
        clips = read_data(path)
        splits = {clip.split for clip in clips}
        wanted = split or ("train" if splits == {"train"} else "test")
        labelled_clips = [x for x in select_split(clips, wanted) if x.labelled or x.negative]
        if not labelled_clips:
            fix = (
                "label some"
                if wanted in splits
                else f"give --split {max(splits, key=SPLITS.index)}"
            )
            raise ConfigError(f"{path}: the {wanted} split has no labelled clip; {fix}")
        which = f"of the {wanted} split" if len(splits) > 1 else "in all"
        log.info("%s: %d labelled clips %s", path, len(labelled_clips), which)
        chosen += labelled_clips
    return chosen


def evaluate(model: Model, clips: Sequence[Clip], selection: Selection) -> Evaluation:
    """Score the selected sounds; by default those that the clips have labels for."""
    tree = model.tree
    labels = LabelMap(model.tree)
    clips = scorable_clips(clips, labels)
    if any(clip.events for clip in clips):
        load_sed_scores_eval()  # if it is missing, say so before the long part
    if labels.passed_over:
        log.info("passed over %d classes that the model lacks", len(labels.passed_over))
    if {clip.source for clip in clips if clip.split == "train"} & {*model.spec.sources}:
        log.warning("the model was trained on data of this name, so these scores may flatter it")
    model_rules = zip(tree.labels, model.spec.rules, strict=True)
    defaults = {label for label, rule in model_rules if rule.default and rule.alone}
    wanted = {*(selection.get("labels") or ())} or {x for clip in clips for x in clip.labels}
    if DEFAULT in wanted:
        wanted = (wanted - {DEFAULT}) | defaults
    mask = tree.mask(tree.labels if ALL in wanted else wanted or defaults)
    sounds = [label for label, chosen in zip(tree.labels, mask, strict=True) if chosen]
    rules = select(model, **selection | {"labels": defaults | {*sounds}})
    predictions = []
    skipped = []
    for clip in tqdm(clips, "listening", unit="clip", disable=None, leave=False):
        try:
            predictions.append(predict_clip(model, rules, sounds, clip))
        except AudioError as error:
            skipped.append(printable(f"{clip.path}: {error}"))
    if not predictions:
        raise AudioError(
            f"none of the {len(clips)} clips can be read, the first being {skipped[0]}"
        )
    frame_seconds = model.spec.geometry.frame / SAMPLE_RATE
    return Evaluation(measure(predictions, tree, sounds, frame_seconds, skipped), predictions, tree)
