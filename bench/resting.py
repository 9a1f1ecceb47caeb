"""What resting the network costs in recall, on `validation` clips.

Usage: python -m bench.resting [--model PATH] [--corpus PATH] [--data MORE_CLIPS ...]
"""

from collections import Counter

import numpy as np

from bench import inputs
from edge_aec import Detector, Model
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import read_start
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.lab.evaluation.home_classes import read_classes
from edge_aec.synthesis import tones
from experiments.markdown import table
from experiments.measures import ALARMS

CLIPS = 40  # of each class, at most
LEAD = 6 * SAMPLE_RATE  # of the room alone, by the end of which the network rests
LONGEST = 10 * SAMPLE_RATE


def conditions(sound, rng):
    """Yield the sound in each room, as 16-bit audio."""
    time = np.arange(len(sound)) / SAMPLE_RATE
    noise = tones.noise(rng, len(sound), 1)
    fan = noise + 0.3 * sum(np.sin(2 * np.pi * 95 * k * time) / k for k in range(1, 6))
    level = np.sqrt(np.mean(sound[LEAD:] ** 2))
    for name, mixture in {
        "As recorded": sound + 3e-4 * noise,
        "30 dB quieter": sound / 10**1.5 + 3e-4 * noise,
        "Under a steady fan, 10 dB below the sound": sound + level / 10**0.5 * fan,
        "Under a steady fan as loud as the sound": sound + level * fan,
    }.items():
        yield name, (mixture * 32768).round().clip(-32768, 32767).astype(np.int16)


def starts(detector, samples):
    return [x for x in detector.push(samples) + detector.flush() if x.kind == "start"]


def validation_clips(options, rng):
    clips = [x for folder in (options.corpus, *options.data) for x in read_manifest(folder)]
    return [clips[i] for i in rng.permutation(len(clips)) if clips[i].split == "validation"]


def main():
    options = inputs.parser(__doc__, with_data=True).parse_args()
    model = Model.load(options.model)
    rng = np.random.default_rng(0)
    clips = validation_clips(options, rng)
    counts = {}
    for home in read_classes(options.corpus / "home_classes.tsv"):
        for clip in [x for x in clips if not home.positive_ids.isdisjoint(x.labels)][:CLIPS]:
            sound = read_start(clip, LONGEST)
            sound = np.resize(sound, LONGEST) if home.name == ALARMS else sound
            sound = np.pad(sound, (LEAD + rng.integers(2560), SAMPLE_RATE))
            for name, samples in conditions(sound, rng):
                resting = Detector(model)
                never = Detector(model)
                never.scorer.network = model.new_session()
                both = [starts(detector, samples) for detector in (resting, never)]
                ours, theirs = (any(x.audioset_id in home.positive_ids for x in y) for y in both)
                count = counts.setdefault(name, Counter())
                count[ours, theirs] += 1
                count["rested"] += int(resting.scorer.network.skipped_steps > 0)
    print_recall(counts)


def print_recall(counts):
    rows = []
    for name, count in counts.items():
        both = count[True, True]
        lost = count[False, True]
        gained = count[True, False]
        total = both + lost + gained + count[False, False]
        recalls = (both + lost) / total, (both + gained) / total
        rows.append([name, *recalls, lost, gained, count["rested"]])
    header = "Never resting", "Resting", "Clips lost", "Clips gained", "Clips with a rest"
    table([f"Recall on {total} clips", *header], rows)


if __name__ == "__main__":
    main()
