"""The model card's false events: by kind of audio, and for every sound that is on by default."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from edge_aec import Model
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.evaluation.detections import Detection
from edge_aec.lab.evaluation.false_events import can_be_false, count_events, false_events
from experiments.compare import Comparison
from experiments.markdown import table
from experiments.measures import Measures, format_rate

_KINDS = {"speech": "Talk", "music": "Music", "bird": "Birds"}


def print_by_kind(comparison: Comparison, negatives: list[Clip], others: list[Clip]) -> None:
    """Print the false events of home classes in the negatives, and in other clips without one."""
    labels = LabelMap(comparison.models[0].tree)
    trained_on = comparison.models[0].spec.sources
    groups = defaultdict(list)
    for clip in negatives:
        kind = next((_KINDS[x] for x in labels(clip) if x in _KINDS), "Rooms, weather and the rest")
        groups[kind].append(clip)
    groups["**All negatives**"] = negatives
    lacks_all = np.all([home.truth(others)[1] for home in comparison.classes], axis=0)
    for clip in (others[i] for i in np.flatnonzero(lacks_all)):
        if labels(clip) not in (("speech",), ("music",)):
            if clip.labelled and not clip.negative:
                groups["Clips of other sounds"].append(clip)
        elif not (clip.negative or clip.source in trained_on):
            groups["Studio talk and game music"].append(clip)
    rows = [
        [kind, f"{comparison.systems[0].hours(clips):.1f}"]
        + [own.false_rate(comparison.classes, clips) for own in comparison.systems]
        for kind, clips in groups.items()
    ]
    table(["False events of home classes an hour", "Hours", *comparison.names], rows)


def print_by_sound(comparison: Comparison, negatives: list[Clip], others: list[Clip]) -> None:
    """Print the recall and the false events of each default sound, and their total.

    Events in a negative that may hold the sound, but has no label to say so, are counted apart.
    """
    model = comparison.models[0]
    tree = model.tree
    labels = LabelMap(tree)
    resolved = {clip: labels.resolve(clip) for clip in (*negatives, *others)}
    found = [
        {clip: _detections(model, own, clip) for clip in negatives} for own in comparison.systems
    ]
    hours = comparison.systems[0].hours

    def rates(sound: str, clips: Sequence[Clip]) -> str:
        counts = (_count(sound, (own[clip] for clip in clips)) for own in found)
        return " / ".join(format_rate(count, hours(clips)) for count in counts) if clips else ""

    def recall(sound: str, own: Measures, clips: Sequence[Clip]) -> str:
        hits = [_count(sound, [_detections(model, own, clip)]) > 0 for clip in clips]
        return f"{np.mean(hits):.2f}"

    rows = []
    for sound in default_sounds(model):
        judged = [clip for clip in negatives if can_be_false(tree, resolved[clip], sound)]
        unjudged = [
            clip for clip in negatives if not (clip.labelled or can_be_false(tree, clip, sound))
        ]
        having = [x for x in others if any(sound in tree.paths[y] for y in resolved[x].labels)]
        rule = model.spec.rules[tree.index(sound)]
        if rule.evidence or rule.pattern:  # a short clip cannot start it; see the table of alarms
            having = []
        recalls = " / ".join(recall(sound, own, having) for own in comparison.systems if having)
        rows.append(
            [tree.name(sound), len(having) or "", recalls, f"{hours(judged):.1f}"]
            + [rates(sound, clips) for clips in (judged, unjudged)]
        )
    totals = [
        sum(count_events(tree, false_events(tree, resolved[x], own[x])) for x in negatives)
        for own in found
    ]
    total = " / ".join(format_rate(count, hours(negatives)) for count in totals)
    rows.append(["**Every default sound**", "", "", f"{hours(negatives):.1f}", total, ""])
    header = ["Clips", "Recall", "Hours judged", "False an hour", "Not judged, an hour"]
    table([" / ".join(comparison.names), *header], rows)


def default_sounds(model: Model) -> list[str]:
    pairs = zip(model.tree.labels, model.spec.rules, strict=True)
    return [label for label, rule in pairs if rule.default and rule.alone]


def _detections(model: Model, measures: Measures, clip: Clip) -> list[Detection]:
    """Name a system's events by the model's default sounds, and drop the others."""
    nodes = [model.tree.nodes[model.tree.index(label)] for label in default_sounds(model)]
    labels = {node.audioset_id or node.label: node.label for node in nodes}
    starts = [start for start in measures.hear(clip).starts if start.name in labels]
    return [Detection(x.at, x.at, labels[x.name or ""], x.at) for x in starts]


def _count(sound: str, by_clip: Iterable[list[Detection]]) -> int:
    return sum(detection.label == sound for own in by_clip for detection in own)
