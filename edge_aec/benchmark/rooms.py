"""A minute of a quiet room and of a busy one. What listening costs lies between the two."""

import numpy as np

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.synthesis import tones

SECONDS = 60
_NOISE = 0.001  # -60 dBFS


def quiet_room(sound: Floats) -> Floats:
    """Return room noise, with the sound in the middle."""
    room = _room_noise()
    room[len(room) // 2 :][: len(sound)] += sound
    return room


def busy_room(sound: Floats) -> Floats:
    """Return room noise, with the sound repeated throughout."""
    return _room_noise() + np.resize(sound, SECONDS * SAMPLE_RATE).astype(np.float32)


def _room_noise() -> Floats:
    noise = tones.noise(np.random.default_rng(0), SECONDS * SAMPLE_RATE, 1)
    return (_NOISE * noise).astype(np.float32)
