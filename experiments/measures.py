"""Each measure of the model card, for one contender."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.decoding.patterns import T3, T4
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.alarm_trials import trial
from edge_aec.lab.evaluation.home_classes import HomeClass, average_precisions
from edge_aec.synthesis import tones
from experiments.contenders import Contender, Report

SMOKE, CARBON_MONOXIDE = {"/m/01y3hg", "/m/0c3f7m"}, {"co_alarm"}
SUDDEN = {"/m/05tny_": {"/m/0bt9lr"}, "/m/07r4wb8": set(), "/m/07rn7sz": {"/m/07pc8lb"}}
TRIALS = 100


@cache
def load(clip: Clip) -> Floats:
    return read_all(AudioFile(clip.path))


def precisions(
    who: Contender, classes: Sequence[HomeClass], clips: Sequence[Clip]
) -> dict[str, float]:
    return average_precisions(classes, clips, np.array([who.tags(load(c)) for c in clips]), who.ids)


def accuracy(who: Contender, clips: Sequence[Clip]) -> float:
    """Among the clips' own labels, how often the right one has the highest score."""
    names = sorted({clip.labels[0] for clip in clips})
    columns = [who.ids.index(name) for name in names]
    return float(np.mean([names[who.tags(load(c))[columns].argmax()] in c.labels for c in clips]))


def recalls(
    who: Contender, classes: Sequence[HomeClass], clips: Sequence[Clip], gain_db: float = 0
) -> dict[str, tuple[float, int]]:
    """For each class that has clips: the share with an event of that class, and their number."""
    result = {}
    for home in classes:
        found = []
        for clip in (c for c in clips if not home.positive_ids.isdisjoint(c.labels)):
            samples = np.round(load(clip) * 10 ** (gain_db / 20) * 32768) / 32768
            found.append(any(report.name in home.positive_ids for report in who.reports(samples)))
        if found:
            result[home.name] = float(np.mean(found)), len(found)
    return result


def count(reports: Sequence[Report], names: frozenset[str]) -> int:
    """A child that starts with its parent is one event."""
    return len({report.at for report in reports if report.name in names})


def alarm_rates(who: Contender, background: Floats | None) -> list[float]:
    """T3, then T4: the share reported as the right kind, and not the other, within two cycles."""
    rng, rates = np.random.default_rng(2027), []
    for timing, right, wrong in ((T3, SMOKE, CARBON_MONOXIDE), (T4, CARBON_MONOXIDE, SMOKE)):
        passed = 0
        for _ in range(TRIALS):
            behind = None
            if background is not None:
                behind = background[rng.integers(len(background) - 15 * SAMPLE_RATE) :]
            samples = trial(rng, timing, tones.between(rng, 450, 4000), behind).samples
            names = {report.name for report in who.reports(samples)}
            passed += bool(names & right) and not names & wrong
        rates.append(passed / TRIALS)
    return rates


def delays(who: Contender, clips: Sequence[Clip]) -> list[float]:
    """Seconds from a bark, knock or shatter first reaching a tenth of its peak to its report."""
    rng, found = np.random.default_rng(0), []
    for clip in clips:
        for name in SUDDEN.keys() & clip.labels:
            lead = rng.integers(SAMPLE_RATE, 2 * SAMPLE_RATE)
            samples = np.pad(load(clip), (lead, SAMPLE_RATE))
            onset = np.argmax(np.abs(samples) > 0.1 * np.abs(samples).max()) / SAMPLE_RATE
            times = [r.at for r in who.reports(samples) if r.name in {name, *SUDDEN[name]}]
            found += [float(at - onset) for at in times[:1]]
    return found
