"""Takes every measure, for a model and perhaps the baseline."""

import tempfile
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from edge_aec import __version__
from edge_aec.audio import wav
from edge_aec.audio.pacing import Pacer
from edge_aec.benchmark import live, rooms, timing, yamnet
from edge_aec.benchmark.board import Board, describe_board
from edge_aec.benchmark.process import run_python
from edge_aec.benchmark.systems import Baseline, EdgeAec, System
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model.model import Model
from edge_aec.streaming.detector import Detector
from edge_aec.synthesis import demo

_STARTS = 3


class Measurements(msgspec.Struct, frozen=True):
    name: str
    step_seconds: float
    step_ms: timing.Milliseconds
    real_time_factor: float  # CPU seconds for each second of audio
    paced_cpu_percent: float  # in a busy room
    delay_ms: float | None  # the median
    knocks_heard: int
    peak_mib: float | None
    cold_start_seconds: float
    # Format 1 lacks these. It paced 16 kHz mono, and found the delay, a step at a time.
    wake_seconds: float | None = None
    quiet_cpu_percent: float | None = None


class BenchReport(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 2
    version: str = __version__
    board: Board
    backend: str
    runtime: str
    model_bytes: int
    stages_ms: dict[str, timing.Milliseconds]
    contenders: list[Measurements]  # one for each system; the name is a key of the JSON


def measure(
    model: Model, path: str | None, yamnet_path: Path | None, seconds: float
) -> BenchReport:
    """Benchmark the model, and YAMNet if it is given. Each run in real time takes `seconds`."""
    systems: list[System] = [EdgeAec(model, path)]
    if yamnet_path:
        systems += [Baseline(yamnet_path, hop) for hop in (yamnet.HOP, yamnet.WINDOW)]
    audio = np.tile(demo.scene(), 2)
    return BenchReport(
        stages_ms=timing.stages(model, audio),
        contenders=[
            _measure_system(system, model, speed, audio, seconds)
            for system, speed in zip(systems, timing.flat_out(systems, audio), strict=True)
        ],
        board=describe_board(),  # last, so that it shows what the load did
        backend=model.backend,
        runtime=model.network.runtime,
        model_bytes=len(model.content),
    )


def _measure_system(
    system: System, model: Model, speed: timing.Speed, audio: Floats, seconds: float
) -> Measurements:
    hop_seconds = system.hop / SAMPLE_RATE
    if isinstance(system, EdgeAec):
        make_pacer = partial(Pacer, step_seconds=hop_seconds)
        quiet, busy = (
            live.cpu_percent(Detector(model, live.RATE, 2).push, x, make_pacer(live.RATE), seconds)
            for x in (rooms.quiet_room(audio[: 4 * SAMPLE_RATE]), rooms.busy_room(audio))
        )
    else:  # it does the same work in any room
        make_pacer = partial(Pacer, step_seconds=hop_seconds, wake_seconds=hop_seconds)
        listener = live.plain_listener(system.stream(), yamnet.WINDOW)
        busy = live.cpu_percent(listener, rooms.busy_room(audio), make_pacer(live.RATE), seconds)
        quiet = busy
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "second.wav")
        path.write_bytes(wav.encode(audio[:SAMPLE_RATE]))
        starts = [run_python(system.cold_start_script(path)) for _ in range(_STARTS)]
    start = sorted(starts)[_STARTS // 2]
    delays = timing.delays(system, make_pacer)
    return Measurements(
        name=system.name,
        step_seconds=hop_seconds,
        step_ms=speed.step_ms,
        real_time_factor=round(speed.real_time_factor, 6),
        paced_cpu_percent=round(busy, 3),
        quiet_cpu_percent=round(quiet, 3),
        wake_seconds=round(make_pacer(SAMPLE_RATE).usual / SAMPLE_RATE, 3),
        delay_ms=round(1e3 * float(np.median(delays))) if delays else None,
        knocks_heard=len(delays),
        peak_mib=start.peak_mib and round(start.peak_mib, 1),
        cold_start_seconds=round(start.seconds, 3),
    )
