"""Mixes channels to one so that none cancels or drowns another.

Levels are those of the first difference of the samples, which leaves out DC and rumble, and
favours the pitches at which alarms sound.
"""

from itertools import groupby

import numpy as np

from edge_aec.audio.weights import Covariance, WeightChooser, Weights
from edge_aec.features import SAMPLE_RATE, Floats

# A window divides the model's step and a microphone's blocks, so waiting for one delays no event.
WINDOW_SECONDS = 0.04
_FADE_SECONDS = 0.005


class ChannelMixer:
    """Chooses weights for each window of the audio. How the input is cut changes nothing."""

    def __init__(self, rate: int, channels: int) -> None:
        self.channels = channels
        self._window = round(WINDOW_SECONDS * rate)
        self._stride = max(1, round(rate / SAMPLE_RATE))
        self._fade = np.linspace(0, 1, round(_FADE_SECONDS * rate), dtype=np.float32)
        self._no_frames: Floats = np.zeros((0, channels), np.float32)
        self._waiting = self._no_frames
        self._chooser = WeightChooser(channels)
        self._mixed_with: Weights | None = None

    @property
    def weights(self) -> Weights:
        return self._chooser.weights

    @property
    def playback(self) -> list[int]:
        """The channels, counted from 1, that are left out though only they hold a sound."""
        return self._chooser.playback

    def push(self, frames: Floats) -> Floats:
        """Mix the whole windows of these frames, and keep the rest for the next call."""
        if len(self._waiting):
            frames = np.concatenate([self._waiting, frames])
        count, rest = divmod(len(frames), self._window)
        self._waiting = frames[-rest:].copy() if rest else self._no_frames
        if not count:
            return np.zeros(0, np.float32)
        frames = frames[: count * self._window]
        windows = frames.reshape(count, self._window, self.channels)
        chosen = self._chooser.update(self._covariances(windows))
        if chosen.count(chosen[0]) == count:
            return self._mix(frames, chosen[0])
        parts = []
        start = 0
        for weights, run in groupby(chosen):
            end = start + len(list(run)) * self._window
            parts.append(self._mix(frames[start:end], weights))
            start = end
        return np.concatenate(parts)

    def flush(self) -> Floats:
        """Mix what is still waiting. What was learnt about the channels is kept."""
        rest = mix(self._waiting, self.weights)
        self._waiting = self._no_frames
        return rest

    def _covariances(self, windows: Floats) -> list[Covariance]:
        probe = windows[:, :: self._stride].transpose(0, 2, 1)
        slopes = np.subtract(probe[:, :, 1:], probe[:, :, :-1], order="C")
        sums = (slopes[:, :, None, None] @ slopes[:, None, :, :, None])[..., 0, 0]  # dot products
        covariances: list[Covariance] = (sums / slopes.shape[2]).tolist()
        return covariances

    def _mix(self, frames: Floats, weights: Weights) -> Floats:
        """Mix with these weights, fading from the last ones so that there is no click."""
        mono = mix(frames, weights)
        if self._mixed_with not in (None, weights):
            length = len(self._fade)
            before = mix(frames[:length], self._mixed_with or weights)
            mono[:length] = before + self._fade * (mono[:length] - before)
        self._mixed_with = weights
        return mono


def mix(frames: Floats, weights: Weights) -> Floats:
    """Return the weighted sum of the channels. A matrix product would round by position."""
    if weights == (0.5, 0.5):  # the usual case, in half the time
        mono = frames[:, 0] + frames[:, 1]
        mono *= np.float32(0.5)
        return mono
    first, *others = (channel for channel, weight in enumerate(weights) if weight)
    mono = frames[:, first] * np.float32(weights[first])
    for channel in others:
        mono += frames[:, channel] * np.float32(weights[channel])
    return mono
