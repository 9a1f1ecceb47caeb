"""Each bundled int8 file against the float network: mAP, and drift over an hour's stream.

Usage: python -m experiments.parity CORPUS
"""

import sys
from pathlib import Path

import numpy as np

from edge_aec import Model
from edge_aec.benchmark.systems import EdgeAec
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.frame_scores import score
from edge_aec.lab.evaluation.home_classes import read_classes
from edge_aec.lab.exporting.run import float_model
from edge_aec.lab.nn.checkpoint import BUNDLED_WEIGHTS
from experiments import measures
from experiments.markdown import table

REPEATS = 6  # of the same ten minutes, so that any change in the error is drift


def main(corpus: Path) -> None:
    clips = read_manifest(corpus)
    classes = read_classes(corpus / "home_classes.tsv")
    field = [clip for clip in clips if clip.split == "field"]
    validation = [measures.load(clip) for clip in clips if clip.split == "validation"][::6]
    stream = [np.resize(np.concatenate(validation), 600 * SAMPLE_RATE)] * REPEATS
    models = {"float": float_model(BUNDLED_WEIGHTS)}
    models |= {name: Model.load(backend=name) for name in ("tflite", "onnx")}
    scores = {name: np.array_split(score(x, stream).fine, REPEATS) for name, x in models.items()}
    rows = []
    for name, model in models.items():
        pairs = list(zip(scores["float"], scores[name], strict=True))
        errors = [np.abs(a - b)[np.maximum(a, b) > 0.1].mean() for a, b in (pairs[0], pairs[-1])]
        precision = measures.Measures(EdgeAec(model), name).mean_precision(classes, field)
        rows.append([name, *(f"{x:.4f}" for x in (precision, *errors))])
    table(
        ["", "Home-class mAP on `field`", "Mean error, first 10 minutes", "Minutes 50 to 60"], rows
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
