"""Times a system: flat out, and from a sound to its report."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from edge_aec.audio.pacing import Pacer
from edge_aec.benchmark.live import paced
from edge_aec.benchmark.systems import System
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model.model import Model
from edge_aec.streaming.detector import Detector
from edge_aec.synthesis import knocks, tones

KNOCKS = 30
_ROUNDS = 5


class Milliseconds(msgspec.Struct, frozen=True):
    p50: float
    p95: float
    p99: float


class Speed(NamedTuple):
    step_ms: Milliseconds
    real_time_factor: float  # CPU seconds for each second of audio


def percentiles(seconds: Sequence[float]) -> Milliseconds:
    return Milliseconds(*(1e3 * np.percentile(seconds, [50, 95, 99])).round(4).tolist())


def hops(audio: Floats, hop: int) -> Floats:
    return audio[: len(audio) // hop * hop].reshape(-1, hop)


def flat_out(systems: Sequence[System], audio: Floats) -> list[Speed]:
    """Time each system's steps with no pause between them.

    They take turns, so that a board that warms up or slows down treats them alike.
    """
    steps = [list[float]() for _ in systems]
    costs = [list[float]() for _ in systems]
    for _ in range(_ROUNDS):
        for system, taken, cost in zip(systems, steps, costs, strict=True):
            process = system.stream()
            blocks = hops(audio, system.hop)
            process(blocks[0])
            cpu = time.process_time()
            for block in blocks:
                began = time.perf_counter()
                process(block)
                taken.append(time.perf_counter() - began)
            cost.append((time.process_time() - cpu) * SAMPLE_RATE / blocks.size)
    return [Speed(percentiles(x), float(np.median(y))) for x, y in zip(steps, costs, strict=True)]


def delays(system: System, make_pacer: Callable[[int], Pacer]) -> list[float]:
    """Measure the seconds from each synthesized knock to its report, computing included.

    The audio arrives at the pace of a microphone. Knocks that are not reported are left out.
    """
    rng = np.random.default_rng(0)
    seconds_to_report = []
    for _ in range(KNOCKS):
        onset = rng.uniform(3, 4)  # by when the room is known
        track = np.zeros(7 * SAMPLE_RATE)
        tones.add(track, 0.2 * tones.normalise(knocks.knock(rng)), onset)
        track = tones.reverberate(rng, track, 0.35, 0.5)[: len(track)]
        track = track + 0.001 * tones.noise(rng, len(track), 1)
        process = system.stream()
        heard = 0.0
        for block in paced(track.astype(np.float32)[:, None], make_pacer(SAMPLE_RATE)):
            heard += len(block) / SAMPLE_RATE
            began = time.perf_counter()
            if process(block[:, 0]) and heard > onset:
                seconds_to_report.append(heard - onset + time.perf_counter() - began)
                break
    return seconds_to_report


def stages(model: Model, audio: Floats) -> dict[str, Milliseconds]:
    """Time each part of a step in its place, on what a usual microphone gives: 48 kHz stereo."""
    detector = Detector(model, 3 * SAMPLE_RATE, 2)
    spent = dict[str, float]()

    def timed(name: str, owner: object, attribute: str) -> None:
        function: Callable[..., Any] = getattr(owner, attribute)

        def wrapper(*arguments: object) -> object:
            began = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - began
            return result

        spent[name] = 0.0
        setattr(owner, attribute, wrapper)

    timed("resampling", detector.scorer.resampler, "push")
    timed("features", detector.scorer, "energies")
    timed("network", detector.scorer, "network")
    timed("patterns", detector.scorer.patterns, "push")
    timed("decoder", detector.decoder, "push")
    rows = []
    for block in [*hops(audio, model.spec.geometry.step)] * _ROUNDS:
        detector.push(block.repeat(3 * 2))
        rows.append(dict(spent))
        spent.update(dict.fromkeys(spent, 0.0))
    return {name: percentiles([row[name] for row in rows]) for name in spent}
