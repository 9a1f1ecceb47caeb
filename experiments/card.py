"""Prints the tables of docs/model-card.md.

Usage: python -m experiments.card CORPUS DEBIAN_AUDIO YAMNET [MODEL]
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_aec import Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.clip_scores import frame_peaks
from edge_aec.lab.evaluation.home_classes import HomeClass, average_precisions, read_classes
from experiments import measures
from experiments.contenders import Ours, Yamnet
from experiments.markdown import table

INDOORS = {"household", "water", "appliance", "footsteps", "clapping", "wind", "thunder", "fire"}
ELSEWHERE = "Farm animals, tools, traffic, clocks"


def negatives(
    clips: Sequence[Clip], classes: Sequence[HomeClass], model: Model
) -> dict[str, Floats]:
    """Clips with no home class, sorted by kind and joined into unbroken streams."""
    kinds: dict[str, list[Floats]] = {"Talk": [], "Music": [], "Home noise": [], ELSEWHERE: []}
    nodes, clean = LabelMap(model.tree), np.all([home.truth(clips)[1] for home in classes], axis=0)
    for clip in (clips[i] for i in np.flatnonzero(clean)):
        above = {step for label in nodes(clip) for step in model.tree.paths[label]}
        kind = "Home noise" if not above or above & INDOORS else ELSEWHERE
        kind = "Talk" if "speech" in above else "Music" if "music" in above else kind
        kinds[kind].append(read_all(AudioFile(clip.path)))
    streams = {kind: np.concatenate(parts) for kind, parts in kinds.items()}
    talk = streams["Talk"]
    return {"Talk over music": 0.7 * talk + 0.3 * np.resize(streams["Music"], len(talk))} | streams


def main(corpus: Path, debian: Path, peer: Path, model_path: Path | None = None) -> None:
    model, clips = Model.load(model_path), read_manifest(corpus)
    both = ours, _ = Ours(model), Yamnet(peer)
    classes = read_classes(corpus / "home_classes.tsv")
    field, test = ([c for c in clips if c.split == split] for split in ("field", "test"))
    esc = [c for c in test if c.source == "esc50" and c.labels and c.labels[0] in ours.ids]

    precision = [measures.precisions(who, classes, field) for who in both]
    recall = [measures.recalls(who, classes, field) for who in both]
    quiet = [measures.recalls(who, classes, field, -30) for who in both]
    delays = [measures.delays(who, field + test) for who in both]
    recordings = list(map(measures.load, field))
    apart = np.concatenate([frame_peaks(model, [samples]) for samples in recordings])
    by_frames = [
        np.mean([*average_precisions(classes, field, peaks, ours.ids).values()])
        for peaks in (apart, frame_peaks(model, recordings))
    ]

    def mean(results: Sequence[dict[str, tuple[float, int]]]) -> list[float]:
        return [np.mean([result[name][0] for name in precision[0]]) for result in results]

    table(
        ["Measure", "edge-aec", "YAMNet"],
        [
            ["Home-class mAP on `field`", *(np.mean([*p.values()]) for p in precision)],
            ["The same from the fine branch, each clip apart", by_frames[0], ""],
            ["The same from the fine branch, as one unbroken stream", by_frames[1], ""],
            [
                f"ESC-50 fold 5 accuracy, {len({c.labels for c in esc})} classes",
                *(measures.accuracy(who, esc) for who in both),
            ],
            ["Mean recall on `field` at default settings", *mean(recall)],
            ["The same, 30 dB quieter", *mean(quiet)],
            [
                "Median delay of a bark, knock or shatter",
                *(f"{np.median(found):.2f} s ({len(found)} heard)" for found in delays),
            ],
        ],
    )

    held_out = test + [clip for clip in read_manifest(debian) if clip.split == "test"]
    streams = negatives(held_out, classes, model)
    hours = {kind: len(samples) / SAMPLE_RATE / 3600 for kind, samples in streams.items()}
    reports = [{kind: who.reports(samples) for kind, samples in streams.items()} for who in both]
    classes.append(HomeClass("carbon_monoxide", frozenset(measures.CARBON_MONOXIDE), frozenset()))
    at_home = [kind for kind in streams if kind != ELSEWHERE]

    def false(kinds: Sequence[str], among: Sequence[HomeClass]) -> list[str]:
        counts = [
            sum(measures.count(own[kind], home.positive_ids) for kind in kinds for home in among)
            for own in reports
        ]
        return [f"{n / sum(hours[kind] for kind in kinds):.1f} ({n})" if n else "0" for n in counts]

    groups = {k: [k] for k in at_home} | {"**All four**": at_home, ELSEWHERE: [ELSEWHERE]}
    table(
        ["False events an hour (and in all)", "Hours", "edge-aec", "YAMNet"],
        [
            [name, f"{sum(hours[kind] for kind in kinds):.1f}", *false(kinds, classes)]
            for name, kinds in groups.items()
        ],
    )

    in_test = [measures.recalls(who, classes, test) for who in both]
    rows = []
    for home in classes:
        name, split = home.name, "field" if home.name in precision[0] else "test"
        found = [own.get(name) for own in (recall if split == "field" else in_test)]
        rows.append(
            [
                name.replace("_", " "),
                f"{found[0][1]} `{split}`" if found[0] else "none",
                " / ".join(f"{own[name]:.2f}" for own in precision if name in own),
                " / ".join(f"{share[0]:.2f}" for share in found if share),
                " / ".join(false(at_home, [home])),
            ]
        )
    table(["edge-aec / YAMNet", "Clips", "Average precision", "Recall", "False an hour"], rows)

    backgrounds = {"Noise": None, "Talk": streams["Talk"], "Music": streams["Music"]}
    table(
        ["Background", "T3", "T4", "YAMNet, T3"],
        [
            [
                name,
                *(f"{rate:.0%}" for rate in measures.alarm_rates(ours, samples)),
                f"{measures.alarm_rates(both[1], samples)[0]:.0%}",
            ]
            for name, samples in backgrounds.items()
        ],
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
