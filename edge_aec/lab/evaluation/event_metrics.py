"""Measures that need strong labels, with the settings of the DCASE challenges."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from edge_aec.lab.datasets.clip import Annotation
from edge_aec.lab.evaluation.inference import ClipPrediction, Detection

with warnings.catch_warnings(action="ignore"):  # about its use of pkg_resources
    from sed_scores_eval import collar_based, intersection_based, segment_based
    from sed_scores_eval.base_modules.scores import create_score_dataframe

COLLARS = {"onset_collar": 0.2, "offset_collar": 0.2, "offset_collar_rate": 0.2}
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


def timed_scores(
    heard: Sequence[ClipPrediction],
    truths: Sequence[list[Annotation]],
    sounds: Sequence[str],
    frame: float,
) -> EventScores:
    """F1 is of the decoder's events. PSDS tries every threshold on the fine branch's scores."""
    present = sorted({span.label for spans in truths for span in spans})
    if not present:
        return EventScores({}, {}, None, None)
    columns = [sounds.index(label) for label in present]
    truth, lengths, decided, scores = {}, {}, {}, {}
    for name, (clip, spans) in ((str(i), x) for i, x in enumerate(zip(heard, truths, strict=True))):
        truth[name], lengths[name] = [tuple(span) for span in spans], clip.seconds
        decided[name] = _as_scores(clip, present)
        times = np.minimum(frame * np.arange(len(clip.frames) + 1), clip.seconds).round(6)
        frames = clip.frames[:, columns].astype(float)
        frames = frames.round(2) if clip.seconds > _EXACT_SECONDS else frames
        scores[name] = create_score_dataframe(frames, times, present)
    events = collar_based.fscore(decided, truth, 0.5, **COLLARS)[0]
    segments = segment_based.fscore(decided, truth, lengths, 0.5, segment_length=SEGMENT_SECONDS)[0]
    psds1, psds2 = (
        float(intersection_based.psds(scores, truth, lengths, **settings)[0])
        for settings in (PSDS1, PSDS2 | _CROSS_TRIGGERS if len(present) > 1 else PSDS2)
    )
    event_f1, segment_f1 = ({x: float(found[x]) for x in present} for found in (events, segments))
    return EventScores(event_f1, segment_f1, psds1, psds2)


def overlaps(detection: Detection, span: Annotation) -> bool:
    """Within the collar: frames and labels are both a little off."""
    slack = COLLARS["onset_collar"]
    return detection.onset < span.offset + slack and detection.offset > span.onset - slack


def delays(detections: Sequence[Detection], truth: Sequence[Annotation]) -> list[tuple[str, float]]:
    """From the onset of an event to its report. One detection answers only its first event."""
    firsts: dict[Annotation, float] = {}
    for found in detections:
        if span := next((x for x in truth if x.label == found.label and overlaps(found, x)), None):
            firsts.setdefault(span, found.reported)
    return [(span.label, reported - span.onset) for span, reported in firsts.items()]


def _as_scores(clip: ClipPrediction, sounds: list[str]) -> Any:
    """The decoder's events as scores of 0 and 1, which is the form that the library takes."""
    found = [x for x in clip.detections if x.label in sounds]
    times = np.unique(np.round([0, clip.seconds, *(t for x in found for t in x[:2])], 6))
    middles, on = (times[1:] + times[:-1]) / 2, np.zeros((len(times) - 1, len(sounds)))
    for onset, offset, label, _ in found:
        on[(onset < middles) & (middles < offset), sounds.index(label)] = 1
    return create_score_dataframe(on, times, sounds)
