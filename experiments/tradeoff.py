"""Plots recall against false events on `field`, for edge-aec and for YAMNet.

edge-aec's curve follows its sensitivity. Along YAMNet's, each class has the threshold that is best
on `validation` at one price for a false event.

Usage: python -m experiments.tradeoff --data CORPUS [--data MORE] --yamnet FILE [--model FILE]
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edge_aec import Model
from edge_aec.benchmark.systems import Baseline
from edge_aec.decoding.decoder import Decoder
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.frame_scores import decode, score
from edge_aec.lab.evaluation.home_classes import HomeClass
from edge_aec.streaming.selection import select
from experiments.compare import Comparison, run
from experiments.markdown import table
from experiments.measures import ALARMS, load, looped, measurable

PICTURE = Path(__file__).parents[1] / "docs/tradeoff.png"
SENSITIVITIES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9)
PRICES = (3, 1, 0.3, 0.1, 0.03, 0.01)  # in one class's recall, of one false event an hour
THRESHOLDS = 1 / (1 + np.exp(-np.arange(-4, 5, 0.25)))

Counts = NDArray[np.int64]  # of events: (classes, settings)


class Outcome(NamedTuple):
    """Each value has the shape (classes, settings). Recall is NaN where clips are too few."""

    recall: NDArray[np.float64]
    false_per_hour: NDArray[np.float64]

    def curve(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self.false_per_hour.sum(axis=0), np.nanmean(self.recall, axis=0)


def measure(
    count: Callable[[Floats], Counts], classes: Sequence[HomeClass], clips: Sequence[Clip]
) -> Outcome:
    """Count events in each negative and in each clip of a home class. Alarms are looped."""
    found: dict[HomeClass, list[Counts]] = {home: [] for home in measurable(classes, clips)}
    false = []
    hours = 0.0
    for clip in clips:
        if clip.negative:
            samples = load(clip)
            false.append(count(samples))
            hours += len(samples) / SAMPLE_RATE / 3600
        for home, counts in found.items():
            if not home.positive_ids.isdisjoint(clip.labels):
                samples = looped(load(clip)) if home.name == ALARMS else load(clip)
                counts.append(count(samples)[classes.index(home)])
    recall = np.full(false[0].shape, np.nan)
    for home, counts in found.items():
        recall[classes.index(home)] = np.mean(np.array(counts) > 0, axis=0)
    return Outcome(recall, np.sum(false, axis=0) / hours)


def edge_aec_counter(model: Model, classes: Sequence[HomeClass]) -> Callable[[Floats], Counts]:
    decoders = [Decoder(select(model, sensitivity=value)) for value in SENSITIVITIES]
    ids = {node.label: node.audioset_id for node in model.tree.nodes}

    def count(samples: Floats) -> Counts:
        scores = score(model, [samples])
        events = [decode(decoder, [scores])[0] for decoder in decoders]
        return np.array(
            [
                [len({x.reported for x in own if ids[x.label] in ours}) for own in events]
                for _, ours, _ in classes
            ]
        )

    return count


def yamnet_counter(yamnet: Baseline, classes: Sequence[HomeClass]) -> Callable[[Floats], Counts]:
    """Count as Frigate's rule does, but at every hop and threshold and with no loudness gate."""
    columns = [[x in home.positive_ids for x in yamnet.ids] for home in classes]
    held = round(yamnet.HOLD_SECONDS * SAMPLE_RATE / yamnet.hop)

    def count(samples: Floats) -> Counts:
        scores = yamnet.window_scores(samples)
        best = np.array([scores[:, own].max(axis=1) for own in columns])
        is_active = best[:, None] > THRESHOLDS[:, None]
        windows = np.arange(len(scores))
        latest = np.maximum.accumulate(np.where(is_active, windows, -np.inf), axis=2)
        is_later_start = is_active[..., 1:] & (windows[1:] - latest[..., :-1] > held)
        return is_active[..., 0] + is_later_start.sum(axis=2)

    return count


def at_best_thresholds(tuning: Outcome, measured: Outcome) -> Outcome:
    """For each price, take the highest of each class's thresholds that do best in `tuning`."""
    worth = [np.nan_to_num(tuning.recall) - price * tuning.false_per_hour for price in PRICES]
    best = len(THRESHOLDS) - 1 - np.array(worth)[..., ::-1].argmax(axis=2).T
    return Outcome(*(np.take_along_axis(values, best, axis=1) for values in measured))


def plot(ours: Outcome, theirs: Outcome, frigate: tuple[float, float]) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*ours.curve(), "o-", label="edge-aec, by sensitivity")
    default = [values[SENSITIVITIES.index(0.5)] for values in ours.curve()]
    axes.plot(*default, "C0*", markersize=16, label="edge-aec, default settings")
    axes.plot(*theirs.curve(), "s--", label="YAMNet, thresholds tuned on validation")
    axes.plot(*frigate, "C1*", markersize=16, label="YAMNet, Frigate's rule")
    axes.set_xscale("symlog", linthresh=1)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="False events of home classes an hour", ylabel="Mean recall", ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(PICTURE, dpi=110, metadata={"Software": None})


def main(comparison: Comparison, split: str) -> None:
    classes = comparison.classes
    clips = comparison.clips(split)
    ours = measure(edge_aec_counter(comparison.models[0], classes), classes, clips)
    count = yamnet_counter(comparison.baseline, classes)
    tuning = measure(count, classes, comparison.clips("validation"))
    theirs = at_best_thresholds(tuning, measure(count, classes, clips))
    frigate = comparison.systems[-1]
    negatives = [clip for clip in clips if clip.negative]
    rate = frigate.false_counts(classes, negatives).total() / frigate.hours(negatives)
    plot(ours, theirs, (rate, frigate.mean_recall(classes, clips)))
    for name, settings, outcome in (
        ("edge-aec's sensitivity", SENSITIVITIES, ours),
        ("YAMNet's price", PRICES, theirs),
    ):
        rows = zip(map(str, settings), *outcome.curve(), strict=True)
        table([name, "False events an hour", "Mean recall"], rows)


if __name__ == "__main__":
    run(main, __doc__, ["field"])
