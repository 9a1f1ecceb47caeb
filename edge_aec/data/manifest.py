"""The manifest: one clip a row, with its source, split and labels."""

import re
from dataclasses import dataclass
from pathlib import Path

from edge_aec.data.table import read_table
from edge_aec.errors import ConfigError, suggest
from edge_aec.ontology import Tree

SPLITS = ("train", "validation", "test", "field")


@dataclass(frozen=True)
class Clip:
    path: Path
    source: str
    split: str
    labels: tuple[str, ...]  # AudioSet ids or slugs, as written


def read_manifest(path: Path) -> list[Clip]:
    path = path / "manifest.tsv" if path.is_dir() else path
    clips = []
    for number, row in read_table(path, ("path", "labels")):
        split = row.get("split", "train").lower()
        if split not in SPLITS:
            raise ConfigError(f"{path}:{number}: the split is {split!r}; use {', '.join(SPLITS)}")
        if not row["path"]:
            raise ConfigError(f"{path}:{number}: the path is empty; fill it in or delete the row")
        labels = tuple(filter(None, re.split(r"\s*[,;|]\s*", row["labels"].lower())))
        audio = path.parent / row["path"].replace("\\", "/")
        clips.append(Clip(audio, row.get("source") or path.stem, split, labels))
    return clips


class LabelMap:
    """Finds the nodes that a manifest's labels mean."""

    def __init__(self, tree: Tree) -> None:
        self._nodes = {node.name.lower(): node.label for node in tree.nodes}
        for node in tree.nodes:
            keys = filter(None, (node.label, node.audioset_id, *node.also))
            self._nodes.update(dict.fromkeys(keys, node.label))

    def __call__(self, clip: Clip) -> tuple[str, ...]:
        """AudioSet ids outside the tree are passed over; any other unknown label is a mistake."""
        for label in clip.labels:
            if label not in self._nodes and not re.fullmatch(r"/[mtg]/\w+", label):
                hint = suggest(label, self._nodes)
                raise ConfigError(f"{clip.path}: the label {label!r} is not in the tree{hint}")
        return tuple(sorted({self._nodes[label] for label in clip.labels if label in self._nodes}))
