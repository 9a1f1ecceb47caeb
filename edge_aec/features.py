"""Log mel filter-bank energies (LFBE), for training and listening alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_aec.utils.toml import Settings

Floats = NDArray[np.float32]
SAMPLE_RATE = 16_000


class FeatureSpec(Settings, frozen=True):
    """The settings of the features. Lengths are in samples."""

    sample_rate: int = SAMPLE_RATE
    window: int = 400
    hop: int = 160
    fft: int = 512
    bins: int = 64
    low_hz: float = 60.0
    high_hz: float = 7800.0
    floor: float = 2e-11  # about the rounding noise of 16-bit audio

    @property
    def overlap(self) -> int:
        """Samples that a stream carries from one call to the next."""
        return self.window - self.hop

    def centres(self) -> NDArray[np.float64]:
        """Return the pitch of each bin in Hz, evenly spaced on the HTK mel scale."""
        ends = np.log1p(np.array([self.low_hz, self.high_hz]) / 700)
        return 700 * np.expm1(np.linspace(ends[0], ends[1], self.bins + 2)[1:-1])


class Geometry(NamedTuple):
    """How a network cuts time: it takes audio a step at a time, and scores each fine frame."""

    features: FeatureSpec
    step_features: int  # feature frames in a step
    step_frames: int  # fine frames in a step
    delay_frames: int  # a fine frame describes the audio this many frames before it

    @property
    def sample_rate(self) -> int:
        return self.features.sample_rate

    @property
    def step(self) -> int:
        """Samples in a step."""
        return self.step_features * self.features.hop

    @property
    def step_seconds(self) -> float:
        return self.step / self.sample_rate

    @property
    def frame(self) -> int:
        """Samples in a fine frame."""
        return self.step // self.step_frames

    @property
    def delay(self) -> int:
        """Samples by which the fine scores lag the audio."""
        return self.delay_frames * self.frame


class Lfbe:
    """Computes log-mel energies.

    Stateless: a stream puts the last `spec.overlap` samples before its next block.
    """

    def __init__(self, spec: FeatureSpec) -> None:
        self.spec = spec
        self._window = np.zeros(spec.fft, np.float32)
        self._window[: spec.window] = np.hanning(spec.window + 1)[:-1]
        self._mean = np.full((spec.fft, 1), 1 / spec.window, np.float32)
        self._floor = np.array(spec.floor, np.float32)
        self._filters = mel_filters(spec)

    def __call__(self, samples: Floats) -> Floats:
        """Turn (..., samples) into (..., frames, bins), without padding."""
        return self.energies(self.frames(np.ascontiguousarray(samples, np.float32)))

    def frames(self, samples: Floats) -> Floats:
        """Return a view of contiguous samples as overlapping windows: (..., frames, window)."""
        spec = self.spec
        count = max(0, (samples.shape[-1] - spec.overlap) // spec.hop)
        strides = (*samples.strides[:-1], 4 * spec.hop, 4)
        return np.ndarray((*samples.shape[:-1], count, spec.window), "f4", samples, 0, strides)

    def energies(self, frames: Floats) -> Floats:
        # NumPy's transform uses vector instructions only if it has no padding to do, and stays
        # in float32 only with a norm.
        padded = np.zeros((*frames.shape[:-1], self.spec.fft), np.float32)
        padded[..., : self.spec.window] = frames
        padded -= padded @ self._mean  # keeps a DC offset out of the low bands
        padded *= self._window
        parts = np.fft.rfft(padded, norm="ortho").astype(np.complex64, copy=False).view(np.float32)
        parts *= parts
        energy = (parts[..., ::2] + parts[..., 1::2]) @ self._filters
        energy += self._floor
        return np.log(energy, energy)


def mel_filters(spec: FeatureSpec) -> Floats:
    """Return triangular filters of height one, as (FFT bins, mel bins)."""
    mels = np.log1p(np.fft.rfftfreq(spec.fft, 1 / spec.sample_rate) / 700)
    centres = np.log1p(spec.centres() / 700)
    distance = np.abs(mels[:, None] - centres) / (centres[1] - centres[0])
    return np.maximum(0, 1 - distance).astype(np.float32)
