"""The class tree: sounds with stable slugs and one parent each."""

import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import ConfigError, suggest
from edge_aec.utils.labels import is_label
from edge_aec.utils.toml import Settings, read_toml

ASSETS = Path(__file__).with_name("assets")
MAX_NODES = 2000


class Node(Settings, frozen=True, omit_defaults=True):
    label: str = ""
    name: str = ""
    parent: str | None = None
    audioset_id: str | None = None
    also: tuple[str, ...] = ()  # further AudioSet ids that count as this node in training
    distil: bool = True  # false where AudioSet means something else by `audioset_id`


class _TreeFile(Settings, frozen=True):
    nodes: dict[str, Node]
    format: int = 1
    credit: str = ""


class Tree:
    """Nodes in depth-first order, so a parent always comes before its children."""

    def __init__(self, nodes: Sequence[Node], credit: str = "") -> None:
        self.nodes = _depth_first(nodes)
        self.credit = credit
        self.labels = tuple(node.label for node in self.nodes)
        self._index = {label: i for i, label in enumerate(self.labels)}
        self.paths: dict[str, tuple[str, ...]] = {}
        # on_path[i, j]: node j is node i or one of its ancestors.
        self.on_path = np.zeros((len(self), len(self)), bool)
        for i, node in enumerate(self.nodes):
            path = (*self.paths[node.parent], node.label) if node.parent else (node.label,)
            self.paths[node.label] = path
            self.on_path[i, [self._index[label] for label in path]] = True
        self.on_path.flags.writeable = False

    @classmethod
    def load(cls, path: Path | None = None) -> "Tree":
        """Read a tree file; by default, the household tree."""
        path = path or ASSETS / "tree.toml"
        file = read_toml(path, _TreeFile)
        try:
            return cls(named(file.nodes), file.credit)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from error

    def __len__(self) -> int:
        return len(self.nodes)

    def index(self, label: str) -> int:
        if label not in self._index:
            raise ConfigError(f"no sound is called {label!r}{suggest(label, self.labels)}")
        return self._index[label]

    def mask(self, labels: Iterable[str]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self), bool)
        mask[[self.index(label) for label in labels]] = True
        return mask

    def with_ancestors(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(self.on_path[mask].any(axis=0))

    def with_descendants(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.asarray(self.on_path[:, mask].any(axis=1))

    @property
    def parents(self) -> list[int]:
        """The index of each node's parent; -1 for a root."""
        return [self._index[node.parent] if node.parent else -1 for node in self.nodes]

    @property
    def siblings(self) -> NDArray[np.bool_]:
        """Whether two nodes have one parent. A node is its own sibling, and so are all roots."""
        return np.asarray(np.equal.outer(self.parents, self.parents))

    @property
    def leaves(self) -> NDArray[np.bool_]:
        return np.asarray(self.on_path.sum(axis=0) == 1)

    def deepest(self, scores: Mapping[str, float]) -> list[str]:
        """Return the given labels that have no descendant among them, highest score first."""
        above = {ancestor for label in scores for ancestor in self.paths[label][:-1]}
        return sorted(scores.keys() - above, key=lambda label: (-scores[label], label))

    def name(self, label: str) -> str:
        """Return a sound's name, or its label if it is of another model, as one just taught is."""
        return self.nodes[self._index[label]].name if label in self._index else label

    def describe(self, sound: str | Sequence[str]) -> str:
        """Turn `bark`, or its path, into `Animal > Dog > Bark`."""
        return " > ".join(map(self.name, self.paths[sound] if isinstance(sound, str) else sound))


def slug(name: str) -> str:
    """Turn a name into a label.

    Safe in a topic and as a file's name. Letters outside ASCII still tell two names apart.
    """
    plain = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:48]
    lossless = plain and name.isascii() and len(name) <= 48
    return plain if lossless else f"{plain}_{digest(name)}".lstrip("_")


def digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"[:6]


def named(nodes: Mapping[str, Node]) -> list[Node]:
    """Give each node the label that it is listed under, and a name if it has none."""
    return [
        msgspec.structs.replace(
            node, label=label, name=node.name or label.replace("_", " ").capitalize()
        )
        for label, node in nodes.items()
    ]


def _depth_first(nodes: Sequence[Node]) -> tuple[Node, ...]:
    if not 0 < len(nodes) <= MAX_NODES:
        raise ConfigError(f"a tree needs 1 to {MAX_NODES} nodes, not {len(nodes)}")
    children: dict[str | None, list[Node]] = {None: [], **{node.label: [] for node in nodes}}
    owners: dict[str, str] = {}
    for node in nodes:
        if not is_label(node.label):
            raise ConfigError(f"{node.label!r} is not a slug; use a-z, 0-9 and _")
        if node.parent not in children:
            hint = suggest(str(node.parent), filter(None, children))
            raise ConfigError(f"{node.label!r} has the unknown parent {node.parent!r}{hint}")
        for key in filter(None, (node.label, node.audioset_id, *node.also)):
            if key in owners:
                raise ConfigError(f"{owners[key]!r} and {node.label!r} both use {key}; keep one")
            owners[key] = node.label
        children[node.parent].append(node)
    ordered = []
    waiting = children[None][::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += children[ordered[-1].label][::-1]
    if len(ordered) < len(nodes):
        lost = next(node.label for node in nodes if node not in ordered)
        raise ConfigError(f"the parents of {lost!r} form a loop; make one of them a root")
    return tuple(ordered)
