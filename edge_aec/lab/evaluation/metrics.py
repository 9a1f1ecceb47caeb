"""Gathers every measure of the clips that were heard."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_aec.lab.datasets.clip import Annotation
from edge_aec.lab.evaluation import clip_metrics, event_metrics
from edge_aec.lab.evaluation.ground_truth import presence, true_events
from edge_aec.lab.evaluation.inference import ClipPrediction, Detection
from edge_aec.lab.evaluation.results import Results, SoundResult
from edge_aec.ontology import Tree


def measure(
    heard: Sequence[ClipPrediction],
    tree: Tree,
    sounds: Sequence[str],
    frame: float,
    skipped: list[str],
) -> Results:
    positive, negative = presence(tree, sounds, [x.clip for x in heard])
    tags, hours = np.array([x.tags for x in heard]), np.array([x.seconds for x in heard]) / 3600
    strong = np.array([x.clip.events is not None for x in heard])
    timed = [x for x in heard if x.clip.events is not None]
    truths = [true_events(tree, sounds, x.clip, x.seconds) for x in timed]
    scores = event_metrics.timed_scores(timed, truths, sounds, frame)
    pairs = zip(timed, truths, strict=True)
    delays = [delay for x, spans in pairs for delay in event_metrics.delays(x.detections, spans)]
    false = [false_detections(tree, x) for x in heard]
    by_sound = {}
    for i, sound in enumerate(sounds):
        found = np.array([any(d.label == sound for d in x.detections) for x in heard])
        count = sum(d.label == sound for own in false for d in own)
        exposed = hours[negative[:, i] | strong].sum()
        by_sound[sound] = SoundResult(
            clips=int(positive[:, i].sum()),
            average_precision=clip_metrics.average_precision(
                positive[:, i], negative[:, i], tags[:, i]
            ),
            f1=clip_metrics.f1(positive[:, i], negative[:, i], found),
            recall=_mean(found[positive[:, i]].tolist()),
            event_f1=scores.event_f1.get(sound),
            segment_f1=scores.segment_f1.get(sound),
            false_events=count,
            false_per_hour=float(count / exposed) if exposed else None,
            time_to_report=_percentile([delay for label, delay in delays if label == sound], 50),
        )
    # A child that starts with its parent is one event.
    count = sum(len({(d.reported, tree.paths[d.label][0]) for d in own}) for own in false)
    labelled = [[label for label in x.clip.labels if label in sounds] for x in heard]
    best = [_best_guess(tree, sounds, x) for x in heard]
    return Results(
        clips=len(heard),
        timed_clips=len(timed),
        hours=float(hours.sum()),
        skipped=skipped,
        mean_average_precision=_mean(x.average_precision for x in by_sound.values()),
        macro_f1=_mean(x.f1 for x in by_sound.values()),
        accuracy_by_level=clip_metrics.level_accuracies(tree, labelled, best),
        event_f1=_mean(scores.event_f1.values()),
        segment_f1=_mean(scores.segment_f1.values()),
        psds1=scores.psds1,
        psds2=scores.psds2,
        false_events=count,
        false_per_hour=float(count / hours.sum()),
        time_to_report=_percentile([delay for _, delay in delays], 50),
        time_to_report_p90=_percentile([delay for _, delay in delays], 90),
        sounds=by_sound,
        confusions=clip_metrics.confusions(labelled, best),
    )


def false_detections(tree: Tree, heard: ClipPrediction) -> list[Detection]:
    """Those with no label on their branch of the tree, at that time if the labels have times."""
    spans = heard.clip.events or [
        Annotation(0, heard.seconds, label) for label in heard.clip.labels
    ]
    return [
        found
        for found in heard.detections
        if not any(
            event_metrics.overlaps(found, span)
            and (found.label in tree.paths[span.label] or span.label in tree.paths[found.label])
            for span in spans
        )
    ]


def _best_guess(tree: Tree, sounds: Sequence[str], heard: ClipPrediction) -> str:
    """A parent always scores at least as its child does, so the child wins from half of that."""
    scores = dict(zip(sounds, heard.tags.tolist(), strict=True))
    top = max(scores.values())
    best = max(scores, key=scores.__getitem__)
    below = {x: score for x, score in scores.items() if best in tree.paths[x] and score >= top / 2}
    return tree.deepest(below)[0]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _percentile(values: Sequence[float], percent: int) -> float | None:
    return float(np.percentile(values, percent)) if values else None
