"""YAMNet as a teacher: its 521 classes, mapped to the nodes of a tree."""

from functools import cache
from pathlib import Path

import numpy as np

from edge_aec.benchmark.yamnet import CLASSES, EMBEDDING, HOP, WINDOW, Yamnet
from edge_aec.features import Floats
from edge_aec.lab.teachers.base import Encodings
from edge_aec.ontology import Tree

_PEAK = 0.6  # YAMNet depends on the level, and is at its best near full scale
_ROOTS = np.sqrt(np.arange(256, dtype=np.float32) / 255)
_load = cache(Yamnet)  # each process has its own interpreter, so a teacher can be pickled


class YamnetTeacher:
    """An encoding is YAMNet's logits and then its embedding, both as its 8-bit codes."""

    width = CLASSES + EMBEDDING

    def __init__(self, path: Path, tree: Tree) -> None:
        self._path = path
        self.digest = _load(path).digest
        self._probability = _load(path).probability
        column = {audioset_id: i for i, audioset_id in enumerate(_load(path).classes)}
        own = [
            [column[x] for x in (node.audioset_id, *node.also) if x in column and node.distil]
            for node in tree.nodes
        ]
        # For each node, the classes that mean it or something below it.
        below = [[c for i in np.flatnonzero(row) for c in own[i]] for row in tree.on_path.T]
        self.covers = np.array([bool(columns) for columns in below])
        self._columns = np.array([c for columns in below for c in columns], int)
        self._starts = np.cumsum([0, *(len(columns) for columns in below if columns)])[:-1]

    def encode(self, samples: Floats) -> Encodings:
        """Listen at full level."""
        gain = np.float32(_PEAK / max(np.abs(samples).max(), 1e-9))
        padding = (WINDOW - HOP, HOP + -len(samples) % HOP)
        return _load(self._path)(np.pad(gain * samples, padding), HOP)

    def node_scores(self, encodings: Encodings) -> Floats:
        """Give each node the highest probability among its classes."""
        scores = np.zeros((len(encodings), len(self.covers)), np.float32)
        if self.covers.any():
            codes = encodings[:, self._columns].view(np.int8)
            best = np.maximum.reduceat(codes, self._starts, axis=1)
            scores[:, self.covers] = self._probability[best.view(np.uint8)]
        return scores

    def embedding(self, encodings: Encodings) -> Floats:
        """Give the square root of YAMNet's embedding, in which a few large values weigh less."""
        return _ROOTS[encodings[:, CLASSES:]]

    def distillation_targets(self, encodings: Encodings) -> Floats:
        """Give the probabilities of all classes, then the embedding scaled to at most one."""
        classes = self._probability[encodings[:, :CLASSES]]
        return np.concatenate([classes, encodings[:, CLASSES:] / np.float32(255)], axis=1)
