"""Plans and prepares the takes of a training run, and maps them from disk."""

import os
import resource
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_aec.data import synthesis, takes, yamnet
from edge_aec.data.manifest import Clip, LabelMap
from edge_aec.data.recipe import DataRecipe
from edge_aec.data.takes import FRAME, SYNTHETIC, Order
from edge_aec.errors import ConfigError, suggest
from edge_aec.ontology import Tree

SHARD_ORDERS = 100
MAX_TAKES = 12
# A labelled sound must stay what it is; the teacher renames an unlabelled one as it changes.
LABELLED_SPREAD, UNLABELLED_SPREAD = 0.25, 0.55


@dataclass(frozen=True)
class Sound:
    """One take, ready to mix."""

    order: Order
    audio: NDArray[np.int16]  # (frames, FRAME)
    teacher: NDArray[np.uint8]  # (windows, logits + embedding); no rows without a teacher


def plan(clips: Sequence[Clip], tree: Tree, recipe: DataRecipe) -> list[Order]:
    labels = list(map(LabelMap(tree), clips))
    counts = Counter(label for clip_labels in labels for label in clip_labels)
    focus = tree.with_descendants(tree.mask(recipe.focus))
    orders = []
    for clip, own in zip(clips, labels, strict=True):
        wanted = [recipe.takes_per_focus_label // counts[x] for x in own if focus[tree.index(x)]]
        count = max(recipe.takes, min(MAX_TAKES, max(wanted, default=0)))
        if set(own) & set(recipe.beds):
            count = 1  # talk and music are plentiful
        spread = LABELLED_SPREAD if own else UNLABELLED_SPREAD
        orders.append(Order(clip.path, clip.source, own, count, spread))
    for label, count in recipe.synthesized.items():
        if label not in synthesis.GENERATORS:
            raise ConfigError(f"cannot synthesize {label!r}{suggest(label, synthesis.GENERATORS)}")
        tree.index(label)
        orders += [Order(None, SYNTHETIC, (label,), 1, 0, seed) for seed in range(count)]
    return orders


def prepare(
    orders: Sequence[Order], teacher: Path | None, cache: Path
) -> tuple[list[Sound], list[str]]:
    """The takes, and a line for each file that could not be read."""
    cache.mkdir(parents=True, exist_ok=True)
    shards = {}
    for _, group in groupby(orders, lambda order: order.source if order.path else order.labels):
        members = list(group)
        for start in range(0, len(members), SHARD_ORDERS):
            shard = members[start : start + SHARD_ORDERS]
            shards[cache / takes.shard_name(shard, teacher)] = shard
    missing = [stem for stem in shards if not stem.with_suffix(".json").exists()]
    if missing:
        pool = ProcessPoolExecutor(min(len(missing), os.cpu_count() or 1))
        try:
            jobs = [pool.submit(takes.write_shard, shards[stem], teacher, stem) for stem in missing]
            for job in tqdm(as_completed(jobs), "preparing", len(jobs), unit="shard", disable=None):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
    # Each mapped file keeps a descriptor, and the usual soft limit is only 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2 * len(shards) + 256)), hard))
    sounds, unreadable = [], []
    for stem, shard in shards.items():
        index = msgspec.json.decode(stem.with_suffix(".json").read_bytes(), type=takes.ShardIndex)
        audio = _map(stem.with_suffix(".audio")).view("<i2").reshape(-1, FRAME)
        scores = _map(stem.with_suffix(".teacher")).reshape(-1, yamnet.CLASSES + yamnet.EMBEDDING)
        unreadable += index.unreadable
        sounds += [
            Sound(shard[t.order], audio[t.frame :][: t.frames], scores[t.window :][: t.windows])
            for t in index.takes
        ]
    return sounds, unreadable


def _map(path: Path) -> NDArray[np.uint8]:
    return np.asarray(np.memmap(path, mode="r")) if path.stat().st_size else np.zeros(0, np.uint8)
