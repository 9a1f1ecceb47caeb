"""Times a contender: flat out, paced like a microphone, and from a sound to its report."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from edge_aec.benchmark.contenders import Contender
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.model.model import Model
from edge_aec.streaming.detector import Detector
from edge_aec.synthesis import door, tones

KNOCKS = 30
_ROUNDS = 5


class Milliseconds(msgspec.Struct, frozen=True):
    p50: float
    p95: float
    p99: float


def percentiles(seconds: Sequence[float]) -> Milliseconds:
    return Milliseconds(*(1e3 * np.percentile(seconds, [50, 95, 99])).round(4).tolist())


def hops(audio: Floats, hop: int) -> Floats:
    return audio[: len(audio) // hop * hop].reshape(-1, hop)


def flat_out(contenders: Sequence[Contender], audio: Floats) -> list[tuple[Milliseconds, float]]:
    """For each, the time of a step, and CPU seconds for each second of audio.

    They take turns, so that a board that warms up or slows down treats them alike.
    """
    steps, costs = [list[float]() for _ in contenders], [list[float]() for _ in contenders]
    for _ in range(_ROUNDS):
        for who, taken, cost in zip(contenders, steps, costs, strict=True):
            hear, blocks = who.listener(), hops(audio, who.hop)
            hear(blocks[0])
            cpu = time.process_time()
            for block in blocks:
                began = time.perf_counter()
                hear(block)
                taken.append(time.perf_counter() - began)
            cost.append((time.process_time() - cpu) * SAMPLE_RATE / blocks.size)
    return [(percentiles(x), float(np.median(y))) for x, y in zip(steps, costs, strict=True)]


def paced(who: Contender, audio: Floats) -> float:
    """The share of one core. Between hops the caches go cold and the governor slows down."""
    hear, blocks = who.listener(), hops(audio, who.hop)
    began, cpu = time.monotonic(), time.process_time()
    for number, block in enumerate(blocks, 1):
        time.sleep(max(0, began + number * who.hop / SAMPLE_RATE - time.monotonic()))
        hear(block)
    return (time.process_time() - cpu) / (time.monotonic() - began)


def delays(who: Contender) -> list[float]:
    """Seconds from a synthesized knock to its report, computing included, for those reported."""
    rng, found = np.random.default_rng(0), []
    for _ in range(KNOCKS):
        onset, track = rng.uniform(1, 2), np.zeros(5 * SAMPLE_RATE)
        tones.add(track, 0.2 * tones.normalise(door.knock(rng)), onset)
        track = tones.reverberate(rng, track, 0.35, 0.5)[: len(track)]
        track, hear = track + 0.001 * tones.noise(rng, len(track), 1), who.listener()
        for number, block in enumerate(hops(track.astype(np.float32), who.hop), 1):
            began = time.perf_counter()
            if hear(block) and number * who.hop > onset * SAMPLE_RATE:
                found.append(number * who.hop / SAMPLE_RATE - onset + time.perf_counter() - began)
                break
    return found


def stages(model: Model, audio: Floats) -> dict[str, Milliseconds]:
    """Each part of a step, timed in its place, on what a usual microphone gives: 48 kHz stereo."""
    detector, spent = Detector(model, 3 * SAMPLE_RATE, 2), dict[str, float]()

    def timed(name: str, owner: object, attribute: str) -> None:
        function: Callable[..., Any] = getattr(owner, attribute)

        def wrapper(*arguments: object) -> object:
            began = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - began
            return result

        spent[name] = 0.0
        setattr(owner, attribute, wrapper)

    timed("resampling", detector.scorer.converter, "push")
    timed("features", detector.scorer, "energies")
    timed("network", detector.scorer, "network")
    timed("patterns", detector.scorer.patterns, "push")
    timed("decoder", detector.decoder, "push")
    rows = []
    for block in [*hops(audio, model.spec.step)] * _ROUNDS:
        detector.push(block.repeat(3 * 2))
        rows.append(dict(spent))
        spent.update(dict.fromkeys(spent, 0.0))
    return {name: percentiles([row[name] for row in rows]) for name in spent}
