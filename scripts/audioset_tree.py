"""Prints a tree file made from the AudioSet ontology, by the tree-ontology paper's rule.

Usage: python scripts/audioset_tree.py AUDIOSET [DATA]

AUDIOSET is a folder with ontology.json and qa_true_counts.csv. With DATA, the leaves are the
classes that it has 20 training clips of, whatever their accuracy in AudioSet.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from edge_aec.lab.datasets.audioset_tree import CREDIT, accurate_ids, prune, single_parent_tree
from edge_aec.lab.datasets.readers import read_data

FEWEST_CLIPS = 20


def main(audioset: Path, data: Path | None = None) -> None:
    tree = single_parent_tree(audioset / "ontology.json")
    if data:
        counts = Counter(
            x for clip in read_data(data) if clip.split == "train" for x in clip.labels
        )
        tree = prune(tree, {label for label, count in counts.items() if count >= FEWEST_CLIPS})
    else:
        tree = prune(tree, accurate_ids(audioset / "qa_true_counts.csv", tree, inclusive=True))
    print("# Made by scripts/audioset_tree.py from the AudioSet ontology")
    print("# (Gemmeke et al., Google; https://github.com/audioset/ontology).")
    print("# Changes: a subset, without the nodes that have several parents.")
    print("# This file is under CC BY-SA 4.0: https://creativecommons.org/licenses/by-sa/4.0/")
    print(f'\nformat = 1\ncredit = "{CREDIT}"\n\n[nodes]')
    for node in tree.nodes:
        keys = {"name": node.name, "parent": node.parent, "audioset_id": node.audioset_id}
        cells = ", ".join(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value)
        print(f"{node.label} = {{ {cells} }}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
