"""The tree-ontology paper's rule for making a tree of the AudioSet ontology."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import msgspec

from edge_aec.errors import ConfigError
from edge_aec.lab.datasets.table import read_table
from edge_aec.ontology import Node, Tree

CREDIT = "Adapted from the AudioSet ontology (Gemmeke et al., Google), CC BY-SA 4.0"
LEAST_ACCURACY = 0.8


class _OntologyEntry(msgspec.Struct):
    id: str
    name: str
    child_ids: list[str]


def single_parent_tree(ontology: Path) -> Tree:
    """Read `ontology.json` without the nodes that have several parents, or any below those."""
    try:
        entries = msgspec.json.decode(ontology.read_bytes(), type=list[_OntologyEntry])
    except (OSError, msgspec.DecodeError) as error:
        raise ConfigError(f"{ontology}: {error}; give AudioSet's ontology.json") from error
    parents = defaultdict(list)
    by_id = {entry.id: entry for entry in entries}
    for entry in entries:
        for child in entry.child_ids:
            parents[child].append(entry.id)
    nodes = dict[str, Node]()

    def add(entry: _OntologyEntry, parent: str | None) -> None:
        short = _slug(entry.name.split(",")[0])
        full = _slug(entry.name)
        label = next(x for x in (short, full, f"{parent}_{short}") if x not in nodes)
        nodes[label] = Node(label, entry.name, parent, entry.id)
        for child in entry.child_ids:
            if len(parents[child]) == 1:
                add(by_id[child], label)

    for entry in entries:
        if not parents[entry.id]:
            add(entry, None)
    return Tree(list(nodes.values()), CREDIT)


def accurate_ids(qa_counts: Path, tree: Tree, inclusive: bool) -> set[str]:
    """List the classes whose labels AudioSet's raters found right more than 80% of the time.

    `inclusive` reads the rule as 80% or more, and for leaves only. That is nearer its counts.
    """
    rows = (row for _, row in read_table(qa_counts, ("label_id", "num_rated", "num_true")))
    accuracy = {x["label_id"]: int(x["num_true"]) / max(1, int(x["num_rated"])) for x in rows}
    if not inclusive:
        return {name for name, share in accuracy.items() if share > LEAST_ACCURACY}
    leaves = {node.audioset_id for node, leaf in zip(tree.nodes, tree.leaves, strict=True) if leaf}
    return {name for name, share in accuracy.items() if share >= LEAST_ACCURACY and name in leaves}


def prune(tree: Tree, ids: Collection[str]) -> Tree:
    """Keep these classes, and the nodes above them."""
    kept = tree.with_ancestors(tree.mask(x.label for x in tree.nodes if x.audioset_id in ids))
    return Tree([node for node, keep in zip(tree.nodes, kept, strict=True) if keep], tree.credit)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
