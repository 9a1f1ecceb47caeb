"""The live delay of a bark, knock or shatter at each pace of reading, on `validation` clips.

Usage: python -m bench.delay [--model PATH] [--corpus PATH] [--data MORE_CLIPS ...]
"""

import numpy as np

from bench import inputs
from bench.resting import LEAD, LONGEST, starts, validation_clips
from edge_aec import Detector, Model
from edge_aec.audio.pacing import RESAMPLER_LAG, Pacer
from edge_aec.benchmark.live import paced
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import read_start
from edge_aec.synthesis import tones
from experiments.markdown import table
from experiments.measures import SUDDEN

TRIALS = 4  # of each clip, since where it falls in a step changes the delay
PACES = {"The default pace": 0} | {f"`wake_seconds = {x}`": x for x in (0.48, 0.16)}


def arrivals(samples, decided_at, step_seconds, wake_seconds):
    """Yield when the deciding block arrives, for each place that a step can have in a block."""
    for place in range(round(0.96 / step_seconds)):
        first = round((place * step_seconds + RESAMPLER_LAG) * SAMPLE_RATE)
        pacer = Pacer(SAMPLE_RATE, step_seconds, wake_seconds)
        sizes = [len(block) for block in paced(samples[first:, None], pacer)]
        ends = first + np.cumsum(sizes)
        yield ends[ends.searchsorted(decided_at * SAMPLE_RATE)] / SAMPLE_RATE


def main():
    options = inputs.parser(__doc__, with_data=True).parse_args()
    model = Model.load(options.model)
    geometry = model.spec.geometry
    talk = inputs.real_rooms(options.corpus)["talk"]
    rng = np.random.default_rng(0)
    found = {"quiet room": [], "talk": []}  # the audio, the onset, and when the event is decided
    for clip in validation_clips(options, rng) * TRIALS:
        names = {x for name in SUDDEN.keys() & clip.labels for x in (name, *SUDDEN[name])}
        if not names:
            continue
        sound = read_start(clip, LONGEST)
        sound = np.pad(sound, (LEAD + rng.integers(geometry.step), 3 * SAMPLE_RATE))
        onset = np.argmax(np.abs(sound) > 0.1 * np.abs(sound).max()) / SAMPLE_RATE
        rooms = 3e-4 * tones.noise(rng, len(sound), 1), np.roll(talk, rng.integers(len(talk)))
        for cases, room in zip(found.values(), rooms, strict=True):
            samples = (sound + room[: len(sound)]).astype(np.float32)
            events = starts(Detector(model), samples[: -2 * SAMPLE_RATE])
            times = [x.emitted_at for x in events if x.audioset_id in names]
            if times and times[0] > onset:
                cases.append((samples, onset, times[0]))
    own = [median(at - onset for _, onset, at in cases) for cases in found.values()]
    rows = [["The model alone", *own]]
    for name, wake_seconds in PACES.items():
        delays = (
            median(
                arrival - onset
                for samples, onset, at in cases
                for arrival in arrivals(samples, at, geometry.step_seconds, wake_seconds)
            )
            for cases in found.values()
        )
        rows.append([name, *delays])
    header = [f"Median delay in s, {room} ({len(cases)} trials)" for room, cases in found.items()]
    table(["Bark, knock or shatter", *header], rows)


def median(values):
    return f"{np.median(list(values)):.2f}"


if __name__ == "__main__":
    main()
