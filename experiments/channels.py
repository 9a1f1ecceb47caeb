"""Recall of the same clips in mono and in arrangements of several channels.

Usage: python -m experiments.channels CORPUS SPLIT [MODEL]
"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_aec import Detector, Model
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.home_classes import read_classes
from experiments import measures
from experiments.markdown import table

CLIPS = 100
MUSIC = "/m/04rlf"
SELF_NOISE = 1e-4  # of each microphone, independent of the others
LOUD = 0.1  # the RMS of the playback, and of a faulty channel


def arrangements(sound: Floats, music: Floats, rng: np.random.Generator) -> dict[str, list[Floats]]:
    """Return the channels of each arrangement. The first microphone is the same in all."""
    count = len(sound)

    def hiss(level: float) -> Floats:
        return level * rng.standard_normal(count, np.float32)

    def microphone(delay: int = 0, gain: float = 1) -> Floats:
        return gain * np.pad(sound, (delay, 0))[:count] + hiss(SELF_NOISE)

    first = microphone()
    array = [first, *(microphone(delay) for delay in (2, 1, 3, 2, 1))]
    playback = np.resize(np.roll(music, -rng.integers(len(music))), count)
    playback *= LOUD / playback.std()
    phase = 2 * np.pi * 60 * np.arange(count) / SAMPLE_RATE
    hum = LOUD * np.sum([np.sin(k * phase) / k for k in range(1, 16, 2)], 0, np.float32)
    wide = [0.1 * playback, 0.1 * np.roll(playback, SAMPLE_RATE // 20)]
    silence = np.zeros_like(sound)
    return {
        "Mono": [first],
        "Stereo, panned": [first, microphone(gain=0.5)],
        "Stereo, on the right under wide music": [wide[0], first + wide[1]],
        "Stereo, in the centre under wide music": [first + wide[0], first + wide[1]],
        "Opposite phase": [first, microphone(gain=-1)],
        "One side 0.5 ms late": [first, microphone(delay=8)],
        "One side silent": [silence, first],
        "One side noisy": [hiss(LOUD), first],
        "One side humming": [first, hum],
        "4 channels, music on the last two": [*array[:2], playback, playback],
        "6 channels, music on the last": [*array[:5], playback],
        "8 channels, the first noisy, music on the last two": [
            hiss(LOUD),
            *array[:5],
            playback,
            playback,
        ],
        "5.1, in the centre": [silence, silence, first, silence, silence, silence],
    }


def is_heard(model: Model, samples: Floats, wanted: frozenset[str]) -> bool:
    detector = Detector(model)
    return any(event.audioset_id in wanted for event in detector.push(samples) + detector.flush())


def read_music(clips: Sequence[Clip]) -> Floats:
    pieces = [measures.load(clip) for clip in clips if MUSIC in clip.labels][:20]
    return np.concatenate([piece / piece.std() for piece in pieces])


def main(corpus: Path, split: str, model_path: Path | None) -> None:
    model = Model.load(model_path)
    classes = read_classes(corpus / "home_classes.tsv")
    clips = read_manifest(corpus)
    music = read_music([clip for clip in clips if clip.split == "train"])
    trials = [
        (clip, wanted)
        for clip in clips
        if clip.split == split
        and (wanted := [x.positive_ids for x in classes if x.positive_ids & {*clip.labels}])
    ]
    rng = np.random.default_rng(0)
    chosen = rng.permutation(len(trials))[:CLIPS]
    mixed = Counter[str]()
    averaged = Counter[str]()
    for clip, ids in (trials[index] for index in chosen):
        positive = frozenset().union(*ids)
        sound = np.pad(measures.load(clip), SAMPLE_RATE)
        for name, channels in arrangements(sound, music, rng).items():
            samples = np.stack(channels, axis=1)
            mixed[name] += int(is_heard(model, samples, positive))
            averaged[name] += int(is_heard(model, samples.mean(axis=1), positive))
    table(
        [f"Recall on {len(chosen)} `{split}` clips", "edge-aec", "A plain average"],
        [[name, mixed[name] / len(chosen), averaged[name] / len(chosen)] for name in mixed],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]) if sys.argv[3:] else None)
