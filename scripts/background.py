"""Writes the statistics of everyday sound that `teach` uses, and the negatives that `train` uses.

Usage: python scripts/background.py DATA...   (the training data; only `train` is read)
"""

import sys
from pathlib import Path

import msgspec
import numpy as np

from edge_aec import Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_parts
from edge_aec.features import SAMPLE_RATE
from edge_aec.fewshot.background import BUNDLED_BACKGROUND, embed, learn_background
from edge_aec.lab.adaptation.negatives import write_negatives
from edge_aec.lab.datasets.readers import read_data
from edge_aec.synthesis import GENERATORS, tones

SHARE = 0.3
LONGEST = 30 * SAMPLE_RATE

# The recordings have few of these, so without them all chimes would look alike beside the rest.
TONAL = ("alarm_clock", "beep", "beep", "ding_dong", "doorbell", "doorbell", "music", "telephone")
SYNTHESIZED = 220

rng = np.random.default_rng(0)
model = Model.load()


def synthesized(label: str) -> np.ndarray:
    sound = tones.normalise(GENERATORS[label](rng)[: 4 * SAMPLE_RATE])
    track = np.pad(sound, (rng.integers(3000, 12_000), 4000))
    track = tones.reverberate(rng, track, rng.uniform(0.2, 0.6), rng.uniform(0.2, 1))[: len(track)]
    track += tones.noise(rng, len(track), 1) * 10 ** rng.uniform(-3, -1.5)
    return track * 10 ** rng.uniform(-1.7, -0.5)


clips = [clip for path in sys.argv[1:] for clip in read_data(Path(path)) if clip.split == "train"]
chosen = [clips[i] for i in rng.permutation(len(clips))[: round(SHARE * len(clips))]]
gains = 10 ** rng.uniform(-1.2, 0, len(chosen))
starts = (next(read_parts(AudioFile(clip.path), LONGEST)) for clip in chosen)
steps = embed(model, (gain * part for gain, part in zip(gains.tolist(), starts, strict=True)))
steps = np.concatenate([steps, embed(model, map(synthesized, TONAL * SYNTHESIZED))])
BUNDLED_BACKGROUND.write_bytes(msgspec.msgpack.encode(learn_background(model, steps)))
write_negatives(clips)
print(f"{len(steps) * model.spec.geometry.step / SAMPLE_RATE / 3600:.1f} hours")
