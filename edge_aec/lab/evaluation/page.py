"""An evaluation as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.metrics import precision_recall_curve

from edge_aec.lab.datasets.clip import Annotation
from edge_aec.lab.evaluation.detections import overlaps
from edge_aec.lab.evaluation.false_events import false_events, judged_presence
from edge_aec.lab.evaluation.ground_truth import true_events
from edge_aec.lab.evaluation.inference import ClipPrediction
from edge_aec.lab.evaluation.results import format_figure
from edge_aec.lab.evaluation.run import Evaluation
from edge_aec.ontology import Tree

MOST_TIMELINES = 60
MOST_CONFUSED = 80  # rows and columns
_CURVE_POINTS = 200


class Bar(NamedTuple):
    kind: str  # labelled, untimed, right or wrong
    onset: float
    offset: float


class ClipTimeline(NamedTuple):
    mistakes: int
    prediction: ClipPrediction
    lanes: dict[str, list[Bar]]


def render(evaluation: Evaluation, title: str) -> str:
    results, predictions, tree = evaluation
    pages = Environment(
        loader=PackageLoader("edge_aec", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    timelines = [_timeline(tree, [*results.sounds], clip) for clip in predictions]
    counts = results.confusions
    errors = {label: sum(own.values()) - own.get(label, 0) for label, own in counts.items()}
    named = {*counts, *(guess for own in counts.values() for guess in own)}
    worst = sorted(named, key=lambda label: (-errors.get(label, 0), label))[:MOST_CONFUSED]
    return pages.get_template("evaluation.html").render(
        title=title,
        results=results,
        curves=list(_curves(evaluation)),
        confused=[label for label in results.sounds if label in worst],
        timelines=sorted(timelines, key=lambda timeline: -timeline.mistakes)[:MOST_TIMELINES],
        format_figure=format_figure,
    )


def _curves(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """Yield each sound's precision-recall curve, as points in a square of side 100."""
    results, predictions, tree = evaluation
    positive, negative = judged_presence(tree, [*results.sounds], [x.clip for x in predictions])
    tags = np.array([x.tags for x in predictions])
    for i, (label, sound) in enumerate(results.sounds.items()):
        if sound.average_precision is not None:
            counted = positive[:, i] | negative[:, i]
            precision, recall, _ = precision_recall_curve(
                positive[counted, i], tags[counted, i], drop_intermediate=True
            )
            places = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
            xs = 100 * np.repeat(recall[places], 2)[1:]
            ys = 100 * (1 - np.repeat(precision[places], 2)[:-1])
            yield label, " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))


def _timeline(tree: Tree, sounds: list[str], prediction: ClipPrediction) -> ClipTimeline:
    clip = prediction.clip
    detections = prediction.detections
    false = set(false_events(tree, clip, detections))
    kind = "labelled"
    if clip.events is None:
        kind = "untimed"
        clip = clip.timed(Annotation(0, prediction.seconds, label) for label in clip.labels)
    lanes: dict[str, list[Bar]] = {}
    missed = 0
    for event in true_events(tree, sounds, clip, prediction.seconds):
        lanes.setdefault(event.label, []).append(Bar(kind, event.onset, event.offset))
        if not any(x.label == event.label and overlaps(x, event) for x in detections):
            missed += 1
    for detection in detections:
        bar = Bar("wrong" if detection in false else "right", detection.onset, detection.offset)
        lanes.setdefault(detection.label, []).append(bar)
    return ClipTimeline(len(false) + missed, prediction, lanes)
