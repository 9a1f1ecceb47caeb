"""Renders one excerpt of a soundscape, and keeps track of which frames it came from."""

from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from edge_aec.features import SAMPLE_RATE, Floats
from edge_aec.lab.data.activity import frame_power
from edge_aec.lab.data.arrangement import Excerpt
from edge_aec.lab.frames import FRAME

_SHORTEST_FADE = 0.01  # seconds; a cut without it would click


class Layer(NamedTuple):
    excerpt: Excerpt
    samples: Floats
    power: Floats  # of each of its frames
    clip_frames: NDArray[np.int64]  # the frame of the clip that each of them came from

    @property
    def span(self) -> slice:
        """Its frames in the soundscape."""
        return slice(self.excerpt.at, self.excerpt.at + len(self.power))

    @property
    def activity(self) -> Floats:
        return self.excerpt.clip.activity[self.clip_frames]


def render_layer(excerpt: Excerpt, scene_frames: int) -> Layer:
    """Apply the speed, level and fades, and cut what would outlast the soundscape."""
    clip = excerpt.clip
    part = slice(excerpt.start, excerpt.start + excerpt.frames)
    samples = clip.audio[part].astype(np.float32).ravel()
    if excerpt.speed != 1:
        samples = soxr.resample(samples, SAMPLE_RATE * excerpt.speed, SAMPLE_RATE, "LQ")
    # A sound's own attack is left alone.
    _fade_in(samples, max(excerpt.fade_in, _SHORTEST_FADE if excerpt.start else 0))
    _fade_in(samples[::-1], max(excerpt.fade_out, _SHORTEST_FADE))
    peak = max(clip.power[part].max(), 0.01 * clip.power.max())
    samples *= 10 ** (excerpt.level_db / 20) / peak**0.5
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    frames = frames[: scene_frames - excerpt.at]
    offsets = ((np.arange(len(frames)) + 0.5) * excerpt.speed).astype(int)
    clip_frames = excerpt.start + np.minimum(offsets, excerpt.frames - 1)
    return Layer(excerpt, frames.ravel(), frame_power(frames), clip_frames)


def _fade_in(samples: Floats, seconds: float) -> None:
    count = min(len(samples), round(seconds * SAMPLE_RATE))
    samples[:count] *= np.linspace(0, 1, count, dtype=np.float32) ** 2
