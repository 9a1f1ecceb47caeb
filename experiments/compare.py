"""Compares models with YAMNet: home-class mAP, recall, and false events on negatives.

Usage: python -m experiments.compare --data CORPUS [--data MORE] --yamnet FILE [--model FILE]
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from edge_aec import EdgeAecError, Model
from edge_aec.benchmark.systems import Baseline, EdgeAec
from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.clip import SPLITS, Clip
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.datasets.splits import select_split
from edge_aec.lab.evaluation.home_classes import read_classes
from experiments.markdown import table
from experiments.measures import Measures, measurable, positives

CLASSES_FILE = "home_classes.tsv"


class Comparison:
    """The systems and the data that the command line names. YAMNet is the last system."""

    def __init__(self, options: argparse.Namespace) -> None:
        paths = options.model or [None]
        self.models = [Model.load(path) for path in paths]
        self.systems = [
            Measures(EdgeAec(model), str(path) if len(paths) > 1 else "edge-aec")
            for path, model in zip(paths, self.models, strict=True)
        ]
        self.baseline = Baseline(options.yamnet)
        self.systems.append(Measures(self.baseline, "YAMNet"))
        self.names = [own.name for own in self.systems]
        self.classes = read_classes(options.data[0] / CLASSES_FILE)
        self.folders: list[Path] = options.data
        self._data = [read_data(path) for path in options.data]

    def clips(self, split: str) -> list[Clip]:
        clips = [clip for own in self._data for clip in select_split(own, split)]
        if not measurable(self.classes, clips):
            raise ConfigError(f"the {split} split has too few clips of home classes; add --data")
        return clips

    def each(self, measure: Callable[[Measures], object]) -> list[object]:
        return [measure(own) for own in self.systems]

    def summary(self, clips: Sequence[Clip]) -> list[list[object]]:
        """Build the rows of mAP, recall and false events."""
        classes = self.classes
        sounds = [clip for clip in clips if not clip.negative]
        negatives = [clip for clip in clips if clip.negative]
        count = len(measurable(classes, clips))
        rows: dict[str, Callable[[Measures], object]] = {
            f"Home-class mAP, {count} classes": lambda x: x.mean_precision(classes, sounds),
            "Mean recall at default settings": lambda x: x.mean_recall(classes, sounds),
        }
        if negatives:
            hours = self.systems[0].hours(negatives)
            rows |= {
                "Home-class mAP with the negatives": lambda x: x.mean_precision(classes, clips),
                f"False events an hour (and in all), in {hours:.1f} hours of negatives": (
                    lambda x: x.false_rate(classes, negatives)
                ),
            }
        return [[name, *self.each(measure)] for name, measure in rows.items()]

    def print_by_class(self, clips_by_split: dict[str, list[Clip]]) -> None:
        """Print each class from the first split with enough of it. The first has the negatives."""
        negatives = [clip for clip in next(iter(clips_by_split.values())) if clip.negative]
        rows = []
        for home in self.classes:
            row = [home.name.replace("_", " "), "too few", "", ""]
            for split, clips in clips_by_split.items():
                if measurable([home], clips):
                    sounds = [clip for clip in clips if not clip.negative]
                    row[1:] = [
                        f"{len(positives(home, clips))} `{split}`",
                        " / ".join(f"{x.mean_precision([home], sounds):.2f}" for x in self.systems),
                        " / ".join(f"{x.recall(home, clips):.2f}" for x in self.systems),
                    ]
                    break
            rates = [x.false_rate([home], negatives) for x in self.systems if negatives]
            rows.append([*row, " / ".join(rates)])
        header = ["Clips", "Average precision", "Recall", "False an hour"]
        table([" / ".join(self.names), *header], rows)


def run(main: Callable[[Comparison, str], None], about: str | None, splits: Sequence[str]) -> None:
    """Read the command line, and call `main` with the split. The first split is the default."""
    parser = argparse.ArgumentParser(description=about)
    add = parser.add_argument
    add("--data", type=Path, action="append", required=True, help=f"the first has {CLASSES_FILE}")
    add("--yamnet", type=Path, required=True, help="YAMNet's .tflite file")
    add("--model", type=Path, action="append", help="may be repeated; default: the bundled one")
    add("--split", choices=splits, default=splits[0], help=f"default: {splits[0]}")
    options = parser.parse_args()
    try:
        main(Comparison(options), options.split)
    except EdgeAecError as error:
        sys.exit(str(error))


def main(comparison: Comparison, split: str) -> None:
    clips = comparison.clips(split)
    table([f"On `{split}`", *comparison.names], comparison.summary(clips))
    comparison.print_by_class({split: clips})


if __name__ == "__main__":
    run(main, __doc__, SPLITS[1:])
