"""Gathers every metric of the predictions for a set of clips."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from edge_aec.lab.evaluation import clip_metrics, event_metrics
from edge_aec.lab.evaluation.cautions import cautions
from edge_aec.lab.evaluation.detections import latencies
from edge_aec.lab.evaluation.false_events import (
    can_be_false,
    count_events,
    false_events,
    judged_presence,
)
from edge_aec.lab.evaluation.ground_truth import true_events
from edge_aec.lab.evaluation.inference import ClipPrediction
from edge_aec.lab.evaluation.results import Results, SoundResult
from edge_aec.ontology import Tree


def measure(
    predictions: Sequence[ClipPrediction],
    tree: Tree,
    sounds: Sequence[str],
    frame_seconds: float,
    skipped: list[str],
) -> Results:
    positive, negative = judged_presence(tree, sounds, [x.clip for x in predictions])
    tags = np.array([x.tags for x in predictions])
    hours = np.array([x.seconds for x in predictions]) / 3600
    strong = [x for x in predictions if x.clip.events is not None]
    truths = [true_events(tree, sounds, x.clip, x.seconds) for x in strong]
    scores = event_metrics.event_scores(strong, truths, sounds, frame_seconds)
    delays = [
        delay
        for x, truth in zip(strong, truths, strict=True)
        for delay in latencies(x.detections, truth)
    ]
    false_by_clip = [false_events(tree, x.clip, x.detections) for x in predictions]
    false_by_sound = Counter(event.label for events in false_by_clip for event in events)
    by_sound = {}
    hours_without = {}
    for i, sound in enumerate(sounds):
        detected = np.array([any(d.label == sound for d in x.detections) for x in predictions])
        count = false_by_sound[sound]
        negative_hours = hours[[can_be_false(tree, x.clip, sound) for x in predictions]].sum()
        hours_without[sound] = float(negative_hours)
        by_sound[sound] = SoundResult(
            clips=int(positive[:, i].sum()),
            average_precision=clip_metrics.average_precision(
                positive[:, i], negative[:, i], tags[:, i]
            ),
            f1=clip_metrics.f1(positive[:, i], negative[:, i], detected),
            recall=_mean(detected[positive[:, i]].tolist()),
            event_f1=scores.event_f1.get(sound),
            segment_f1=scores.segment_f1.get(sound),
            false_events=count,
            false_per_hour=float(count / negative_hours) if negative_hours else None,
            time_to_report=_percentile([delay for label, delay in delays if label == sound], 50),
        )
    false_count = sum(count_events(tree, events) for events in false_by_clip)
    labelled = [[label for label in x.clip.labels if label in sounds] for x in predictions]
    best = [_best_guess(tree, sounds, x) for x in predictions]
    return Results(
        clips=len(predictions),
        timed_clips=len(strong),
        hours=float(hours.sum()),
        skipped=skipped,
        mean_average_precision=_mean(x.average_precision for x in by_sound.values()),
        macro_f1=_mean(x.f1 for x in by_sound.values()),
        accuracy_by_level=clip_metrics.level_accuracies(tree, labelled, best),
        event_f1=_mean(scores.event_f1.values()),
        segment_f1=_mean(scores.segment_f1.values()),
        psds1=scores.psds1,
        psds2=scores.psds2,
        false_events=false_count,
        false_per_hour=float(false_count / hours.sum()),
        time_to_report=_percentile([delay for _, delay in delays], 50),
        time_to_report_p90=_percentile([delay for _, delay in delays], 90),
        sounds=by_sound,
        confusions=clip_metrics.confusions(labelled, best),
        cautions=cautions(by_sound, hours_without),
    )


def _best_guess(tree: Tree, sounds: Sequence[str], prediction: ClipPrediction) -> str:
    """Pick the sound that the clip's scores point to most precisely.

    A parent always scores at least as its child does, so the child wins from half of that.
    """
    scores = dict(zip(sounds, prediction.tags.tolist(), strict=True))
    top = max(scores.values())
    best = max(scores, key=scores.__getitem__)
    below = {x: score for x, score in scores.items() if best in tree.paths[x] and score >= top / 2}
    return tree.deepest(below)[0]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _percentile(values: Sequence[float], percent: int) -> float | None:
    return float(np.percentile(values, percent)) if values else None
