"""Metrics that need strong labels, with the settings of the DCASE challenges."""

import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from edge_aec.lab.datasets.clip import Annotation
from edge_aec.lab.evaluation.detections import COLLAR_SECONDS
from edge_aec.lab.evaluation.inference import ClipPrediction

COLLARS = {
    "onset_collar": COLLAR_SECONDS,
    "offset_collar": COLLAR_SECONDS,
    "offset_collar_rate": 0.2,
}
SEGMENT_SECONDS = 1.0
PSDS1 = {"dtc_threshold": 0.7, "gtc_threshold": 0.7, "alpha_st": 1}
PSDS2 = {"dtc_threshold": 0.1, "gtc_threshold": 0.1, "alpha_st": 1}
_CROSS_TRIGGERS = {"cttc_threshold": 0.3, "alpha_ct": 0.5}  # part of PSDS2
_EXACT_SECONDS = 600  # trying every score as a threshold costs the square of a clip's length


class EventScores(NamedTuple):
    event_f1: dict[str, float]
    segment_f1: dict[str, float]
    psds1: float | None
    psds2: float | None


def load_sed_scores_eval() -> ModuleType:
    """Import sed_scores_eval, which is slow to load because it brings pandas."""
    with warnings.catch_warnings(action="ignore"):  # about its use of pkg_resources
        import sed_scores_eval

    return sed_scores_eval


def event_scores(
    predictions: Sequence[ClipPrediction],
    truths: Sequence[list[Annotation]],
    sounds: Sequence[str],
    frame_seconds: float,
) -> EventScores:
    """Compute F1 from the decoder's events, and PSDS from the fine branch's scores."""
    present = sorted({event.label for events in truths for event in events})
    if not present:
        return EventScores({}, {}, None, None)
    sed = load_sed_scores_eval()
    as_table = sed.base_modules.scores.create_score_dataframe
    columns = [sounds.index(label) for label in present]
    truth = {}
    durations = {}
    decisions = {}
    scores = {}
    for number, (prediction, events) in enumerate(zip(predictions, truths, strict=True)):
        name = str(number)
        truth[name] = [tuple(event) for event in events]
        durations[name] = prediction.seconds
        decisions[name] = as_table(*_decisions(prediction, present), present)
        scores[name] = as_table(*_frame_scores(prediction, columns, frame_seconds), present)
    event_f1 = sed.collar_based.fscore(decisions, truth, 0.5, **COLLARS)[0]
    segment_f1 = sed.segment_based.fscore(
        decisions, truth, durations, 0.5, segment_length=SEGMENT_SECONDS
    )[0]
    psds2_settings = PSDS2 | _CROSS_TRIGGERS if len(present) > 1 else PSDS2
    return EventScores(
        event_f1={label: float(event_f1[label]) for label in present},
        segment_f1={label: float(segment_f1[label]) for label in present},
        psds1=float(sed.intersection_based.psds(scores, truth, durations, **PSDS1)[0]),
        psds2=float(sed.intersection_based.psds(scores, truth, durations, **psds2_settings)[0]),
    )


def _frame_scores(
    prediction: ClipPrediction, columns: list[int], frame_seconds: float
) -> tuple[Any, Any]:
    """Return the scores of each frame, and the times of the frames' edges."""
    edges = frame_seconds * np.arange(len(prediction.frames) + 1)
    frames = prediction.frames[:, columns].astype(float)
    if prediction.seconds > _EXACT_SECONDS:
        frames = frames.round(2)
    return frames, np.minimum(edges, prediction.seconds).round(6)


def _decisions(prediction: ClipPrediction, sounds: list[str]) -> tuple[Any, Any]:
    """Return the decoder's events as scores of 0 and 1, and the times at which they change."""
    detections = [x for x in prediction.detections if x.label in sounds]
    changes = [time for x in detections for time in (x.onset, x.offset)]
    edges = np.unique(np.round([0, prediction.seconds, *changes], 6))
    middles = (edges[1:] + edges[:-1]) / 2
    active = np.zeros((len(middles), len(sounds)))
    for onset, offset, label, _ in detections:
        active[(onset < middles) & (middles < offset), sounds.index(label)] = 1
    return active, edges
