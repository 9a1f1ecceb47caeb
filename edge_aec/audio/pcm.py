"""Turns audio as callers have it into float32 mono at the model's rate."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import AudioError, ConfigError, EdgeAecError
from edge_aec.features import Floats

Samples = NDArray[Any] | bytes | bytearray | memoryview
MIN_RATE = 1_000
MAX_RATE = 768_000
MAX_CHANNELS = 64
# Full scale is 1. Floats far beyond it are unscaled integers, and would give wrong scores.
MAX_AMPLITUDE = 32
_NOTHING = np.zeros(0, np.float32)


def check_format(rate: int, channels: int, error: type[EdgeAecError] = ConfigError) -> None:
    if not (isinstance(rate, Real) and MIN_RATE <= rate <= MAX_RATE):
        raise error(f"the sample rate is {rate!r}; use {MIN_RATE} to {MAX_RATE} Hz")
    if channels not in range(1, MAX_CHANNELS + 1):
        raise error(f"the channel count is {channels!r}; use 1 to {MAX_CHANNELS}")


def to_s16le(samples: Floats) -> bytes:
    return np.rint(samples * np.float32(32768)).clip(-32768, 32767).astype("<i2").tobytes()


class MonoResampler:
    """Scales, mixes down and resamples. How the input is cut never changes the output."""

    def __init__(self, rate: int, channels: int, to_rate: int) -> None:
        check_format(rate, channels)
        self._channels = int(channels)
        self.frames = 0  # taken in so far
        self._partial = b""
        self._resampler = None
        if rate != to_rate:
            import soxr

            self._resampler = soxr.ResampleStream(rate, to_rate, 1, dtype="float32")

    def push(self, samples: Samples) -> Floats:
        """Convert the next samples. The result may share memory with them."""
        mono = self._mono(samples)
        self.frames += len(mono)
        if self._resampler is None:
            return mono
        return np.asarray(self._resampler.resample_chunk(np.ascontiguousarray(mono)))

    def flush(self) -> Floats:
        """Return what the resampler still holds. The next push starts afresh."""
        self._partial = b""
        if self._resampler is None:
            return _NOTHING
        rest = self._resampler.resample_chunk(_NOTHING, last=True)
        self._resampler.clear()
        return np.asarray(rest)

    def _mono(self, samples: Samples) -> Floats:
        if not isinstance(samples, np.ndarray):
            samples = self._unpack(samples)
        if samples.ndim == 1 and len(samples) % self._channels == 0:
            return _mix_down(samples, self._channels)
        if samples.ndim == 2 and 1 <= samples.shape[1] <= MAX_CHANNELS:
            return _mix_down(samples.ravel(), samples.shape[1])
        raise AudioError(f"got samples of shape {samples.shape}; pass (frames, channels)")

    def _unpack(self, samples: object) -> NDArray[np.int16]:
        if not isinstance(samples, bytes | bytearray | memoryview):
            raise AudioError(f"got a {type(samples).__name__}; pass a NumPy array or s16le bytes")
        data = self._partial + bytes(samples)
        whole = len(data) - len(data) % (2 * self._channels)
        self._partial = data[whole:]
        return np.frombuffer(data, "<i2", whole // 2)


def _mix_down(values: NDArray[Any], channels: int) -> Floats:
    """Scale interleaved samples, and average their channels."""
    if (kind := values.dtype.kind) == "f":
        scale = 1 / channels
        # The sum of squares is the quickest test that most blocks pass.
        if not np.vdot(values, values) <= MAX_AMPLITUDE**2:
            _check_peak(np.abs(values).max())
    elif kind == "i" and values.itemsize in (2, 4):
        scale = 1 / (channels << (8 * values.itemsize - 1))
    else:
        raise AudioError(f"got {values.dtype} samples; pass float32, int16 or int32")
    floats = values.astype(np.float32, copy=False)
    mono = floats
    if channels > 1:  # far faster than a mean over the short axis
        mono = floats[::channels] + floats[1::channels]
        for channel in range(2, channels):
            mono += floats[channel::channels]
    if scale != 1:
        mono *= scale
    return mono


def _check_peak(peak: float) -> None:
    if not np.isfinite(peak):
        raise AudioError("holds NaN or infinite samples; record or convert it again")
    if peak > MAX_AMPLITUDE:
        raise AudioError(f"holds samples as large as {peak:g}; scale floats to -1..1")
