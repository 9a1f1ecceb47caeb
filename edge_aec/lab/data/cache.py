"""Caches each clip of a training run once, and maps the clips from disk.

Shards are named after their inputs, so a second run prepares only what is new.
"""

import hashlib
import os
import resource
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from edge_aec import synthesis
from edge_aec.errors import AudioError, ConfigError, printable, suggest
from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats
from edge_aec.lab.data.activity import activity, frame_power
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.render import SYNTHETIC, RenderJob, ShardIndex, write_shard
from edge_aec.lab.datasets.clip import Clip, check_length
from edge_aec.lab.forking import before_fork
from edge_aec.lab.frames import FRAME
from edge_aec.lab.teachers.base import Encodings, Teacher
from edge_aec.ontology import Tree

CACHE_FORMAT = 2
SHARD_JOBS = 100
SHARD_BYTES = 32 << 20  # of audio files, so that a few long recordings still use every core
SYNTHESIS_CODE = Path(synthesis.__file__).parent


@dataclass(frozen=True, eq=False)
class CachedClip:
    """A clip, or up to 20 s of a longer one, ready to mix."""

    job: RenderJob
    audio: NDArray[np.int16]  # (frames, FRAME)
    encodings: Encodings  # the teacher's; no rows without one
    # Only a clip that is cached as recorded has these.
    origin: int = 0  # its first frame in the recording
    features: NDArray[np.float16] | None = None  # (frames, feature frames, bins)

    @property
    def labels(self) -> tuple[str, ...]:
        """The weak labels of its recording, or the strong ones that reach into this piece."""
        if self.job.events is None:
            return self.job.labels
        start = self.origin * FRAME / SAMPLE_RATE
        end = start + len(self.audio) * FRAME / SAMPLE_RATE
        within = {x.label for x in self.job.events if x.onset < end and x.offset > start}
        return tuple(sorted(within))

    @cached_property
    def power(self) -> Floats:
        """The mean square of each frame."""
        return frame_power(self.audio.astype(np.float32))

    @cached_property
    def activity(self) -> Floats:
        """How far each frame is part of the sound."""
        return activity(self.power)


def plan(
    clips: Sequence[Clip], tree: Tree, recipe: DataRecipe, mixed: bool = True
) -> list[RenderJob]:
    """List what to cache. The clips have slugs for labels.

    Clips stay as recorded unless they are to be `mixed`, and always if their labels have times.
    """
    jobs = [
        RenderJob(
            clip.path,
            clip.source,
            clip.labels,
            events=clip.events,
            segment=clip.segment,
            as_recorded=not mixed or clip.events is not None,
        )
        for clip in clips
    ]
    for label, count in recipe.synthesized.items():
        if label not in synthesis.GENERATORS:
            raise ConfigError(f"cannot synthesize {label!r}{suggest(label, synthesis.GENERATORS)}")
        tree.index(label)
        jobs += [RenderJob(None, SYNTHETIC, (label,), seed) for seed in range(count)]
    return jobs


def prepare(
    jobs: Sequence[RenderJob], teacher: Teacher | None, folder: Path
) -> tuple[list[CachedClip], list[str]]:
    """Cache what is missing. Return the clips, and a line for each file that cannot be read."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = [(folder / shard_name(shard, teacher), shard) for shard in _shards(jobs)]
    missing = {stem: shard for stem, shard in shards if not stem.with_suffix(".json").exists()}
    if missing:
        before_fork()
        pool = ProcessPoolExecutor(min(len(missing), os.cpu_count() or 1))
        try:
            writes = [pool.submit(write_shard, missing[stem], teacher, stem) for stem in missing]
            for write in tqdm(as_completed(writes), "preparing", len(writes), disable=None):
                write.result()
        finally:
            pool.shutdown(cancel_futures=True)
    # Each mapped file keeps a descriptor, and the usual soft limit is only 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = 3 * len(shards) + len(os.listdir("/dev/fd")) + 256
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, needed)), hard))
    skipped: list[str] = []
    width = teacher.width if teacher else 1
    return [clip for stem, shard in shards for clip in _open(stem, shard, width, skipped)], skipped


def shard_name(jobs: Sequence[RenderJob], teacher: Teacher | None) -> str:
    """Hash everything that a shard's content depends on."""
    inputs: list[object] = [CACHE_FORMAT, teacher and teacher.digest]
    if any(job.path is None for job in jobs):
        inputs += [path.read_bytes() for path in sorted(SYNTHESIS_CODE.glob("*.py"))]
    inputs += [(_stamp(job), job.seed, job.segment, job.as_recorded) for job in jobs]
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


def _stamp(job: RenderJob) -> object:
    if job.path is None:
        return job.labels
    if not job.path.is_file():
        return str(job.path)
    stat = job.path.stat()
    return str(job.path.resolve()), stat.st_size, stat.st_mtime_ns


def _shards(jobs: Sequence[RenderJob]) -> Iterator[list[RenderJob]]:
    """Group jobs by source, so that a change to one source leaves the others' shards alone."""

    def kind(job: RenderJob) -> object:
        return job.source if job.path else job.labels, job.as_recorded

    for _, group in groupby(sorted(jobs, key=lambda job: job.as_recorded), kind):
        shard: list[RenderJob] = []
        size = 0
        for job in group:
            if len(shard) == SHARD_JOBS or size > SHARD_BYTES:
                yield shard
                shard = []
                size = 0
            shard.append(job)
            size += job.path.stat().st_size if job.path and job.path.is_file() else 0
        yield shard


def _open(
    stem: Path, jobs: list[RenderJob], width: int, skipped: list[str]
) -> Iterator[CachedClip]:
    index = msgspec.json.decode(stem.with_suffix(".json").read_bytes(), type=ShardIndex)
    skipped += index.unreadable
    spec = FeatureSpec()
    audio = _map(stem.with_suffix(".audio")).view("<i2").reshape(-1, FRAME)
    encodings = _map(stem.with_suffix(".teacher")).reshape(-1, width)
    features = _map(stem.with_suffix(".features")).view("<f2")
    features = features.reshape(-1, FRAME // spec.hop, spec.bins)
    for number, group in groupby(index.entries, lambda entry: entry.job):
        job = jobs[number]
        entries = list(group)
        try:
            check_length(job.events, sum(x.frames for x in entries) * FRAME / SAMPLE_RATE)
        except AudioError as error:
            skipped.append(printable(f"{job.path}: {error}"))
            continue
        for entry in entries:
            frames = slice(entry.frame, entry.frame + entry.frames)
            clip = CachedClip(job, audio[frames], encodings[entry.window :][: entry.windows])
            if job.as_recorded:
                origin = entry.frame - entries[0].frame
                clip = replace(clip, origin=origin, features=features[frames])
            yield clip


def _map(path: Path) -> NDArray[np.uint8]:
    return np.asarray(np.memmap(path, mode="r")) if path.stat().st_size else np.zeros(0, np.uint8)
