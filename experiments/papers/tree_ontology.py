"""Tables 1 and 2 of the tree-ontology paper, and its pruning of the ontology."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from sklearn.metrics import f1_score

from edge_aec.lab.datasets.audioset_tree import accurate_ids, prune, single_parent_tree
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest, write_manifest
from edge_aec.lab.evaluation.clip_metrics import LEVELS, level_accuracies
from edge_aec.lab.training.recipe import read_recipe
from edge_aec.ontology import Tree
from experiments.markdown import table
from experiments.papers.experiment import RECIPES, Experiment, Job, Metrics, print_cost, spread
from experiments.papers.tagging import tag

PERCENTS = (1, 5, 10)
# The recipe, its name in the paper, and the published macro F1 at each percentage.
ROWS = {
    "lfbe": ("LFBE", (0.201, 0.442, 0.508)),
    "simclr_apc": ("SimCLR+APC", (0.244, 0.491, 0.551)),
    "fine_tune": ("SimCLR+APC, fine-tuned", (0.329, 0.540, 0.587)),
    "sdt": ("SDT", (0.288, 0.531, 0.580)),
    "sdt_augmented": ("SDT with augmentation", ()),
    "sdtc": ("SDTC", (0.410, 0.557, 0.600)),
    "sdtca": ("SDTCA", (0.417, 0.561, 0.609)),
}
SUPERVISED = {
    "supervised": ("Supervised", 0.612),
    "supervised_augmented": ("Supervised with augmentation", 0.638),
}
BY_LEVEL = {
    ("seen", "sdtca"): (0.46, 0.61, 0.79),
    ("seen", "fine_tune"): (0.35, 0.44, 0.62),
    ("unseen", "sdtca"): (None, 0.59, 0.78),
    ("unseen", "fine_tune"): (None, 0.41, 0.57),
}
TREE = Tree.load(RECIPES.parent / "trees/corpus.toml")
CLASSES = read_recipe(RECIPES / "tree_ontology/classifier.toml").data


def main(experiment: Experiment) -> None:
    results = experiment.run(pretraining(experiment))
    seeds = range(experiment.seeds)
    results |= experiment.run(jobs(experiment))

    def figures(row: str, percent: int, key: str = "f1") -> list[float]:
        return [results[f"{row}-{percent}-{seed}"][key] for seed in seeds]

    rows = [
        [name, *(spread(figures(row, x)) for x in PERCENTS), " / ".join(f"{x:.3f}" for x in paper)]
        for row, (name, paper) in ROWS.items()
    ]
    for row, (name, paper_f1) in SUPERVISED.items():
        rows.append([f"{name}, all labels", "", "", spread(figures(row, 100)), f"{paper_f1:.3f}"])
    table(["Macro F1", *(f"{percent}% of labels" for percent in PERCENTS), "Published"], rows)

    rows = []
    for (kind, row), published in BY_LEVEL.items():
        cells = [
            x and spread(figures(row, 10, f"{kind}{i}"), 2) for i, x in enumerate(published, 1)
        ]
        paper = " / ".join(f"{x:.2f}" if x else "-" for x in published)
        rows.append([f"{kind.capitalize()}: {ROWS[row][0]}", *(x or "" for x in cells), paper])
    table(["Accuracy", *(f"Level {level + 1}" for level in range(LEVELS)), "Published"], rows)

    gains = [
        ("SDTC over SDT, macro F1 at 1%", ("sdtc", "sdt"), 1, "f1", "+0.12"),
        ("SDTC over SDT with augmentation, at 1%", ("sdtc", "sdt_augmented"), 1, "f1", ""),
        ("SDTCA over the baseline, unseen parents", ("sdtca", "fine_tune"), 10, "unseen2", "+0.18"),
    ]
    rows = []
    for name, pair, percent, key, paper in gains:
        by_seed = zip(*(figures(row, percent, key) for row in pair), strict=True)
        rows.append([name, spread((a - b for a, b in by_seed), sign="+"), paper])
    table(["Gain", "Here", "Published"], rows)
    print_cost(results)


def print_pruning(audioset: Path) -> None:
    whole = single_parent_tree(audioset / "ontology.json")
    rows = []
    readings = {"Accuracy over 80%, as written": False, "80% or more, of leaves only": True}
    for name, inclusive in readings.items():
        tree = prune(whole, accurate_ids(audioset / "qa_true_counts.csv", whole, inclusive))
        rows.append([name, tree.leaves.sum(), (~tree.leaves).sum()])
    table(["Rule", "Leaves", "Inner nodes"], [*rows, ["Published", 127, 79]])


def pretraining(experiment: Experiment) -> dict[str, Job]:
    experiment.out.mkdir(parents=True, exist_ok=True)
    write_manifest(_manifest(experiment), _clips(experiment, ["train"], TREE.labels))
    return {
        f"pretraining-{seed}": partial(_pretrain, experiment, seed)
        for seed in range(experiment.seeds)
    }


def jobs(experiment: Experiment) -> dict[str, Job]:
    cells = [*((row, x) for row in ROWS for x in PERCENTS), *((row, 100) for row in SUPERVISED)]
    return {
        f"{row}-{percent}-{seed}": partial(_row, experiment, row, percent, seed)
        for seed in range(experiment.seeds)
        for row, percent in reversed(cells)
    }


def _manifest(experiment: Experiment) -> Path:
    return experiment.out / "leaves.tsv"


def _clips(experiment: Experiment, splits: Sequence[str], among: Sequence[str]) -> list[Clip]:
    """Choose the clips whose one label is a leaf.

    As in the paper, the unlabelled audio is of the same classes.
    """
    labels = LabelMap(TREE)
    leaves = {x for x in among if TREE.leaves[TREE.index(x)]}
    clips = (
        labels.resolve(clip) for clip in read_manifest(experiment.corpus) if clip.split in splits
    )
    return [clip for clip in clips if len(clip.labels) == 1 and clip.labels[0] in leaves]


def _train(
    experiment: Experiment, recipe: str, name: str, percent: int, seed: int, init: Path | None
) -> Path:
    changes = f"data.label_fraction={percent / 100}", f"run.seed={seed}"
    name = f"{name}-{percent}-{seed}"
    return experiment.train(
        f"tree_ontology/{recipe}", name, [_manifest(experiment)], *changes, init=init
    )


def _pretrained(experiment: Experiment, seed: int) -> Path:
    return _train(experiment, "simclr_apc", "simclr_apc", 0, seed, None)


def _pretrain(experiment: Experiment, seed: int) -> Metrics:
    _pretrained(experiment, seed)
    return {}


def _row(experiment: Experiment, row: str, percent: int, seed: int) -> Metrics:
    run = _pretrained(experiment, seed) if row in ("simclr_apc", "fine_tune") else None
    if run is None or row == "fine_tune":
        run = _train(experiment, row, row, percent, seed, run)
    figures = {}
    if percent == 10 and ("seen", row) in BY_LEVEL:
        # No clip of an unseen class is trained on, so those of `train` can be scored too.
        unseen_splits = ["test", "train"] if experiment.split == "test" else [experiment.split]
        for kind, splits, among in (
            ("seen", [experiment.split], CLASSES.only),
            ("unseen", unseen_splits, CLASSES.without),
        ):
            clips = _clips(experiment, splits, among)
            levels = level_accuracies(TREE, [clip.labels for clip in clips], _guesses(run, clips))
            figures |= {f"{kind}{level}": value for level, value in enumerate(levels, 1)}
    if row not in (*SUPERVISED, "lfbe"):
        run = _train(experiment, "classifier", f"{row}-classifier", percent, seed, run)
    clips = _clips(experiment, [experiment.split], CLASSES.only)
    f1 = f1_score([clip.labels[0] for clip in clips], _guesses(run, clips), average="macro")
    return figures | {"f1": float(f1)}


def _guesses(run: Path, clips: Sequence[Clip]) -> list[str]:
    scores, tree = tag(run, [clip.path for clip in clips])
    return [tree.labels[best] for best in (scores * tree.leaves).argmax(axis=1)]
