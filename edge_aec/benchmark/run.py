"""Takes every measure, for a model and perhaps its peer."""

import tempfile
from pathlib import Path

import msgspec
import numpy as np

from edge_aec import __version__
from edge_aec.audio import wav
from edge_aec.benchmark import timing, yamnet
from edge_aec.benchmark.board import Board, describe_board
from edge_aec.benchmark.contenders import Contender, Ours, Yamnet
from edge_aec.benchmark.process import run_python
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model.model import Model
from edge_aec.synthesis import demo

_STARTS = 3


class Measurements(msgspec.Struct, frozen=True):
    name: str
    step_seconds: float
    step_ms: timing.Milliseconds
    real_time_factor: float  # CPU seconds for each second of audio
    paced_cpu_percent: float
    delay_ms: float | None  # the median
    knocks_heard: int
    peak_mib: float | None
    cold_start_seconds: float


class BenchReport(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    version: str = __version__
    board: Board
    backend: str
    runtime: str
    model_bytes: int
    stages_ms: dict[str, timing.Milliseconds]
    contenders: list[Measurements]


def measure(model: Model, path: str | None, peer: Path | None, seconds: float) -> BenchReport:
    """`seconds` is how long each contender runs paced."""
    contenders: list[Contender] = [Ours(model, path)]
    contenders += [Yamnet(peer, hop) for hop in (yamnet.HOP, yamnet.WINDOW) if peer]
    audio = np.tile(demo.scene(), 2)
    return BenchReport(
        stages_ms=timing.stages(model, audio),
        contenders=[
            _figures(who, *speed, np.resize(audio, round(seconds * SAMPLE_RATE)))
            for who, speed in zip(contenders, timing.flat_out(contenders, audio), strict=True)
        ],
        board=describe_board(),  # last, so that it shows what the load did
        backend=model.backend,
        runtime=model.graph.runtime,
        model_bytes=len(model.content),
    )


def _figures(who: Contender, step: timing.Milliseconds, cost: float, audio: Floats) -> Measurements:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "second.wav")).write_bytes(wav.encode(audio[:SAMPLE_RATE]))
        start = sorted(run_python(who.program(path)) for _ in range(_STARTS))[_STARTS // 2]
    delays = timing.delays(who)
    return Measurements(
        name=who.name,
        step_seconds=who.hop / SAMPLE_RATE,
        step_ms=step,
        real_time_factor=round(cost, 6),
        paced_cpu_percent=round(100 * timing.paced(who, audio), 3),
        delay_ms=round(1e3 * float(np.median(delays))) if delays else None,
        knocks_heard=len(delays),
        peak_mib=start.peak_mib and round(start.peak_mib, 1),
        cold_start_seconds=round(start.seconds, 3),
    )
