"""Turns audio as callers have it into float32 mono at the model's rate."""

from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from edge_aec.audio.channels import ChannelMixer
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


def is_in_range(values: NDArray[Any]) -> bool:
    """Tell whether every float is a number within MAX_AMPLITUDE."""
    # The sum of squares is the quickest test that most blocks pass.
    if np.vdot(values, values) <= MAX_AMPLITUDE**2:
        return True
    return bool(values.min() >= -MAX_AMPLITUDE and values.max() <= MAX_AMPLITUDE)


def to_s16le(samples: Floats) -> bytes:
    return np.rint(samples * np.float32(32768)).clip(-32768, 32767).astype("<i2").tobytes()


class MonoResampler:
    """Scales, mixes down and resamples. How the input is cut never changes the output."""

    def __init__(self, rate: int, channels: int, to_rate: int) -> None:
        check_format(rate, channels)
        self._channels = int(channels)
        self.frames = 0  # taken in so far
        self.mixer: ChannelMixer | None = None  # while there are several channels
        self._rate = rate
        self._partial = b""
        self._resampler = None
        if rate != to_rate:
            import soxr

            self._resampler = soxr.ResampleStream(rate, to_rate, 1, dtype="float32")

    def push(self, samples: Samples) -> Floats:
        """Convert the next samples. The result may share memory with them."""
        if not isinstance(samples, np.ndarray):
            samples = self._unpack(samples)
        if samples.ndim == 1 and len(samples) % self._channels == 0:
            channels = self._channels
        elif samples.ndim == 2 and 1 <= samples.shape[1] <= MAX_CHANNELS:
            channels = samples.shape[1]
            samples = samples.ravel()
        else:
            raise AudioError(f"got samples of shape {samples.shape}; pass (frames, channels)")
        mono = _to_floats(samples)
        self.frames += len(mono) // channels
        if (channels > 1 or self.mixer) and len(mono):
            mono = self._mix(mono.reshape(-1, channels))
        if self._resampler is None or not len(mono):
            return mono
        return np.asarray(self._resampler.resample_chunk(np.ascontiguousarray(mono)))

    def flush(self) -> Floats:
        """Return what the mixer and the resampler still hold. The next push starts afresh."""
        self._partial = b""
        rest = self.mixer.flush() if self.mixer else _NOTHING
        if self._resampler is None:
            return rest
        rest = self._resampler.resample_chunk(rest, last=True)
        self._resampler.clear()
        return np.asarray(rest)

    def _mix(self, frames: Floats) -> Floats:
        channels = frames.shape[1]
        if self.mixer and self.mixer.channels == channels:
            return self.mixer.push(frames)
        rest = self.mixer.flush() if self.mixer else _NOTHING
        self.mixer = ChannelMixer(self._rate, channels) if channels > 1 else None
        return np.concatenate([rest, self.mixer.push(frames) if self.mixer else frames[:, 0]])

    def _unpack(self, samples: object) -> NDArray[np.int16]:
        if not isinstance(samples, bytes | bytearray | memoryview):
            raise AudioError(f"got a {type(samples).__name__}; pass a NumPy array or s16le bytes")
        data = self._partial + bytes(samples)
        whole = len(data) - len(data) % (2 * self._channels)
        self._partial = data[whole:]
        return np.frombuffer(data, "<i2", whole // 2)


def _to_floats(values: NDArray[Any]) -> Floats:
    """Scale samples so that full scale is 1."""
    if (kind := values.dtype.kind) == "f":
        if not is_in_range(values):
            _refuse_peak(np.abs(values).max())
        return values.astype(np.float32, copy=False)
    if kind != "i" or values.itemsize not in (2, 4):
        raise AudioError(f"got {values.dtype} samples; pass float32, int16 or int32")
    floats = values.astype(np.float32)
    floats *= 1 / (1 << (8 * values.itemsize - 1))
    return floats


def _refuse_peak(peak: float) -> NoReturn:
    if not np.isfinite(peak):
        raise AudioError("holds NaN or infinite samples; record or convert it again")
    raise AudioError(f"holds samples as large as {peak:g}; scale floats to -1..1")
