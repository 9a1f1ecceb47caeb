"""An evaluation as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from sklearn.metrics import precision_recall_curve

from edge_aec.lab.datasets.clip import Annotation
from edge_aec.lab.evaluation.event_metrics import overlaps
from edge_aec.lab.evaluation.ground_truth import presence, true_events
from edge_aec.lab.evaluation.inference import ClipPrediction
from edge_aec.lab.evaluation.metrics import false_detections
from edge_aec.lab.evaluation.results import shown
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
    heard: ClipPrediction
    lanes: dict[str, list[Bar]]


def render(evaluation: Evaluation, title: str) -> str:
    results, heard, tree = evaluation
    pages = Environment(
        loader=PackageLoader("edge_aec", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    timelines = [_timeline(tree, [*results.sounds], clip) for clip in heard]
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
        shown=shown,
    )


def _curves(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """Each sound's precision against recall, as the points of a line in a square of side 100."""
    results, heard, tree = evaluation
    positive, negative = presence(tree, [*results.sounds], [x.clip for x in heard])
    tags = np.array([x.tags for x in heard])
    for i, (label, sound) in enumerate(results.sounds.items()):
        if sound.average_precision is not None:
            counted = positive[:, i] | negative[:, i]
            precision, recall, _ = precision_recall_curve(
                positive[counted, i], tags[counted, i], drop_intermediate=True
            )
            places = np.unique(np.linspace(0, len(recall) - 1, _CURVE_POINTS).round().astype(int))
            steps = np.repeat(recall[places], 2)[1:], 1 - np.repeat(precision[places], 2)[:-1]
            yield (
                label,
                " ".join(f"{100 * x:.1f},{100 * y:.1f}" for x, y in zip(*steps, strict=True)),
            )


def _timeline(tree: Tree, sounds: list[str], heard: ClipPrediction) -> ClipTimeline:
    clip, kind = heard.clip, "untimed" if heard.clip.events is None else "labelled"
    if clip.events is None:
        clip = clip.timed(Annotation(0, heard.seconds, label) for label in clip.labels)
    lanes, false = dict[str, list[Bar]](), set(false_detections(tree, heard))
    mistakes = len(false)
    for span in true_events(tree, sounds, clip, heard.seconds):
        lanes.setdefault(span.label, []).append(Bar(kind, span.onset, span.offset))
        mistakes += not any(x.label == span.label and overlaps(x, span) for x in heard.detections)
    for found in heard.detections:
        bar = Bar("wrong" if found in false else "right", found.onset, found.offset)
        lanes.setdefault(found.label, []).append(bar)
    return ClipTimeline(mistakes, heard, lanes)
