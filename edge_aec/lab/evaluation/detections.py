"""The decoder's events as spans of time, and how they are matched with strong labels."""

from collections.abc import Sequence
from typing import NamedTuple

from edge_aec.events import Event
from edge_aec.lab.datasets.clip import Annotation

COLLAR_SECONDS = 0.2  # frames and labels are both a little off


class Detection(NamedTuple):
    onset: float
    offset: float
    label: str
    reported: float  # seconds of audio that had arrived when its start was decided


def pair_events(events: Sequence[Event], clip_start: float = 0.0) -> list[Detection]:
    """Join each start with its end, and count the times from `clip_start`."""
    reported = {event.id: event.emitted_at for event in events if event.kind == "start"}
    return sorted(
        Detection(
            event.onset - clip_start,
            event.offset - clip_start,
            event.label,
            reported[event.id] - clip_start,
        )
        for event in events
        if event.offset is not None
    )


def overlaps(detection: Detection, annotation: Annotation) -> bool:
    """Say whether the two overlap in time, give or take the collar."""
    return (
        detection.onset < annotation.offset + COLLAR_SECONDS
        and detection.offset > annotation.onset - COLLAR_SECONDS
    )


def latencies(
    detections: Sequence[Detection], truth: Sequence[Annotation]
) -> list[tuple[str, float]]:
    """Return the label of each event that was found, and the seconds from onset to report.

    A detection answers only the first event that it overlaps.
    """
    first_reports: dict[Annotation, float] = {}
    for detection in detections:
        for event in truth:
            if event.label == detection.label and overlaps(detection, event):
                first_reports.setdefault(event, detection.reported)
                break
    return [(event.label, reported - event.onset) for event, reported in first_reports.items()]
