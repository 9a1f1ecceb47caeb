"""Renders takes: clips at several speeds, each scored by the teacher while it is still clean.

They are cached in shards named after their inputs, so a second run prepares only what is new.
"""

import hashlib
import inspect
import os
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import soxr

from edge_aec import synthesis
from edge_aec.audio.source import read_parts
from edge_aec.benchmark import yamnet
from edge_aec.errors import AudioError, printable
from edge_aec.features import SAMPLE_RATE, FeatureSpec, Floats, Lfbe
from edge_aec.lab.datasets.clip import PART_SAMPLES, Annotation, Segment

CACHE_FORMAT = 1
FRAME = 1280  # samples in a frame of the targets: 80 ms
LEAD = 3 * FRAME  # the teacher's first window starts this long before a take
MAX_SAMPLES = 250 * FRAME  # a longer recording becomes several takes
SYNTHETIC = "synthesized"


@dataclass(frozen=True)
class RenderJob:
    """What to render from one recording, or with no path from a label's generator."""

    path: Path | None
    source: str
    labels: tuple[str, ...]
    takes: int
    spread: float  # speeds lie within exp(+-spread)
    seed: int = 0
    events: tuple[Annotation, ...] | None = None
    segment: tuple[float, float] | None = None
    as_recorded: bool = False  # at its own speed and level, with its silences and its features

    @property
    def labelled(self) -> bool:
        return bool(self.labels) or self.events is not None


class ShardEntry(msgspec.Struct, array_like=True):
    order: int  # its place among the shard's orders
    frame: int
    frames: int
    window: int
    windows: int


class ShardIndex(msgspec.Struct):
    takes: list[ShardEntry]
    unreadable: list[str]


@cache
def load_teacher(path: Path) -> yamnet.Yamnet:
    return yamnet.Yamnet(path)


def shard_name(orders: list[RenderJob], teacher: Path | None) -> str:
    inputs: list[object] = [CACHE_FORMAT, teacher and load_teacher(teacher).digest]
    for order in orders:
        if order.path is None:
            generator = inspect.getmodule(synthesis.GENERATORS[order.labels[0]])
            stamp: object = (order.labels, generator and inspect.getsource(generator))
        elif order.path.is_file():
            stat = order.path.stat()
            stamp = (str(order.path.resolve()), stat.st_size, stat.st_mtime_ns)
        else:
            stamp = str(order.path)
        inputs.append((stamp, order.takes, order.spread, order.seed))
        if order.segment or order.as_recorded:
            inputs.append((order.segment, order.as_recorded))
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]


def write_shard(orders: list[RenderJob], teacher: Path | None, stem: Path) -> None:
    """Writes `.audio` (int16), `.teacher` (uint8), `.features` (float16) and the `.json` index.

    Each appears whole and the index last, so runs that share a cache can prepare it together.
    """
    with tempfile.TemporaryDirectory(dir=stem.parent) as folder:
        index = _write_takes(orders, teacher, Path(folder))
        Path(folder, "json").write_bytes(msgspec.json.encode(index))
        for name in ("audio", "teacher", "features", "json"):
            Path(folder, name).replace(stem.with_suffix(f".{name}"))


def _write_takes(orders: list[RenderJob], teacher: Path | None, folder: Path) -> ShardIndex:
    index, frame, window, lfbe = ShardIndex([], []), 0, 0, Lfbe(FeatureSpec())
    with (
        (folder / "audio").open("wb") as audio,
        (folder / "teacher").open("wb") as scores,
        (folder / "features").open("wb") as features,
    ):
        for number, order in enumerate(orders):
            try:
                for wave in _render(order):
                    audio.write((wave.clip(-1, 1) * 32767).round().astype("<i2").tobytes())
                    if order.as_recorded:  # a stream also starts on its first sample, held
                        held = np.pad(wave, (lfbe.spec.overlap, 0), "edge")
                        features.write(lfbe(held).astype("<f2").tobytes())
                    rows = (
                        load_teacher(teacher)(np.pad(0.6 * wave, (LEAD, 2 * LEAD)))
                        if teacher
                        else b""
                    )
                    scores.write(bytes(rows))
                    index.takes.append(
                        ShardEntry(number, frame, len(wave) // FRAME, window, len(rows))
                    )
                    frame, window = frame + len(wave) // FRAME, window + len(rows)
            except AudioError as error:
                index.unreadable.append(printable(f"{order.path}: {error}"))
    return index


def _render(order: RenderJob) -> Iterator[Floats]:
    name = order.path.name if order.path else order.labels[0]
    rng = np.random.default_rng([zlib.crc32(os.fsencode(name)), order.seed])
    if order.path is None:
        for _ in range(order.takes):
            yield from _pieces(synthesis.GENERATORS[name](rng).astype(np.float32))
        return
    for recording in read_parts(Segment(order.path, order.segment), PART_SAMPLES):
        if order.as_recorded:
            frames = np.pad(recording, (0, -len(recording) % FRAME), "edge").reshape(-1, FRAME)
            yield from map(np.ravel, np.array_split(frames, -(-frames.size // MAX_SAMPLES)))
            continue
        recording = recording - recording.mean()
        yield from _pieces(recording)
        # One speed from each equal part of the range, so that few takes still span it.
        for part in range(order.takes - 1):
            speed = np.exp(order.spread * (2 * (part + rng.random()) / (order.takes - 1) - 1))
            yield from _pieces(soxr.resample(recording, SAMPLE_RATE * speed, SAMPLE_RATE))


def _pieces(wave: Floats) -> Iterator[Floats]:
    """Whole frames at full scale, without the silence at either end."""
    for piece in np.array_split(wave, len(wave) // MAX_SAMPLES + 1):
        frames = np.pad(piece, (0, -len(piece) % FRAME)).reshape(-1, FRAME)
        peaks = np.abs(frames).max(axis=1)
        if peaks.max(initial=0) > 1e-4:
            sounding = np.flatnonzero(peaks > 1e-3 * peaks.max())
            yield frames[sounding[0] : sounding[-1] + 1].ravel() / peaks.max()
