"""The model card's rows for smoke, fire and carbon monoxide alarms and the low-battery chirp.

Usage: python -m experiments.alarms SPLIT MANIFEST... [--model MODEL]

Real alarms, chirps and negatives come from that split of the manifests, and so do the talk and
the music behind the synthesized trials.
"""

import argparse
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from edge_aec import Detector, Event, Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.decoding.patterns import T3, T4
from edge_aec.decoding.rules import CO_ALARM, LIFE_SAFETY, SMOKE_ALARM
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.labels import split_labels
from edge_aec.lab.datasets.manifest import FILE_NAME
from edge_aec.lab.datasets.table import read_table
from edge_aec.lab.evaluation.alarm_trials import HIGH_SWEEP, WHOOP, chirp_trial, trial
from edge_aec.synthesis import tones
from experiments.markdown import table

LOW_BATTERY = "low_battery"
LOOP_SECONDS = 30
TRIALS = 100
CHIRP_TRIALS = 20
_ALARM_IDS = {"/m/01y3hg", "/m/0c3f7m"}
_BACKGROUND_IDS = {"talk": {"/m/09x0r", "speech"}, "music": {"/m/04rlf", "music"}}
_BACKGROUND_SECONDS = 600

Row = tuple[str, str]  # a measure and its result
Backgrounds = dict[str, Floats | None]  # None stands for synthesized noise


class Recordings:
    """The paths in one split of some manifests, by the part that they play here."""

    def __init__(self, folders: Iterable[Path], split: str) -> None:
        self.alarms: list[Path] = []
        self.chirps: list[Path] = []
        self.negatives: list[Path] = []
        self._backgrounds: dict[str, list[Path]] = {name: [] for name in _BACKGROUND_IDS}
        for folder in folders:
            for _, row in read_table(folder / FILE_NAME, ("path", "split", "labels")):
                if row["split"] == split:
                    self._add(folder / row["path"], row)

    def _add(self, path: Path, row: dict[str, str]) -> None:
        labels = set(split_labels(row["labels"]))
        if labels & _ALARM_IDS:
            self.alarms.append(path)
        elif row.get("source_class") == LOW_BATTERY:
            self.chirps.append(path)
        elif row.get("negative"):
            self.negatives.append(path)
        for name, ids in _BACKGROUND_IDS.items():
            if labels and labels <= ids:
                self._backgrounds[name].append(path)

    def backgrounds(self) -> Backgrounds:
        """Return noise, and up to ten minutes each of talk and of music if the split has them."""
        found: Backgrounds = {"noise": None}
        for name, paths in self._backgrounds.items():
            parts: list[Floats] = []
            for path in paths:
                if sum(map(len, parts)) < _BACKGROUND_SECONDS * SAMPLE_RATE:
                    parts.append(_read(path))
            if parts:
                found[name] = np.concatenate(parts)
        return found


def looped_rows(model: Model, alarms: Sequence[Path]) -> list[Row]:
    """Loop each real alarm to 30 s, and measure how many are reported and how soon."""
    delays = []
    confirmed = 0
    for path in alarms:
        samples = np.resize(_read(path), LOOP_SECONDS * SAMPLE_RATE)
        events = [x for x in _events(model, samples) if x.label in LIFE_SAFETY]
        if events:
            onset = np.argmax(np.abs(samples) > 0.1 * np.abs(samples).max()) / SAMPLE_RATE
            delays.append(events[0].emitted_at - onset)
        if any(event.pattern for event in events):
            confirmed += 1
    return [
        ("Real alarms looped to 30 s, found", _share(len(delays), len(alarms))),
        ("Those that a pattern confirmed", _share(confirmed, len(alarms))),
        ("Their median delay", f"{np.median(delays):.1f} s" if delays else "none found"),
    ]


