"""Five-shot teaching, beside the nearest prototype in YAMNet's embedding.

Usage: python -m experiments.teaching CORPUS DEBIAN_AUDIO YAMNET [SPLIT]   (default: test)

A source is one held-out recording of a kind that the tree has no node for, or a synthesized tune.
It is recorded again and again by simulation, in measured rooms. Then come real takes, each a
different one, from DCASE 2016.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr

from edge_aec import AudioError, Detector, Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.benchmark import yamnet
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.fewshot.enrolment import teach
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.scorer import unit
from edge_aec.lab.datasets.labels import LabelMap
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.datasets.table import read_table
from edge_aec.synthesis import tones
from experiments.markdown import table

SHOTS = 5
LATER = 10
SOURCES = 2
KINDS = (
    "book",
    "can_opening",
    "dishwasher",
    "drinking_sipping",
    "fridge",
    "juicer",
    "peel",
    "stove-burner",
    "sweep",
    "washing_machine",
)
HOME = {
    "speech",
    "music",
    "household",
    "water",
    "appliance",
    "footsteps",
    "clapping",
    "wind",
    "fire",
}
REAL_TAKES = "clearthroat", "doorslam", "drawer", "keyboard", "keysDrop", "pageturn"
TUNES = "tunes (synthesized)"
rng = np.random.default_rng(0)


def simulate_recording(sound: Floats, room: Floats, snr: float) -> Floats:
    """Record a sound again, with its own speed, echo, noise and level, and quiet around it."""
    sound = soxr.resample(
        sound.astype(np.float32), SAMPLE_RATE, SAMPLE_RATE * rng.uniform(0.99, 1.01)
    )
    sound = tones.reverberate(rng, tones.convolve(sound, room), 0.3, 0.3)
    powers = np.square(sound[: len(sound) // 1280 * 1280]).reshape(-1, 1280).mean(axis=1)
    sound /= np.sqrt(powers[powers > powers.max() / 100].mean())
    track = np.pad(sound, (rng.integers(SAMPLE_RATE, 2 * SAMPLE_RATE), SAMPLE_RATE))
    track += tones.noise(rng, len(track), rng.uniform(0.5, 2)) * 10 ** (-snr / 20)
    return (tones.normalise(track) * 10 ** rng.uniform(-1.6, -0.3)).astype(np.float32)


def synthesize_tune() -> Floats:
    """Synthesize eight beeps, as an appliance plays when it has finished."""
    track = np.zeros(40_000)
    for place, note in enumerate(rng.integers(20, size=8)):
        beep = tones.oscillator(np.full(3500, 880 * 2 ** (note / 12)), [1, 0, 0.2])
        tones.add(track, beep * np.hanning(len(beep)) ** 0.2, 0.27 * place)
    return track


def rooms(corpus: Path) -> Iterator[Floats]:
    for path in sorted((corpus / "impulse_responses/rooms").iterdir()):
        if "House" in path.name or "Home" in path.name:
            response = read_all(AudioFile(path))
            yield response[np.argmax(np.abs(response) > 0.2 * np.abs(response).max()) :][:12_000]


def starts(model: Model, samples: Floats) -> list[str]:
    detector = Detector(model)
    return [x.label for x in detector.push(samples) + detector.flush() if x.kind == "start"]


class TeachingTrial(NamedTuple):
    kind: str
    shots: list[Floats]
    later: list[Floats]  # of a simulated one, the first half are in the shots' room


def trials(corpus: Path, split: str) -> Iterator[TeachingTrial]:
    measured = list(rooms(corpus))
    by_kind = defaultdict(list)
    for _, row in read_table(corpus / "manifest.tsv", ("path",)):
        by_kind[row["split"], row["source_class"]].append(AudioFile(corpus / row["path"]))
    sources = {TUNES: [synthesize_tune() for _ in range(4 * SOURCES)]}
    for kind in KINDS:
        own = by_kind[split, kind]
        sources[kind] = list(map(read_all, own[:: max(1, len(own) // SOURCES)][:SOURCES]))
    for kind, sound in ((kind, x) for kind, sounds in sources.items() for x in sounds):
        room = measured[rng.integers(len(measured))]
        shots = [simulate_recording(sound, room, rng.uniform(20, 35)) for _ in range(SHOTS)]
        others = [measured[i] for i in rng.integers(len(measured), size=LATER // 2)]
        places = [room] * (LATER // 2) + others
        yield TeachingTrial(
            kind, shots, [simulate_recording(sound, x, rng.uniform(10, 30)) for x in places]
        )
    for kind in REAL_TAKES if split == "test" else ():
        takes = [simulate_recording(read_all(x), np.ones(1), 30) for x in by_kind["field", kind]]
        rng.shuffle(takes)
        yield TeachingTrial(f"{kind} (real takes)", takes[:SHOTS], takes[SHOTS:])


class PrototypeBaseline:
    """The nearest prototype in YAMNet's embedding, by cosine."""

    def __init__(self, path: Path, everyday: Floats) -> None:
        self._yamnet = yamnet.Yamnet(path)
        self._hours = len(everyday) / SAMPLE_RATE / 3600
        self._everyday = self._embed(everyday)

    def _embed(self, samples: Floats) -> Floats:
        return unit(self._yamnet(samples)[:, yamnet.CLASSES :].astype(np.float32))

    def _loud_part(self, samples: Floats) -> Floats:
        windows = np.lib.stride_tricks.sliding_window_view(samples, yamnet.WINDOW)[:: yamnet.HOP]
        power = np.square(windows).mean(axis=1)
        return self._embed(samples)[power > power.max() / 10].mean(axis=0)

    def finds(self, trial: TeachingTrial) -> list[bool]:
        prototype = unit(np.mean([self._loud_part(shot) for shot in trial.shots], axis=0))
        threshold = _within_budget(self._everyday @ prototype, self._hours)
        return [(self._embed(take) @ prototype).max() > threshold for take in trial.later]


