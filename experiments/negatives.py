"""The model card's false events: long streams that have no home class, and what is found there."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.benchmark.systems import System
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.table import read_table
from edge_aec.lab.evaluation.detections import Detection
from edge_aec.lab.evaluation.false_events import count_events, false_events, scorable_clips
from edge_aec.lab.evaluation.home_classes import HomeClass
from edge_aec.ontology import Tree

INDOORS = {"household", "water", "appliance", "footsteps", "clapping", "wind", "thunder", "fire"}
AT_HOME = ["Talk over music", "Talk", "Music", "Home noise"]
ELSEWHERE = "Farm animals, tools, traffic, clocks"


class NegativeStream(NamedTuple):
    samples: Floats
    truth: Clip  # each clip's labels, at its place in the stream

    @property
    def hours(self) -> float:
        return len(self.samples) / SAMPLE_RATE / 3600


class FalseEventRates:
    """One system's false events in each stream."""

    def __init__(self, system: System, streams: dict[str, NegativeStream], tree: Tree) -> None:
        self._streams = streams
        self._tree = tree
        self._starts = {kind: system.detect(stream.samples) for kind, stream in streams.items()}

    def describe(self, kinds: Sequence[str], classes: Sequence[HomeClass]) -> str:
        """Format the rate an hour and the count, over those streams and classes."""
        count = sum(self._count(kind, home) for kind in kinds for home in classes)
        hours = sum(self._streams[kind].hours for kind in kinds)
        return f"{count / hours:.1f} ({count})" if count else "0"

    def _count(self, kind: str, home: HomeClass) -> int:
        """Count false events, naming both systems' events by the class's first node in the tree."""
        tree = self._tree
        label = next(x.label for x in tree.nodes if {x.audioset_id, x.label} & home.positive_ids)
        detections = [
            Detection(start.at, start.at, label, start.at)
            for start in self._starts[kind]
            if start.name in home.positive_ids
        ]
        return count_events(tree, false_events(tree, self._streams[kind].truth, detections))


def mark_background(clips: Sequence[Clip], corpus: Path) -> list[Clip]:
    """Label as background the clips whose source names a class that AudioSet lacks.

    The manifest's `labels` is empty for a dishwasher or a juicer, but such a clip is not unknown.
    """
    rows = read_table(corpus / "manifest.tsv", ("path", "labels", "source_class"))
    paths = {corpus / row["path"] for _, row in rows if row["source_class"] and not row["labels"]}
    return [clip.timed(()) if clip.path in paths else clip for clip in clips]


def build_streams(
    clips: Sequence[Clip], classes: Sequence[HomeClass], tree: Tree
) -> dict[str, NegativeStream]:
    """Sort the clips that have no home class by kind, and join each kind into one stream."""
    negative = np.all([home.truth(clips)[1] for home in classes], axis=0)
    by_kind = defaultdict(list)
    for clip in scorable_clips((clips[i] for i in np.flatnonzero(negative)), LabelMap(tree)):
        by_kind[_kind(tree, clip)].append(clip)
    streams = {kind: _join(own) for kind, own in by_kind.items()}
    talk = streams["Talk"]
    music = np.resize(streams["Music"].samples, len(talk.samples))
    under = Annotation(0, len(music) / SAMPLE_RATE, "music")
    truth = talk.truth.timed([*talk.truth.events, under])
    streams["Talk over music"] = NegativeStream(0.7 * talk.samples + 0.3 * music, truth)
    return streams


def _kind(tree: Tree, clip: Clip) -> str:
    nodes = {node for label in clip.labels for node in tree.paths[label]}
    if "speech" in nodes:
        return "Talk"
    if "music" in nodes:
        return "Music"
    return "Home noise" if not nodes or nodes & INDOORS else ELSEWHERE


def _join(clips: Sequence[Clip]) -> NegativeStream:
    parts = [read_all(AudioFile(clip.path)) for clip in clips]
    edges = (np.cumsum([0, *map(len, parts)]) / SAMPLE_RATE).tolist()
    annotations = [
        Annotation(start, end, label)
        for clip, start, end in zip(clips, edges, edges[1:], strict=False)
        for label in clip.labels
    ]
    return NegativeStream(np.concatenate(parts), Clip(Path(), "stream").timed(annotations))
