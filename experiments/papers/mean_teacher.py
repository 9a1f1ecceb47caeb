"""The AT and SED ablations of the task-aware mean teacher."""

from functools import partial
from pathlib import Path

from sklearn.metrics import average_precision_score, f1_score

from edge_aec.decoding.rules import Rule
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.evaluation.ground_truth import presence
from edge_aec.lab.evaluation.run import evaluate
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.exporting.run import float_model
from edge_aec.lab.training.recipe import read_recipe
from experiments.markdown import table
from experiments.papers.experiment import RECIPES, Experiment, Job, Metrics, print_cost, spread
from experiments.papers.soundscapes import synthesize
from experiments.papers.tagging import tag

# The recipe, its name in the paper, and the published AT F1 and event F1.
ROWS = {
    "supervised": ("Labelled clips only", "", ""),
    "ml": ("CRNN-ML", "71.8", ""),
    "muls": ("CRNN-MULS", "72.4", ""),
    "mult": ("CRNN-MULT", "72.6", "30.6"),
    "mult_mf_f": ("CRNN-MULT-MF-F", "73.6", "33.6"),
    "mult_mf_c": ("CRNN-MULT-MF-C", "73.9", "32.7"),
    "mult_mf_cf": ("CRNN-MULT-MF-CF", "", "35.5"),
}
DATA = read_recipe(RECIPES / "mean_teacher/supervised.toml").data
RULE = Rule(default=True, gap=0.24)  # the same pause as ends an event in the labels


def main(experiment: Experiment) -> None:
    results = experiment.run(jobs(experiment))

    def figures(row: str, key: str) -> list[float]:
        return [100 * results[f"teacher-{row}-{seed}"][key] for seed in range(experiment.seeds)]

    rows = []
    for row, (name, tagging, detection) in ROWS.items():
        keys = "at", "map", "event", "segment", "psds2"
        at, ranking, event, *others = (spread(figures(row, key), 1) for key in keys)
        rows.append([name, at, tagging, ranking, event, detection, *others])
    header = ["%", "AT F1", "Published", "AT mAP", "Event F1", "Published", "Segment F1", "PSDS2"]
    table(header, rows)
    gains = [
        ("Two branches over the fine one, event F1", "mult_mf_cf", "mult_mf_f", "event", "+1.9"),
        ("MULT over ML, AT F1", "mult", "ml", "at", "+0.8"),
        ("Multi-resolution features, event F1", "mult_mf_f", "mult", "event", "+3.0"),
        ("MULT over labelled clips only, AT F1", "mult", "supervised", "at", ""),
        ("MULT over labelled clips only, event F1", "mult", "supervised", "event", ""),
    ]
    rows = []
    for name, better, worse, key, paper in gains:
        by_seed = zip(figures(better, key), figures(worse, key), strict=True)
        rows.append([name, spread((a - b for a, b in by_seed), 1, "+"), paper])
    table(["Gain", "Here", "Published"], rows)
    print_cost(results)


def jobs(experiment: Experiment) -> dict[str, Job]:
    synthesize(experiment.corpus, DATA, experiment.out / "soundscapes", experiment.out / "cache")
    return {
        f"teacher-{row}-{seed}": partial(_row, experiment, row, seed)
        for seed in range(experiment.seeds)
        for row in reversed(ROWS)
    }


def _row(experiment: Experiment, row: str, seed: int) -> Metrics:
    folder = experiment.out / "soundscapes"
    data = [folder / "weak.tsv", folder / "unlabelled.tsv"]
    run = experiment.train(f"mean_teacher/{row}", f"teacher-{row}-{seed}", data, f"run.seed={seed}")
    clips = read_data(folder / f"{experiment.split}.tsv")
    model = float_model(run, ExportRecipe(rules=dict.fromkeys(DATA.only, RULE)))
    found = evaluate(model, clips, {}).results
    timed = {"event": found.event_f1, "segment": found.segment_f1, "psds2": found.psds2}
    return _tagging(run, clips) | {name: x for name, x in timed.items() if x is not None}


def _tagging(run: Path, clips: list[Clip]) -> Metrics:
    scores, tree = tag(run, [clip.path for clip in clips])
    truth = presence(tree, tree.labels, clips)[0]
    f1 = f1_score(truth, scores > 0.5, average="macro")
    return {"at": float(f1), "map": float(average_precision_score(truth, scores))}