def main(corpus: Path, debian: Path, yamnet_path: Path, split: str = "test") -> None:
    model = Model.load()
    clips = [x for data in (corpus, debian) for x in read_manifest(data) if x.split == split]
    paths = model.tree.paths
    nodes = LabelMap(model.tree)
    at_home = [x for x in clips if HOME & {step for label in nodes(x) for step in paths[label]}]
    everyday = np.concatenate([read_all(AudioFile(clip.path)) for clip in at_home])
    baseline = PrototypeBaseline(yamnet_path, everyday)
    hours = len(everyday) / SAMPLE_RATE / 3600
    named = {f"sound_{number}": trial for number, trial in enumerate(trials(corpus, split))}
    for label, trial in named.items():
        try:
            model = teach(model, label, [cut_example("a shot", shot) for shot in trial.shots])
        except AudioError as error:  # it then counts as missed every time
            print(f"{trial.kind}: {error}", file=sys.stderr)
    detected = {label: [starts(model, take) for take in x.later] for label, x in named.items()}
    false = starts(model, everyday)

    def row(name: str, labels: list[str]) -> list[str]:
        ours = np.array([[label in found for found in detected[label]] for label in labels])
        theirs = np.array([baseline.finds(named[label]) for label in labels])
        by_room = (
            [f"{x.mean():.0%}" for x in np.hsplit(ours, 2)] if ours.shape[1] == LATER else ["", ""]
        )
        rate = max(map(false.count, labels)) / hours
        return [name, *by_room, f"{ours.mean():.0%}", f"{theirs.mean():.0%}", f"{rate:.1f}"]

    groups = defaultdict(list)
    for label, trial in named.items():
        groups[trial.kind].append(label)
    groups["**All simulated**"] = [x for x, trial in named.items() if len(trial.later) == LATER]
    header = ["Found", "Same room", "Another room", "All", "YAMNet", "False an hour, at worst"]
    table(header, [row(*group) for group in groups.items()])
    tunes = set(groups[TUNES])
    mixed = sum(len(tunes.intersection(detected[label][0]) - {label}) for label in tunes)
    print(
        f"{hours:.1f} hours; of {len(tunes) * (len(tunes) - 1)} pairs, {mixed} tunes are mixed up"
    )


def _within_budget(scores: Floats, hours: float) -> float:
    """Find the threshold that gives one false event an hour here, the best one in hindsight."""
    scores = scores.copy()
    for _ in range(int(hours)):
        peak = int(scores.argmax())
        scores[max(0, peak - 4) : peak + 5] = -1
    return float(scores.max())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), *sys.argv[4:])
