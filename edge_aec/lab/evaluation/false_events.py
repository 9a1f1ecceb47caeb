"""What counts as a false event, for threshold tuning, `evaluate` and the model card alike.

An event is false when its clip has no label on the same branch of the tree: the sound itself, an
ancestor or a descendant. If the labels have times, that label must also overlap the event.

An unlabelled clip may hold any sound, so it is left out: it gives neither false events nor hours.
A clip that is known to hold none of the sounds must be labelled `background`.

A clip marked `negative` holds no home sound, but may hold the AMBIENT ones. Those are judged by
its labels, and not at all if it has none.
"""

from collections.abc import Iterable, Mapping, Sequence

from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.evaluation.detections import Detection, overlaps
from edge_aec.lab.evaluation.ground_truth import Mask, presence
from edge_aec.ontology import Tree

AMBIENT = ("speech", "music", "bird", "insect", "frog", "running_water", "sink", "rain", "waves")


def scorable_clips(clips: Iterable[Clip], label_map: LabelMap) -> list[Clip]:
    """Leave out the clips of which nothing is known, and give the others slugs for labels.

    A clip whose only labels are outside the tree stays, as one that has none of the tree's sounds.
    """
    return [label_map.resolve(clip) for clip in clips if clip.labelled or clip.negative]


def false_events(
    tree: Tree,
    clip: Clip,
    detections: Iterable[Detection],
    excused: Mapping[str, Sequence[str]] | None = None,
) -> list[Detection]:
    """Return the detections that are false in a clip from `scorable_clips`.

    `excused` gives, for a sound, further labels that make its events right.
    """
    false = []
    for detection in detections:
        excuses = (excused or {}).get(detection.label, ())
        if clip.events is None:
            is_false = can_be_false(tree, clip, detection.label, excuses)
        else:
            labels = [event.label for event in clip.events if overlaps(detection, event)]
            is_false = not _explains(tree, labels, detection.label, excuses)
        if is_false:
            false.append(detection)
    return false


def can_be_false(tree: Tree, clip: Clip, sound: str, excused: Sequence[str] = ()) -> bool:
    """Say whether the clip counts towards the hours in the sound's rate of false events."""
    if clip.events is not None:
        return True
    labels: Sequence[str] = clip.labels
    if clip.negative:
        ambient = [label for label in AMBIENT if label in tree.paths]
        if _explains(tree, ambient, sound, ()):
            labels = labels or ambient
        else:  # a label such as `water` then leaves no room for a toilet's flush
            labels = [label for label in labels if label not in tree.paths[sound][:-1]]
    return not _explains(tree, labels, sound, excused)


def judged_presence(tree: Tree, sounds: Sequence[str], clips: Sequence[Clip]) -> tuple[Mask, Mask]:
    """Return `presence`, without taking a `negative` clip to lack the ambient sounds."""
    positive, negative = presence(tree, sounds, clips)
    for row, clip in zip(negative, clips, strict=True):
        if clip.negative and clip.events is None:
            row[:] = [can_be_false(tree, clip, sound) for sound in sounds]
    return positive, negative


def count_events(tree: Tree, detections: Iterable[Detection]) -> int:
    """Count one clip's events, taking those that start together under one root as one."""
    return len({(x.reported, tree.paths[x.label][0]) for x in detections})


def _explains(tree: Tree, labels: Iterable[str], sound: str, excused: Sequence[str]) -> bool:
    """Say whether any label is on the sound's branch, or at or below an excused node."""
    accepted = {sound, *excused}
    return any(
        label in tree.paths[sound] or not accepted.isdisjoint(tree.paths[label]) for label in labels
    )
