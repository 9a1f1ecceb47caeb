"""Prints the tables of docs/model-card.md, from `field` and `test` or else from `validation`.

Usage: python -m experiments.card --data CORPUS [--data MORE] --yamnet FILE [--model FILE]
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from edge_aec import Model
from edge_aec.decoding.rules import CO_ALARM
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.evaluation.clip_scores import frame_peaks
from edge_aec.lab.evaluation.home_classes import HomeClass, average_precisions
from edge_aec.lab.evaluation.television import SNR_DB, Television
from experiments import alarms, negatives
from experiments.compare import Comparison, run
from experiments.markdown import table
from experiments.measures import ALARMS, Measures, load, measurable

BEHIND_TELEVISION = ("knock", "doorbell", "dog", "baby_cry")


def main(comparison: Comparison, split: str) -> None:
    second = "test" if split == "field" else split
    clips_by_split = {name: comparison.clips(name) for name in (split, second)}
    clips = clips_by_split[split]
    both = [clip for own in clips_by_split.values() for clip in own]
    marked = [clip for clip in clips if clip.negative]
    sounds = [clip for clip in clips if not clip.negative]
    rows = comparison.summary(clips) + _more_rows(comparison, sounds, clips_by_split[second], both)
    table([f"On `{split}`", *comparison.names], rows)
    print_alarms(comparison, split, both)
    print_television(comparison, sounds, both)
    comparison.print_by_class(clips_by_split)
    if marked:
        negatives.print_by_kind(comparison, marked, clips_by_split[second])
        negatives.print_by_sound(comparison, marked, both)


def _more_rows(
    comparison: Comparison, sounds: list[Clip], second: list[Clip], both: list[Clip]
) -> list[list[object]]:
    classes = comparison.classes
    ids = {*comparison.systems[0].system.ids}
    esc50 = [x for x in second if x.source == "esc50" and x.labels and x.labels[0] in ids]
    apart, joined = zip(*(_fine_maps(x, classes, sounds) for x in comparison.models), strict=True)
    return [
        ["Home-class mAP of the fine branch, clip by clip", *apart, ""],
        ["The same as one unbroken stream", *joined, ""],
        [
            "Mean recall, 30 dB quieter",
            *comparison.each(lambda own: own.mean_recall(classes, sounds, -30)),
        ],
        [
            f"ESC-50 accuracy on `{second[0].split}`, {len({x.labels for x in esc50})} classes",
            *comparison.each(lambda own: own.accuracy(esc50)),
        ],
        [
            "Median latency of a bark, knock or shatter",
            *comparison.each(lambda own: _latency(own, both)),
        ],
    ]


def _fine_maps(model: Model, classes: Sequence[HomeClass], clips: Sequence[Clip]) -> list[float]:
    """Compute the fine branch's mAP with the clips played apart, and as one stream."""
    ids = [node.audioset_id for node in model.tree.nodes]
    recordings = list(map(load, clips))
    apart = np.concatenate([frame_peaks(model, [samples]) for samples in recordings])
    return [
        float(np.mean([*average_precisions(classes, clips, peaks, ids).values()]))
        for peaks in (apart, frame_peaks(model, recordings))
    ]


def _latency(measures: Measures, clips: Sequence[Clip]) -> str:
    delays = measures.delays(clips)
    return f"{np.median(delays):.2f} s ({len(delays)} found)"


def print_alarms(comparison: Comparison, split: str, everything: list[Clip]) -> None:
    """Print each model's rows for alarms, and its false ones in every clip that has no alarm."""
    home = next(x for x in comparison.classes if x.name == ALARMS)
    home = home._replace(positive_ids=home.positive_ids | {CO_ALARM})
    without = list(compress(everything, home.truth(everything)[1]))
    splits = " and ".join(sorted({f"`{clip.split}`" for clip in without}))
    recordings = alarms.Recordings(comparison.folders, split)
    for model, own in zip(comparison.models, comparison.systems, strict=False):
        hours = own.hours(without)
        name = f"Smoke, fire and CO events in all {hours:.1f} hours of {splits} without an alarm"
        count = own.false_counts([home], without).total()
        table(["Alarms", own.name], [*alarms.all_rows(model, recordings), (name, count)])


def print_television(comparison: Comparison, sounds: list[Clip], everything: list[Clip]) -> None:
    """Print the recall over talk and music, and its share of the recall in quiet."""
    programme_clips = list(map(LabelMap(comparison.models[0].tree).resolve, everything))
    classes = [x for x in measurable(comparison.classes, sounds) if x.name in BEHIND_TELEVISION]
    rows = []
    for own in comparison.systems:
        television = Television(programme_clips)  # a new one, so that all hear the same mixtures
        for home in classes:
            quiet = own.recall(home, sounds)
            cells = [
                f"{recall:.2f} ({recall / quiet:.2f})" if quiet else f"{recall:.2f}"
                for recall in own.recall_behind(television, home, sounds)
            ]
            rows.append([f"{own.name}, {home.name.replace('_', ' ')}", f"{quiet:.2f}", *cells])
    title = f"Recall {SNR_DB} dB above (and its share of quiet)"
    table([title, "Quiet", *map(str.capitalize, television.programmes)], rows)


if __name__ == "__main__":
    run(main, __doc__, ["field", "validation"])
