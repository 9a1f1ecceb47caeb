"""Prints a paper's tables. A second run goes on where the first stopped."""

import argparse
import logging
from pathlib import Path

from experiments.papers import adaptation, folders, mean_teacher, tree_ontology
from experiments.papers.experiment import Experiment

TABLES = {
    "tree-ontology": tree_ontology.main,
    "mean-teacher": mean_teacher.main,
    "adaptation": adaptation.main,
    "folders": folders.main,
}

parser = argparse.ArgumentParser("python -m experiments.papers", description=__doc__)
parser.add_argument("table", choices=[*TABLES, "pruning"])
parser.add_argument("data", type=Path, help="the corpus; for pruning, AudioSet's files")
parser.add_argument("--out", type=Path, default=Path("runs/papers"))
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--split", choices=["test", "validation"], default="test", help="to score")
parser.add_argument("--set", action="append", default=[], help="change every recipe")
options = parser.parse_args()
logging.basicConfig(level=logging.ERROR)
if options.table == "pruning":
    tree_ontology.print_pruning(options.data)
else:
    experiment = Experiment(
        options.data, options.out, options.split, options.seeds, tuple(options.set)
    )
    TABLES[options.table](experiment)
