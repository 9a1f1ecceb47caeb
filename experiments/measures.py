"""Each measure of the model card, for one system."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.benchmark.systems import System
from edge_aec.decoding.patterns import T3, T4
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.alarm_trials import trial
from edge_aec.lab.evaluation.home_classes import HomeClass, average_precisions
from edge_aec.synthesis import tones

SMOKE = {"/m/01y3hg", "/m/0c3f7m"}
CARBON_MONOXIDE = {"co_alarm"}
SUDDEN = {"/m/05tny_": {"/m/0bt9lr"}, "/m/07r4wb8": set(), "/m/07rn7sz": {"/m/07pc8lb"}}
TRIALS = 100


class Recall(NamedTuple):
    share: float
    clips: int


@cache
def load(clip: Clip) -> Floats:
    return read_all(AudioFile(clip.path))


def precisions(
    system: System, classes: Sequence[HomeClass], clips: Sequence[Clip]
) -> dict[str, float]:
    return average_precisions(
        classes, clips, np.array([system.tags(load(clip)) for clip in clips]), system.ids
    )


def accuracy(system: System, clips: Sequence[Clip]) -> float:
    """Return how often the right label scores highest among the clips' own labels."""
    names = sorted({clip.labels[0] for clip in clips})
    columns = [system.ids.index(name) for name in names]
    return float(
        np.mean([names[system.tags(load(clip))[columns].argmax()] in clip.labels for clip in clips])
    )


def recalls(
    system: System, classes: Sequence[HomeClass], clips: Sequence[Clip], gain_db: float = 0
) -> dict[str, Recall]:
    """Return, for each class that has clips, the share of them with an event of that class."""
    result = {}
    for home in classes:
        found = []
        for clip in (clip for clip in clips if not home.positive_ids.isdisjoint(clip.labels)):
            samples = np.round(load(clip) * 10 ** (gain_db / 20) * 32768) / 32768
            found.append(any(start.name in home.positive_ids for start in system.detect(samples)))
        if found:
            result[home.name] = Recall(float(np.mean(found)), len(found))
    return result


def alarm_rates(system: System, background: Floats | None) -> list[float]:
    """Return the shares of T3 and of T4 alarms that are reported within two cycles.

    An alarm counts only if it is reported as the right kind and not as the other.
    """
    rng = np.random.default_rng(2027)
    rates = []
    for timing, right, wrong in ((T3, SMOKE, CARBON_MONOXIDE), (T4, CARBON_MONOXIDE, SMOKE)):
        passed = 0
        for _ in range(TRIALS):
            behind = None
            if background is not None:
                behind = background[rng.integers(len(background) - 15 * SAMPLE_RATE) :]
            samples = trial(rng, timing, tones.between(rng, 450, 4000), behind).samples
            names = {start.name for start in system.detect(samples)}
            if names & right and not names & wrong:
                passed += 1
        rates.append(passed / TRIALS)
    return rates


def delays(system: System, clips: Sequence[Clip]) -> list[float]:
    """Measure the seconds from a bark, knock or shatter to its report.

    A sound starts when it first reaches a tenth of its peak.
    """
    rng = np.random.default_rng(0)
    found = []
    for clip in clips:
        for name in SUDDEN.keys() & clip.labels:
            lead = rng.integers(SAMPLE_RATE, 2 * SAMPLE_RATE)
            samples = np.pad(load(clip), (lead, SAMPLE_RATE))
            onset = np.argmax(np.abs(samples) > 0.1 * np.abs(samples).max()) / SAMPLE_RATE
            times = [r.at for r in system.detect(samples) if r.name in {name, *SUDDEN[name]}]
            if times:
                found.append(float(times[0] - onset))
    return found
