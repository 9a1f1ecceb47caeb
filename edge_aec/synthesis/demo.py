"""A synthesized household scene, played in real time like a microphone."""

import time
from collections.abc import Generator

import numpy as np

from edge_aec.audio.source import Block
from edge_aec.decoding.patterns import T3
from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.synthesis import alarms, door, knocks, telephone, tones

SECONDS = 20


def scene() -> Floats:
    """A doorbell, a knock, a telephone and a smoke alarm, in a room."""
    rng = np.random.default_rng(2027)
    sounds = {
        0.6: door.ding_dong(np.random.default_rng(7))[: 3 * SAMPLE_RATE],
        4.5: knocks.knock(np.random.default_rng(15)),
        7.5: telephone.trill(np.random.default_rng(1))[: 3 * SAMPLE_RATE],
        11.5: alarms.sounder(rng, 3200, alarms.pattern(rng, T3, 7), 7),
    }
    track = np.zeros(SECONDS * SAMPLE_RATE)
    for start, sound in sounds.items():
        tones.add(track, 0.2 * tones.normalise(sound), start)
    room = tones.reverberate(rng, track, 0.35, 0.5)[: len(track)]
    return (room + 0.001 * tones.noise(rng, len(room), 1)).astype(np.float32)


class Demo:
    name = "demo"
    live = True

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        samples, size, began = scene(), round(seconds * SAMPLE_RATE), time.monotonic()
        for start in range(0, len(samples), size):
            time.sleep(max(0, began + (start + size) / SAMPLE_RATE - time.monotonic()))
            yield Block(samples[start : start + size, None], SAMPLE_RATE)
