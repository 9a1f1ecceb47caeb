"""Finds the nodes that a data set's labels mean."""

import re
from collections import Counter
from dataclasses import replace

from edge_aec.errors import ConfigError, suggest
from edge_aec.lab.datasets.clip import BACKGROUND, Clip
from edge_aec.ontology import Tree

_AUDIOSET_ID = re.compile(r"/[mtg]/\w+")


def split_labels(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"\s*[,;|]\s*", cell.strip().lower())))


class LabelMap:
    """Takes a slug, a name or an AudioSet id. Case, spaces and punctuation do not matter."""

    def __init__(self, tree: Tree) -> None:
        self._nodes = {_key(node.name): node.label for node in tree.nodes}
        for node in tree.nodes:
            keys = filter(None, (node.label, node.audioset_id, *node.also))
            self._nodes.update(dict.fromkeys(map(_key, keys), node.label))
        self.passed_over = Counter[str]()

    def __call__(self, clip: Clip) -> tuple[str, ...]:
        return tuple(sorted(set(filter(None, (self._node(clip, x) for x in clip.labels)))))

    def resolve(self, clip: Clip) -> Clip:
        """Return the clip with slugs for labels."""
        if clip.events is not None:
            spans = (x._replace(label=self._node(clip, x.label)) for x in clip.events)
            return clip.timed(span for span in spans if span.label)
        if clip.labels == (BACKGROUND,) and BACKGROUND not in self._nodes:
            return clip.timed(())
        return replace(clip, labels=self(clip))

    def unknown(self, clip: Clip) -> list[str]:
        """List the clip's labels that are neither in the tree nor a published class."""
        keys = ((_key(label), label) for label in clip.labels)
        return [key or label for key, label in keys if not self._is_known(clip, key)]

    def is_vague(self, clip: Clip) -> bool:
        """Say whether a label covers several nodes, so that none is known to be absent."""
        return any(x not in self._nodes and clip.synonyms.get(x, "") is None for x in clip.labels)

    def _node(self, clip: Clip, label: str) -> str:
        """Find the slug that a label means, or "" if it has none.

        A published class outside the tree is passed over; any other unknown one is a mistake.
        """
        key = _key(label)
        if node := self._nodes.get(key) or self._nodes.get(clip.synonyms.get(key) or ""):
            return node
        if not self._is_known(clip, key):
            hint = suggest(key, self._nodes)
            raise ConfigError(
                f"{clip.path}: the label {label!r} is not in the tree{hint}; "
                "correct it, add it to the tree, or give unlabelled audio with --unlabelled"
            )
        if key != BACKGROUND:
            self.passed_over[key] += 1
        return ""

    def _is_known(self, clip: Clip, key: str) -> bool:
        is_published = key in clip.synonyms or bool(_AUDIOSET_ID.fullmatch(key))
        return key in self._nodes or key == BACKGROUND or is_published


def _key(label: str) -> str:
    label = label.lower()
    return label if _AUDIOSET_ID.fullmatch(label) else re.sub(r"\W+", "_", label).strip("_")
