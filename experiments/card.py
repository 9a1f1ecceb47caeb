"""Prints the tables of docs/model-card.md.

Usage: python -m experiments.card CORPUS DEBIAN_AUDIO YAMNET [MODEL]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_aec import Model
from edge_aec.benchmark.systems import Baseline, EdgeAec, System
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.clip_scores import frame_peaks
from edge_aec.lab.evaluation.home_classes import HomeClass, average_precisions, read_classes
from experiments import measures, negatives
from experiments.markdown import table
from experiments.measures import Recall
from experiments.negatives import AT_HOME, ELSEWHERE, FalseEventRates, NegativeStream

CARBON_MONOXIDE = HomeClass("carbon_monoxide", frozenset(measures.CARBON_MONOXIDE), frozenset())
ByClass = dict[str, float]


def main(corpus: Path, debian: Path, yamnet_path: Path, model_path: Path | None = None) -> None:
    model = Model.load(model_path)
    systems = [EdgeAec(model), Baseline(yamnet_path)]
    classes = read_classes(corpus / "home_classes.tsv")
    clips = read_manifest(corpus)
    field = [clip for clip in clips if clip.split == "field"]
    test = [clip for clip in clips if clip.split == "test"]

    precisions = [measures.precisions(system, classes, field) for system in systems]
    field_recalls = [measures.recalls(system, classes, field) for system in systems]
    print_summary(model, systems, classes, field, test, precisions, field_recalls)

    held_out = negatives.mark_background(test, corpus)
    held_out += [clip for clip in read_manifest(debian) if clip.split == "test"]
    streams = negatives.build_streams(held_out, classes, model.tree)
    rates = [FalseEventRates(system, streams, model.tree) for system in systems]
    classes.append(CARBON_MONOXIDE)
    print_false_events(streams, rates, classes)

    test_recalls = [measures.recalls(system, classes, test) for system in systems]
    print_by_class(classes, precisions, {"field": field_recalls, "test": test_recalls}, rates)
    print_alarms(*systems, streams)


def print_summary(
    model: Model,
    systems: Sequence[System],
    classes: Sequence[HomeClass],
    field: list[Clip],
    test: list[Clip],
    precisions: Sequence[ByClass],
    recalls: Sequence[dict[str, Recall]],
) -> None:
    ids = systems[0].ids
    esc50 = [x for x in test if x.source == "esc50" and x.labels and x.labels[0] in ids]
    quiet_recalls = [measures.recalls(system, classes, field, -30) for system in systems]
    delays = [measures.delays(system, field + test) for system in systems]
    recordings = list(map(measures.load, field))
    apart = np.concatenate([frame_peaks(model, [samples]) for samples in recordings])
    joined = frame_peaks(model, recordings)

    def fine_map(peaks: np.ndarray) -> float:
        return np.mean([*average_precisions(classes, field, peaks, ids).values()])

    def mean_recall(by_class: dict[str, Recall]) -> float:
        return np.mean([by_class[name].share for name in precisions[0]])

    table(
        ["Measure", "edge-aec", "YAMNet"],
        [
            ["Home-class mAP on `field`", *(np.mean([*own.values()]) for own in precisions)],
            ["The same from the fine branch, each clip apart", fine_map(apart), ""],
            ["The same from the fine branch, as one unbroken stream", fine_map(joined), ""],
            [
                f"ESC-50 fold 5 accuracy, {len({clip.labels for clip in esc50})} classes",
                *(measures.accuracy(system, esc50) for system in systems),
            ],
            ["Mean recall on `field` at default settings", *map(mean_recall, recalls)],
            ["The same, 30 dB quieter", *map(mean_recall, quiet_recalls)],
            [
                "Median delay of a bark, knock or shatter",
                *(f"{np.median(own):.2f} s ({len(own)} heard)" for own in delays),
            ],
        ],
    )


def print_false_events(
    streams: dict[str, NegativeStream],
    rates: Sequence[FalseEventRates],
    classes: Sequence[HomeClass],
) -> None:
    groups = {kind: [kind] for kind in AT_HOME} | {"**All four**": AT_HOME, ELSEWHERE: [ELSEWHERE]}
    rows = []
    for name, kinds in groups.items():
        hours = sum(streams[kind].hours for kind in kinds)
        rows.append([name, f"{hours:.1f}", *(own.describe(kinds, classes) for own in rates)])
    table(["False events an hour (and in all)", "Hours", "edge-aec", "YAMNet"], rows)


def print_by_class(
    classes: Sequence[HomeClass],
    precisions: Sequence[ByClass],
    recalls_by_split: dict[str, list[dict[str, Recall]]],
    rates: Sequence[FalseEventRates],
) -> None:
    rows = []
    for home in classes:
        name = home.name
        split = "field" if name in precisions[0] else "test"
        recalls = [own[name] for own in recalls_by_split[split] if name in own]
        rows.append(
            [
                name.replace("_", " "),
                f"{recalls[0].clips} `{split}`" if recalls else "none",
                " / ".join(f"{own[name]:.2f}" for own in precisions if name in own),
                " / ".join(f"{recall.share:.2f}" for recall in recalls),
                " / ".join(own.describe(AT_HOME, [home]) for own in rates),
            ]
        )
    table(["edge-aec / YAMNet", "Clips", "Average precision", "Recall", "False an hour"], rows)


def print_alarms(edge_aec: System, baseline: System, streams: dict[str, NegativeStream]) -> None:
    backgrounds = {"Noise": None} | {kind: streams[kind].samples for kind in ("Talk", "Music")}
    rows = []
    for name, samples in backgrounds.items():
        t3, t4 = measures.alarm_rates(edge_aec, samples)
        baseline_t3, _ = measures.alarm_rates(baseline, samples)
        rows.append([name, f"{t3:.0%}", f"{t4:.0%}", f"{baseline_t3:.0%}"])
    table(["Background", "T3", "T4", "YAMNet, T3"], rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
