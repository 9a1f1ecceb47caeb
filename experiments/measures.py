"""Measures of accuracy that are the same for edge-aec and for YAMNet."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.benchmark.systems import EventStart, System
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.evaluation.home_classes import FEWEST_POSITIVES, HomeClass, average_precisions
from edge_aec.lab.evaluation.television import Television

ALARMS = "smoke_or_fire_alarm"
LOOPED = 30 * SAMPLE_RATE  # a real alarm goes on, however short its recording is
SUDDEN = {"/m/05tny_": {"/m/0bt9lr"}, "/m/07r4wb8": set(), "/m/07rn7sz": {"/m/07pc8lb"}}


class Heard(NamedTuple):
    tags: Floats
    starts: list[EventStart]
    hours: float


def load(clip: Clip) -> Floats:
    return read_all(AudioFile(clip.path))


def looped(samples: Floats) -> Floats:
    return np.resize(samples, max(len(samples), LOOPED))


def positives(home: HomeClass, clips: Iterable[Clip]) -> list[Clip]:
    return [clip for clip in clips if not home.positive_ids.isdisjoint(clip.labels)]


def measurable(classes: Iterable[HomeClass], clips: Sequence[Clip]) -> list[HomeClass]:
    """Keep the classes that have enough clips to count in a mean."""
    return [home for home in classes if len(positives(home, clips)) >= FEWEST_POSITIVES]


class Measures:
    """One system's measures. It hears each clip once, from an empty state."""

    def __init__(self, system: System, name: str) -> None:
        self.system = system
        self.name = name
        self._heard: dict[Clip, Heard] = {}
        self._recalls: dict[tuple[HomeClass, Clip, float], bool] = {}

    def hear(self, clip: Clip) -> Heard:
        if clip not in self._heard:
            samples = load(clip)
            hours = len(samples) / SAMPLE_RATE / 3600
            self._heard[clip] = Heard(*self.system.tag_and_detect(samples), hours)
        return self._heard[clip]

    def hours(self, clips: Iterable[Clip]) -> float:
        return sum(self.hear(clip).hours for clip in clips)

    def precisions(self, classes: Sequence[HomeClass], clips: Sequence[Clip]) -> dict[str, float]:
        tags = np.array([self.hear(clip).tags for clip in clips])
        return average_precisions(classes, clips, tags, self.system.ids)

    def mean_precision(self, classes: Sequence[HomeClass], clips: Sequence[Clip]) -> float:
        return float(np.mean([*self.precisions(classes, clips).values()]))

    def accuracy(self, clips: Sequence[Clip]) -> float:
        """Return how often the right label scores highest among the clips' own labels."""
        names = sorted({clip.labels[0] for clip in clips})
        columns = [self.system.ids.index(name) for name in names]
        right = [names[self.hear(clip).tags[columns].argmax()] in clip.labels for clip in clips]
        return float(np.mean(right))

    def recall(self, home: HomeClass, clips: Sequence[Clip], gain_db: float = 0) -> float:
        """Return the share of a class's clips that give an event of it. Alarms are looped."""
        return float(np.mean([self._finds(home, x, gain_db) for x in positives(home, clips)]))

    def mean_recall(
        self, classes: Sequence[HomeClass], clips: Sequence[Clip], gain_db: float = 0
    ) -> float:
        return float(np.mean([self.recall(x, clips, gain_db) for x in measurable(classes, clips)]))

    def recall_behind(
        self, television: Television, home: HomeClass, clips: Sequence[Clip]
    ) -> list[float]:
        """Return a class's recall over each of the television's programmes."""
        found = [
            [_has(home, self.system.detect(mixture)) for mixture in television.behind(load(clip))]
            for clip in positives(home, clips)
        ]
        return np.mean(found, axis=0).tolist()

    def false_counts(self, classes: Sequence[HomeClass], negatives: Iterable[Clip]) -> Counter[str]:
        """Count each class's events in clips that hold none. Those that start together are one."""
        counts = Counter[str]()
        for clip in negatives:
            starts = self.hear(clip).starts
            for home in classes:
                counts[home.name] += len({x.at for x in starts if x.name in home.positive_ids})
        return counts

    def false_rate(self, classes: Sequence[HomeClass], negatives: Sequence[Clip]) -> str:
        return format_rate(self.false_counts(classes, negatives).total(), self.hours(negatives))

    def delays(self, clips: Sequence[Clip]) -> list[float]:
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
                starts = self.system.detect(samples)
                if times := [x.at for x in starts if x.name in {name, *SUDDEN[name]}]:
                    found.append(float(times[0] - onset))
        return found

    def _finds(self, home: HomeClass, clip: Clip, gain_db: float) -> bool:
        if home.name != ALARMS and not gain_db:
            return _has(home, self.hear(clip).starts)
        if (home, clip, gain_db) not in self._recalls:
            samples = np.round(load(clip) * 10 ** (gain_db / 20) * 32768) / 32768
            if home.name == ALARMS:
                samples = looped(samples)
            self._recalls[home, clip, gain_db] = _has(home, self.system.detect(samples))
        return self._recalls[home, clip, gain_db]


def format_rate(count: int, hours: float) -> str:
    """Format events an hour, and their count."""
    return f"{count / hours:.1f} ({count})" if count else "0"


def _has(home: HomeClass, starts: Iterable[EventStart]) -> bool:
    return any(start.name in home.positive_ids for start in starts)
