"""Plans and prepares the takes of a training run, and maps them from disk."""

import os
import resource
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_aec import synthesis
from edge_aec.benchmark import yamnet
from edge_aec.errors import AudioError, ConfigError, printable, suggest
from edge_aec.features import SAMPLE_RATE, FeatureSpec
from edge_aec.lab.data import render
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.render import FRAME, SYNTHETIC, RenderJob
from edge_aec.lab.datasets.clip import Clip, check_length
from edge_aec.ontology import Tree

SHARD_ORDERS = 100
SHARD_BYTES = 32 << 20  # of audio files, so that a few long recordings still use every core
MAX_TAKES = 12
# A labelled sound must stay what it is; the teacher renames an unlabelled one as it changes.
LABELLED_SPREAD, UNLABELLED_SPREAD = 0.25, 0.55


@dataclass(frozen=True)
class CachedClip:
    """One take, ready to mix."""

    order: RenderJob
    audio: NDArray[np.int16]  # (frames, FRAME)
    teacher: NDArray[np.uint8]  # (windows, logits + embedding); no rows without a teacher
    # Only a take that is as recorded has these.
    origin: int = 0  # its first frame in the recording
    features: NDArray[np.float16] | None = None  # (frames, feature frames, bins)

    @property
    def labels(self) -> tuple[str, ...]:
        """Those of its clip, but of strong ones only the events that reach into this take."""
        if self.order.events is None:
            return self.order.labels
        start, end = (x * FRAME / SAMPLE_RATE for x in (self.origin, self.origin + len(self.audio)))
        return tuple(
            sorted({x.label for x in self.order.events if x.onset < end and x.offset > start})
        )


def plan(
    clips: Sequence[Clip], tree: Tree, recipe: DataRecipe, mixed: bool = True
) -> list[RenderJob]:
    """The clips have slugs for labels. Unless they are to be `mixed`, all stay as recorded."""
    counts = Counter(label for clip in clips for label in clip.labels)
    focus = tree.with_descendants(tree.mask(recipe.focus))
    orders = []
    for clip in clips:
        own = clip.labels
        order = RenderJob(
            clip.path, clip.source, own, 1, 0, events=clip.events, segment=clip.segment
        )
        if not mixed or clip.events is not None:
            orders.append(replace(order, as_recorded=True))
            continue
        wanted = [recipe.takes_per_focus_label // counts[x] for x in own if focus[tree.index(x)]]
        count = max(recipe.takes, min(MAX_TAKES, max(wanted, default=0)))
        if set(own) & set(recipe.beds):
            count = 1  # talk and music are plentiful
        spread = LABELLED_SPREAD if own else UNLABELLED_SPREAD
        orders.append(replace(order, takes=count, spread=spread))
    for label, count in recipe.synthesized.items():
        if label not in synthesis.GENERATORS:
            raise ConfigError(f"cannot synthesize {label!r}{suggest(label, synthesis.GENERATORS)}")
        tree.index(label)
        orders += [RenderJob(None, SYNTHETIC, (label,), 1, 0, seed) for seed in range(count)]
    return orders


def prepare(
    orders: Sequence[RenderJob], teacher: Path | None, cache: Path
) -> tuple[list[CachedClip], list[str]]:
    """The takes, and a line for each file that could not be read."""
    cache.mkdir(parents=True, exist_ok=True)
    shards = [(cache / render.shard_name(shard, teacher), shard) for shard in _shards(orders)]
    missing = {stem: shard for stem, shard in shards if not stem.with_suffix(".json").exists()}
    if missing:
        pool = ProcessPoolExecutor(min(len(missing), os.cpu_count() or 1))
        try:
            jobs = [
                pool.submit(render.write_shard, missing[stem], teacher, stem) for stem in missing
            ]
            for job in tqdm(as_completed(jobs), "preparing", len(jobs), unit="shard", disable=None):
                job.result()
        finally:
            pool.shutdown(cancel_futures=True)
    # Each mapped file keeps a descriptor, and the usual soft limit is only 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 3 * len(shards) + 256)), hard))
    skipped: list[str] = []
    return [sound for stem, shard in shards for sound in _open(stem, shard, skipped)], skipped


def _shards(orders: Sequence[RenderJob]) -> Iterator[list[RenderJob]]:
    def kind(order: RenderJob) -> object:
        return order.source if order.path else order.labels, order.as_recorded

    for _, group in groupby(sorted(orders, key=lambda order: order.as_recorded), kind):
        shard, size = list[RenderJob](), 0
        for order in group:
            if len(shard) == SHARD_ORDERS or size > SHARD_BYTES:
                yield shard
                shard, size = [], 0
            shard.append(order)
            size += order.path.stat().st_size if order.path and order.path.is_file() else 0
        yield shard


def _open(stem: Path, orders: list[RenderJob], skipped: list[str]) -> Iterator[CachedClip]:
    index = msgspec.json.decode(stem.with_suffix(".json").read_bytes(), type=render.ShardIndex)
    skipped += index.unreadable
    audio = _map(stem.with_suffix(".audio")).view("<i2").reshape(-1, FRAME)
    scores = _map(stem.with_suffix(".teacher")).reshape(-1, yamnet.CLASSES + yamnet.EMBEDDING)
    features, spec = None, FeatureSpec()
    if orders[0].as_recorded:
        features = _map(stem.with_suffix(".features")).view("<f2")
        features = features.reshape(-1, FRAME // spec.hop, spec.bins)
    for number, group in groupby(index.takes, lambda take: take.order):
        order, own = orders[number], list(group)
        try:
            check_length(order.events, sum(take.frames for take in own) * FRAME / SAMPLE_RATE)
        except AudioError as error:
            skipped.append(printable(f"{order.path}: {error}"))
            continue
        for take in own:
            span = slice(take.frame, take.frame + take.frames)
            sound = CachedClip(order, audio[span], scores[take.window :][: take.windows])
            if features is not None:
                sound = replace(sound, origin=take.frame - own[0].frame, features=features[span])
            yield sound


def _map(path: Path) -> NDArray[np.uint8]:
    return np.asarray(np.memmap(path, mode="r")) if path.stat().st_size else np.zeros(0, np.uint8)
