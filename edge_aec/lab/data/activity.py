"""Finds the frames in which a clip's sound is going on, from its loudness alone."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from edge_aec.features import Floats


def frame_power(frames: Floats) -> Floats:
    """Give the mean square of each row. It is never zero, although a clip may be silent."""
    return np.einsum("ij,ij->i", frames, frames) / frames.shape[1] + 1e-12


def activity(power: Floats) -> Floats:
    """Say how far each frame is part of the sound, and not a pause or the noise behind it."""
    level = 10 * np.log10(power / power.max() + 1e-9)
    nearby = maximum_filter1d(level, 13, mode="nearest")
    floor = np.sort(level)[len(level) // 7]
    threshold = np.maximum(np.maximum(nearby - 24, -40), np.minimum(floor + 5, nearby - 12))
    return np.asarray(np.clip((level - threshold) / 6 + 0.5, 0, 1), np.float32)
