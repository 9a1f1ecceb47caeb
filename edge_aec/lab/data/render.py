"""Decodes or synthesizes clips, and writes them with the teacher's encodings as a shard."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from edge_aec import synthesis
from edge_aec.audio.source import read_parts
from edge_aec.errors import AudioError, printable
from edge_aec.features import FeatureSpec, Floats, Lfbe
from edge_aec.lab.datasets.clip import PART_SAMPLES, Annotation, Segment
from edge_aec.lab.frames import FRAME
from edge_aec.lab.teachers.base import Teacher

MAX_SAMPLES = 250 * FRAME  # a longer recording is cached in several pieces
SYNTHETIC = "synthesized"


@dataclass(frozen=True)
class RenderJob:
    """One recording to cache or, if it has no path, one example from its label's generator."""

    path: Path | None
    source: str
    labels: tuple[str, ...]
    seed: int = 0
    events: tuple[Annotation, ...] | None = None
    segment: tuple[float, float] | None = None
    as_recorded: bool = False  # at its own level, with its silences and its features


class ShardEntry(msgspec.Struct, array_like=True):
    """Where one piece of a recording lies in the files of its shard."""

    job: int  # its place among the shard's jobs
    frame: int
    frames: int
    window: int
    windows: int


class ShardIndex(msgspec.Struct):
    entries: list[ShardEntry]
    unreadable: list[str]


def write_shard(jobs: list[RenderJob], teacher: Teacher | None, stem: Path) -> None:
    """Write `.audio` (int16), `.teacher` (uint8), `.features` (float16) and the `.json` index.

    Each appears whole and the index last, so runs that share a cache can prepare it together.
    """
    with tempfile.TemporaryDirectory(dir=stem.parent) as folder:
        index = _write_pieces(jobs, teacher, Path(folder))
        Path(folder, "json").write_bytes(msgspec.json.encode(index))
        for name in ("audio", "teacher", "features", "json"):
            Path(folder, name).replace(stem.with_suffix(f".{name}"))


def _write_pieces(jobs: list[RenderJob], teacher: Teacher | None, folder: Path) -> ShardIndex:
    index = ShardIndex([], [])
    lfbe = Lfbe(FeatureSpec())
    frame = window = 0
    with (
        (folder / "audio").open("wb") as audio,
        (folder / "teacher").open("wb") as encodings,
        (folder / "features").open("wb") as features,
    ):
        for number, job in enumerate(jobs):
            try:
                for wave in _render(job):
                    entry = ShardEntry(number, frame, len(wave) // FRAME, window, 0)
                    audio.write((wave.clip(-1, 1) * 32767).round().astype("<i2").tobytes())
                    if job.as_recorded:  # a stream also starts on its first sample, held
                        held = np.pad(wave, (lfbe.spec.overlap, 0), "edge")
                        features.write(lfbe(held).astype("<f2").tobytes())
                    if teacher:
                        encoded = teacher.encode(wave)
                        encodings.write(encoded.tobytes())
                        entry.windows = len(encoded)
                    index.entries.append(entry)
                    frame += entry.frames
                    window += entry.windows
            except AudioError as error:
                index.unreadable.append(printable(f"{job.path}: {error}"))
    return index


def _render(job: RenderJob) -> Iterator[Floats]:
    """Yield the pieces of a job, each of whole frames."""
    if job.path is None:
        (label,) = job.labels
        rng = np.random.default_rng([zlib.crc32(os.fsencode(label)), job.seed])
        yield from _trimmed_pieces(synthesis.GENERATORS[label](rng).astype(np.float32))
        return
    for recording in read_parts(Segment(job.path, job.segment), PART_SAMPLES):
        if job.as_recorded:
            frames = np.pad(recording, (0, -len(recording) % FRAME), "edge").reshape(-1, FRAME)
            yield from map(np.ravel, np.array_split(frames, -(-frames.size // MAX_SAMPLES)))
        else:
            yield from _trimmed_pieces(recording - recording.mean())


def _trimmed_pieces(wave: Floats) -> Iterator[Floats]:
    """Yield pieces at full scale, without the silence at either end."""
    for piece in np.array_split(wave, len(wave) // MAX_SAMPLES + 1):
        frames = np.pad(piece, (0, -len(piece) % FRAME)).reshape(-1, FRAME)
        peaks = np.abs(frames).max(axis=1)
        if peaks.max(initial=0) > 1e-4:
            sounding = np.flatnonzero(peaks > 1e-3 * peaks.max())
            yield frames[sounding[0] : sounding[-1] + 1].ravel() / peaks.max()