def synthesized_rows(model: Model, backgrounds: Backgrounds, trials: int = TRIALS) -> list[Row]:
    """Measure the share of alarms that give their own kind, and no other, within three cycles.

    Steady ones lie between 450 and 4,000 Hz. Swept ones take the two sweeps in turn.
    """
    rng = np.random.default_rng(2027)
    rows = []
    for name, timing, label in (("T3", T3, SMOKE_ALARM), ("T4", T4, CO_ALARM)):
        for voice in ("steady", "swept"):
            for kind, background in backgrounds.items():
                passed = 0
                for number in range(trials):
                    sweep = (HIGH_SWEEP, WHOOP)[number % 2]
                    pitch = sweep if voice == "swept" else tones.between(rng, 450, 4000)
                    alarm = trial(rng, timing, pitch, _excerpt(rng, background, 22), cycles=3)
                    labels = {event.label for event in _events(model, alarm.samples)}
                    if labels.intersection(LIFE_SAFETY) == {label}:
                        passed += 1
                rows.append((f"{name}, {voice}, 5 dB above {kind}", _share(passed, trials)))
    return rows


def chirp_rows(
    model: Model, backgrounds: Backgrounds, chirps: Sequence[Path], trials: int = CHIRP_TRIALS
) -> list[Row]:
    """Measure the share of low batteries that are reported by their fourth chirp."""
    rng = np.random.default_rng(2027)
    rows = []
    real = list(map(_read, chirps))
    sets: dict[str, Sequence[Floats | None]] = {"Synthesized": [None], "Real": real}
    for name, sounds in sets.items():
        for kind, background in backgrounds.items() if sounds else ():
            passed = 0
            for number in range(trials):
                behind = _excerpt(rng, background, 190)
                samples = chirp_trial(rng, behind, sounds[number % len(sounds)]).samples
                if any(x.label == LOW_BATTERY for x in _events(model, samples, [LOW_BATTERY])):
                    passed += 1
            rows.append((f"{name} chirps, 10 dB above {kind}", _share(passed, trials)))
    return rows


def negative_rows(model: Model, negatives: Sequence[Path]) -> list[Row]:
    """Count false alarms and low batteries, with the negatives joined into one stream."""
    labels = [x for x in (*LIFE_SAFETY, LOW_BATTERY) if x in model.tree.labels]
    detector = Detector(model, labels=labels)
    events = [event for path in negatives for event in detector.push(_read(path))]
    starts = [event.label for event in events + detector.flush() if event.kind == "start"]
    hours = f"in {detector.seconds / 3600:.1f} hours of negatives"
    rows = [(f"Smoke, fire and CO events {hours}", str(sum(map(starts.count, LIFE_SAFETY))))]
    if LOW_BATTERY in labels:
        rows.append((f"Low-battery events {hours}", str(starts.count(LOW_BATTERY))))
    return rows


def all_rows(model: Model, recordings: Recordings) -> list[Row]:
    backgrounds = recordings.backgrounds()
    rows = looped_rows(model, recordings.alarms) + synthesized_rows(model, backgrounds)
    if LOW_BATTERY in model.tree.labels:
        rows += chirp_rows(model, backgrounds, recordings.chirps)
    return rows + negative_rows(model, recordings.negatives)


def _read(path: Path) -> Floats:
    return read_all(AudioFile(path))


def _events(model: Model, samples: Floats, labels: list[str] | None = None) -> list[Event]:
    detector = Detector(model, labels=labels)
    return detector.push(samples) + detector.flush()


def _excerpt(rng: np.random.Generator, background: Floats | None, seconds: int) -> Floats | None:
    if background is None:
        return None
    start = int(rng.integers(len(background)))
    return background.take(np.arange(start, start + seconds * SAMPLE_RATE), mode="wrap")


def _share(count: int, total: int) -> str:
    return f"{count} of {total}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split")
    parser.add_argument("manifests", nargs="+", type=Path, help="folders with a manifest.tsv")
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    found = Recordings(options.manifests, options.split)
    table(["Measure", "Result"], all_rows(Model.load(options.model), found))
