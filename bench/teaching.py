"""Five-shot teaching, beside the nearest prototype in YAMNet's embedding.

Usage: python -m bench.teaching CORPUS DEBIAN_AUDIO YAMNET [SPLIT]   (default: test)

A source is one held-out recording of a kind that the tree has no node for, or a synthesized tune.
It is recorded again and again by simulation, in measured rooms.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soxr

from bench.markdown import table
from bench.measures import load
from edge_aec import AudioError, Detector, Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.data import yamnet
from edge_aec.data.labels import LabelMap
from edge_aec.data.manifest import read_manifest
from edge_aec.data.synthesis import tones
from edge_aec.data.table import read_table
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.runtime.taught import unit
from edge_aec.teaching.course import teach
from edge_aec.teaching.examples import cut_example

SHOTS, LATER, SOURCES = 5, 10, 2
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
TUNES = "tunes (synthesized)"
rng = np.random.default_rng(0)


def record(sound: Floats, room: Floats, snr: float) -> Floats:
    """With its own speed, echo, noise and level, and quiet around it."""
    sound = soxr.resample(
        sound.astype(np.float32), SAMPLE_RATE, SAMPLE_RATE * rng.uniform(0.99, 1.01)
    )
    sound = tones.reverberate(rng, tones.convolve(sound, room), 0.3, 0.3)
    powers = np.square(sound[: len(sound) // 1280 * 1280]).reshape(-1, 1280).mean(axis=1)
    sound /= np.sqrt(powers[powers > powers.max() / 100].mean())
    track = np.pad(sound, (rng.integers(SAMPLE_RATE, 2 * SAMPLE_RATE), SAMPLE_RATE))
    track += tones.noise(rng, len(track), rng.uniform(0.5, 2)) * 10 ** (-snr / 20)
    return (tones.normalise(track) * 10 ** rng.uniform(-1.6, -0.3)).astype(np.float32)


def tune() -> Floats:
    """Eight beeps, as an appliance plays when it has finished."""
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


def main(corpus: Path, debian: Path, peer: Path, split: str = "test") -> None:
    model, other, measured = Model.load(), yamnet.Yamnet(peer), list(rooms(corpus))
    kind_of = {
        corpus / x["path"]: x["source_class"]
        for _, x in read_table(corpus / "manifest.tsv", ("path",))
    }
    clips = [
        clip for data in (corpus, debian) for clip in read_manifest(data) if clip.split == split
    ]
    sources = {TUNES: [tune() for _ in range(4 * SOURCES)]}
    for kind in KINDS:
        own = [clip for clip in clips if kind_of.get(clip.path) == kind]
        sources[kind] = [load(clip) for clip in own[:: max(1, len(own) // SOURCES)][:SOURCES]]
    nodes = LabelMap(model.tree)
    everyday = [
        read_all(AudioFile(clip.path))
        for clip in clips
        if HOME & {step for label in nodes(clip) for step in model.tree.paths[label]}
    ]
    hours = sum(map(len, everyday)) / SAMPLE_RATE / 3600

    def embed(samples: Floats) -> Floats:
        return other(samples)[:, yamnet.CLASSES :].astype(np.float32)

    def loudest(samples: Floats) -> Floats:
        """YAMNet's embedding, over the windows that hold the sound."""
        windows = np.lib.stride_tricks.sliding_window_view(samples, yamnet.WINDOW)[:: yamnet.HOP]
        power = np.square(windows).mean(axis=1)
        return unit(embed(samples)[power > power.max() / 10]).mean(axis=0)

    stream = np.concatenate(everyday)
    background, taught, trials, seconds = unit(embed(stream)), model, {}, []
    for kind, sounds in sources.items():
        for number, sound in enumerate(sounds):
            room, name = measured[rng.integers(len(measured))], f"kind {len(trials)}"
            shots = [record(sound, room, rng.uniform(20, 35)) for _ in range(SHOTS)]
            places = [room] * (LATER // 2) + [
                measured[i] for i in rng.integers(len(measured), size=LATER // 2)
            ]
            later = [record(sound, place, rng.uniform(10, 30)) for place in places]
            try:
                began = time.monotonic()
                taught = teach(
                    taught, name, [cut_example(f"shot {i}", x) for i, x in enumerate(shots)]
                )
                seconds.append(time.monotonic() - began)
            except AudioError as error:
                print(f"{kind} {number}: {error}", file=sys.stderr)
            prototype = unit(np.mean([loudest(shot) for shot in shots], axis=0))
            threshold = _within_budget(background @ prototype, hours)
            theirs = [(unit(embed(take)) @ prototype).max() > threshold for take in later]
            label = name.replace(" ", "_")
            trials[label] = (
                kind,
                [label in starts(taught, take) for take in later],
                theirs,
                later[0],
            )
    false = starts(taught, stream)

    def row(name: str, labels: list[str]) -> list[str]:
        ours, theirs = (np.array([trials[label][i] for label in labels]) for i in (1, 2))
        shares = ours[:, : LATER // 2], ours[:, LATER // 2 :], ours, theirs
        rates = np.array([false.count(label) / hours for label in labels])
        return [
            name,
            *(f"{x.mean():.0%}" for x in shares),
            f"{rates.mean():.2f} ({rates.max():.1f})",
        ]

    rows = [
        row(kind, own) for kind in sources if (own := [x for x in trials if trials[x][0] == kind])
    ]
    header = [
        "Found",
        "Same room",
        "Another room",
        "Both",
        "YAMNet",
        "False an hour (worst source)",
    ]
    table(header, [*rows, row("**All**", list(trials))])
    tunes = {label: own[3] for label, own in trials.items() if own[0] == TUNES}
    mixed = sum(len({*starts(taught, take)} & tunes.keys() - {x}) for x, take in tunes.items())
    print(
        f"one tune is also reported as another in {mixed} of {len(tunes) * (len(tunes) - 1)} pairs"
    )
    print(f"{len(trials)} sources; {hours:.1f} hours; teaching takes {max(seconds):.1f} s at most")


def _within_budget(scores: Floats, hours: float) -> float:
    """YAMNet is given the best threshold in hindsight: that of one false event an hour here."""
    scores = scores.copy()
    for _ in range(int(hours)):
        peak = int(scores.argmax())
        scores[max(0, peak - 4) : peak + 5] = -1
    return float(scores.max())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), *sys.argv[4:])
