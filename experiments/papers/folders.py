"""The ten sounds of the adaptation study, added by `train` without a recipe and by `teach`."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from edge_aec import AudioError, Model
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.lab.adaptation.run import adapt
from edge_aec.lab.adaptation.stored import adapted_model
from edge_aec.lab.datasets.clip import Clip, read_start
from edge_aec.lab.datasets.manifest import write_manifest
from experiments.markdown import table
from experiments.papers import adaptation
from experiments.papers.experiment import Experiment, Job, Metrics, print_cost, spread

ROWS = ("train", "teach")
COLUMNS = {"sounds": ("Sounds accepted", 1), **adaptation.COLUMNS, "seconds": ("CPU seconds", 0)}


def main(experiment: Experiment) -> None:
    results = experiment.run(jobs(experiment))
    rows = [["The bundled model", "", "", "", "", f"{results['adapt-unchanged']['old']:.3f}", ""]]
    for row in ROWS:
        seeds = [results[f"adapt-{row}-{seed}"] for seed in range(experiment.seeds)]
        figures = (spread((x[key] for x in seeds), n) for key, (_, n) in COLUMNS.items())
        rows.append([f"`{row}`", *figures])
    table(["", *(name for name, _ in COLUMNS.values())], rows)
    print_cost(results)


def jobs(experiment: Experiment) -> dict[str, Job]:
    rows = ((row, seed) for row in ROWS for seed in range(experiment.seeds))
    return {f"adapt-{row}-{seed}": partial(_row, experiment, row, seed) for row, seed in rows} | {
        "adapt-unchanged": partial(adaptation.unchanged, experiment)
    }


def _row(experiment: Experiment, row: str, seed: int) -> Metrics:
    shots = adaptation.choose_shots(experiment, seed)
    began = time.process_time()
    model = _teach(shots) if row == "teach" else _train(experiment, shots, seed)
    return {"seconds": time.process_time() - began} | adaptation.score(experiment, model)


def _train(experiment: Experiment, shots: list[Clip], seed: int) -> Model:
    """Train on no more than folders would tell: not which clips share a recording."""
    data = experiment.out / f"adapt-train-{seed}.tsv"
    write_manifest(data, [replace(x, source="home", recording="") for x in shots])
    adapt([data], run := experiment.out / "runs" / data.stem)
    return adapted_model(run)


def _teach(shots: list[Clip]) -> Model:
    """Teach each sound as its messages advise: without the examples that they name."""
    model = Model.load()
    for name in sorted({clip.labels[0] for clip in shots}):
        examples = []
        for clip in (x for x in shots if name in x.labels):
            with suppress(AudioError):
                examples.append(cut_example(clip.path.name, read_start(clip)))
        while len(examples) >= enrolment.FEWEST_EXAMPLES:
            try:
                model = enrolment.teach(model, name, examples)
                break
            except AudioError as error:
                kept = [x for x in examples if x.name not in str(error)]
                examples = kept if len(kept) < len(examples) else []
    return model
