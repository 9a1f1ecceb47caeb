"""Synthesizes a data set in DESED's form from the corpus, which has no onset labels of its own."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import soundfile
from msgspec.structs import replace
from scipy.ndimage import binary_closing, find_objects, label

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data import cache
from edge_aec.lab.data.acoustics import Acoustics
from edge_aec.lab.data.recipe import DataRecipe, SceneRecipe
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.datasets.clip import Annotation, Clip
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.datasets.selection import filter_clips, filter_tree
from edge_aec.lab.datasets.splits import hold_out, select_split
from edge_aec.lab.frames import FRAME
from edge_aec.ontology import Tree

SCENES = {"weak": 300, "unlabelled": 2700, "validation": 300, "test": 600}  # DCASE 2018: 1 to 9
LABELLED_SHARE = 0.2  # of the recordings; the unlabelled scenes are made of the others
FRAMES = 64
_RECIPE = SceneRecipe(
    seconds=5.28, focus=1, sparse=0.4, overlap=0.3, bed=0, room=0.3, clipping=0, gain_db=20, speed=0
)
_SHORTEST_PAUSE = 4  # frames; a shorter one does not end an event


def synthesize(corpus: Path, data: DataRecipe, folder: Path, cache_dir: Path) -> None:
    """Writes weak.tsv, unlabelled.tsv, validation.tsv and test.tsv, with their audio."""
    if (folder / "test.tsv").exists():
        return
    given, whole = read_manifest(corpus), Tree.load()
    parts = {
        split: [x for x in filter_clips(select_split(given, split), whole, data) if x.labels]
        for split in ("train", "validation", "test")
    }
    divided = hold_out(parts.pop("train"), LABELLED_SHARE)
    parts = {
        "weak": [clip for clip in divided if clip.split != "train"],
        "unlabelled": [clip for clip in divided if clip.split == "train"],
    } | parts
    for name, clips in parts.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        rows: list[Sequence[object]] = []
        scenes = _scenes(clips, filter_tree(whole, data), SCENES[name], cache_dir)
        for number, (samples, events) in enumerate(scenes):
            soundfile.write(folder / (file := f"{name}/{number}.flac"), samples, SAMPLE_RATE)
            if name == "weak":
                rows.append((file, ",".join(sorted({span.label for span in events}))))
            else:
                rows += [(file,)] if name == "unlabelled" else [(file, *span) for span in events]
        header = {"weak": ["event_labels"], "unlabelled": []}
        with (folder / f"{name}.tsv").open("w", encoding="utf-8", newline="") as table:
            columns = ["filename", *header.get(name, ["onset", "offset", "event_label"])]
            csv.writer(table, delimiter="\t").writerows([columns, *rows])


def _scenes(
    clips: Sequence[Clip], tree: Tree, count: int, cache_dir: Path
) -> Iterator[tuple[Floats, list[Annotation]]]:
    """An event lasts while its clip is loud, and not more than 15 dB under the rest."""
    recipe = replace(DataRecipe(), focus=tree.labels)
    sounds, _ = cache.prepare(cache.plan(clips, tree, recipe), None, cache_dir)
    mixer = SoundscapeMixer(sounds, Targets(sounds, tree, recipe, None), _RECIPE, None)
    room, rng = Acoustics(FRAMES * FRAME, _RECIPE, None), np.random.default_rng(count)
    while count:
        scene, events = mixer(rng), []
        for name, target in zip(tree.labels, scene.target[:FRAMES].T, strict=True):
            padded = np.pad(target > 0.5, _SHORTEST_PAUSE)
            on = binary_closing(padded, np.ones(_SHORTEST_PAUSE))[_SHORTEST_PAUSE:-_SHORTEST_PAUSE]
            for (run,) in find_objects(label(on)[0]):
                times = (frame * FRAME / SAMPLE_RATE for frame in (run.start, run.stop))
                events.append(Annotation(next(times), next(times), name))
        if events:
            count -= 1
            noise = 10 ** (rng.uniform(-45, -25) / 20) * room.noise(rng, FRAMES * FRAME)
            recorded = room.apply_channel(rng, scene.clean[: FRAMES * FRAME], noise)
            yield 0.99 * room.apply_gain(rng, recorded), events
