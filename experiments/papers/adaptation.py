"""What adapting the bundled model gains from a few labelled clips and much unlabelled audio."""

import random
from dataclasses import replace
from functools import partial

import numpy as np

from edge_aec import Model
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.manifest import read_manifest, write_manifest
from edge_aec.lab.datasets.splits import select_split
from edge_aec.lab.datasets.table import read_table
from edge_aec.lab.evaluation.run import evaluate
from edge_aec.lab.exporting.run import float_model
from experiments.markdown import table
from experiments.papers.experiment import Experiment, Job, Metrics, print_cost, spread

SHOTS = 10
UNLABELLED = 2000
_PLAIN = ("loss.anchor=0",)
# Each row's name, whether it has the unlabelled clips, and its changes to recipes/adapt.toml.
ROWS = {
    "scratch": (
        "From scratch, labelled clips only",
        False,
        (*_PLAIN, "init=", "run.freeze=false", "run.optimizer=muon", "run.learning_rate=0.005"),
    ),
    "plain": ("From the bundled model, labelled clips only", False, _PLAIN),
    "adapt": ("`adapt.toml`, with the unlabelled clips", True, ()),
}
COLUMNS = {
    "map": ("New sounds: mAP", 3),
    "recall": ("Recall", 2),
    "false": ("False events an hour", 0),
    "old": ("Other sounds: mAP", 3),
}


def main(experiment: Experiment) -> None:
    results = experiment.run(jobs(experiment))
    rows = [["The bundled model", "", "", "", f"{results['adapt-unchanged']['old']:.3f}"]]
    for row, (name, _, _) in ROWS.items():
        seeds = [results[f"adapt-{row}-{seed}"] for seed in range(experiment.seeds)]
        rows.append(
            [name, *(spread((x[key] for x in seeds), n) for key, (_, n) in COLUMNS.items())]
        )
    table(["", *(name for name, _ in COLUMNS.values())], rows)
    print_cost(results)


def jobs(experiment: Experiment) -> dict[str, Job]:
    rows = ((row, seed) for seed in range(experiment.seeds) for row in ROWS)
    return {f"adapt-{row}-{seed}": partial(_row, experiment, row, seed) for row, seed in rows} | {
        "adapt-unchanged": partial(unchanged, experiment)
    }


def _clips(experiment: Experiment, split: str) -> tuple[list[Clip], list[str]]:
    """Return a split's clips and the new sounds.

    Those are the classes of ESC-50 and Kitchen20 that have no AudioSet id.
    """
    manifest = experiment.corpus / "manifest.tsv"
    names = {
        experiment.corpus / row["path"]: row["source_class"].replace("-", "_")
        for _, row in read_table(manifest, ("path", "source_class"))
        if row["source"] in ("esc50", "kitchen20") and not row["labels"]
    }
    clips = select_split(read_manifest(manifest), split)
    named = [replace(x, labels=(names[x.path],)) if x.path in names else x for x in clips]
    return named, sorted({*names.values()})


def choose_shots(experiment: Experiment, seed: int) -> list[Clip]:
    clips, new = _clips(experiment, "train")
    rng = random.Random(seed)
    return [x for name in new for x in rng.sample([x for x in clips if name in x.labels], SHOTS)]


def _row(experiment: Experiment, row: str, seed: int) -> Metrics:
    clips, new = _clips(experiment, "train")
    shots = choose_shots(experiment, seed)
    _, with_unlabelled, changes = ROWS[row]
    others = random.Random(0).sample(clips, UNLABELLED) if with_unlabelled else []
    mine = [*(x.unlabelled() for x in sorted(others, key=lambda x: x.path)), *shots]
    data = experiment.out / f"adapt-{row}-{seed}.tsv"
    write_manifest(data, [replace(x, source="home") for x in mine])
    changes += (*(f"nodes.{name}={{}}" for name in new), "data.hold_out=0", f"run.seed={seed}")
    model = float_model(experiment.train("adapt", data.stem, [data], *changes))
    return score(experiment, model)


def unchanged(experiment: Experiment) -> Metrics:
    return score(experiment, Model.load())


def score(experiment: Experiment, model: Model) -> Metrics:
    """Score a model. A new sound that it lacks has no recall and no precision."""
    clips, new = _clips(experiment, experiment.split)
    present = [name for name in new if any(name in clip.labels for clip in clips)]
    lacking = {*new} - {*model.tree.labels}
    clips = [x.timed(()) if lacking.intersection(x.labels) else x for x in clips if x.labelled]
    sounds = evaluate(model, clips, {}).results.sounds
    own = [sounds[name] for name in present if name in sounds]
    return {
        "old": float(np.mean([x.average_precision for n, x in sounds.items() if n not in new])),
        "map": sum(x.average_precision for x in own) / len(present),
        "recall": sum(x.recall for x in own) / len(present),
        "false": sum(x.false_per_hour or 0 for x in own),
        "sounds": len(new) - len(lacking),
    }
