"""Makes every PortAudio call on a thread of its own, because any of them can hang for ever."""

import atexit
import ctypes
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from edge_aec.audio import devices
from edge_aec.audio.pacing import Pacer
from edge_aec.audio.pcm import is_in_range
from edge_aec.audio.polling import PollingReader
from edge_aec.audio.ring import Ring
from edge_aec.errors import ConfigError, DeviceError
from edge_aec.features import SAMPLE_RATE, Floats

_RATES = (SAMPLE_RATE, 48_000, 44_100, 32_000, 96_000, 22_050, 8_000)  # best first
_MOST_CHANNELS = 8  # more means a sound server, which offers any number
_DEVICE_UNAVAILABLE = -9985
_WRONG_GUESSES = {-9998, -9997}  # an invalid channel count or sample rate
_FORMAT_NOT_SUPPORTED = -9994
_NO_FORMAT = (
    "has no sample format that PortAudio reads, as with only S24_LE; "
    "set PA_ALSA_PLUGHW=1, or use a `plug` PCM from .asoundrc"
)
_BUFFERED_BLOCKS = 4  # that the driver is asked to hold
_DEFAULT_PERIODS = 4  # PortAudio's own
_PROBE_FRAMES = 128  # of a block, by which a repeat is recognised
_CLOSE_SECONDS = 1.0
_STALE_SECONDS = 5.0  # more than any driver can have buffered


class Capture:
    """Fills `ring` from the time that `opened` is set until `close`, unless it has a `failure`."""

    ring: Ring
    rate: int

    def __init__(
        self,
        wanted: str | int | None,
        channel: int | None,
        make_pacer: Callable[[int], Pacer],  # from the rate
        ring_seconds: float,
    ) -> None:
        self.opened = threading.Event()
        self._channel = channel
        self.failure: Exception | None = None
        self.inputs: list[devices.Device] = []
        self._wanted = wanted
        self._make_pacer = make_pacer
        self._ring_seconds = ring_seconds
        self.stale = False
        self._recent: deque[bytes] = deque(maxlen=16)
        self._ahead = 0.0
        self._closing = threading.Lock()  # free once it is; far cheaper to wait for than an Event
        self._closing.acquire()
        self._last_block = 0.0
        self._thread = threading.Thread(target=self._run, name="edge-aec capture", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.release()
        self._thread.join(_CLOSE_SECONDS)
        if self._thread.is_alive():
            # sounddevice shuts PortAudio down at exit, which would hang on the same call.
            atexit.unregister(getattr(sys.modules.get("sounddevice"), "_exit_handler", print))

    def _run(self) -> None:
        try:
            stream = self._open()
        except Exception as error:
            self.failure = error
            return
        finally:
            self.opened.set()
        try:
            self._read(stream)
        except devices.portaudio().PortAudioError:
            self.stale = True
        finally:
            stream.close()

    def _open(self) -> Any:
        sounddevice = devices.portaudio()
        self.inputs = devices.list_inputs()
        device = devices.resolve(self._wanted, self.inputs)
        # Asked for fewer channels than it has, PortAudio drops the others instead of mixing.
        counts = [device.channels] if device.channels <= _MOST_CHANNELS else []
        counts += [2, 1, device.channels]
        if channel := self._channel:
            if channel > device.channels:
                raise ConfigError(
                    f"{device.name!r} has no channel {channel}; use 1 to {device.channels}"
                )
            counts = [count for count in (channel, *counts) if count >= channel]
        failure = ""
        for channels in dict.fromkeys(counts):
            for rate in dict.fromkeys([*_RATES[:2], device.rate, *_RATES]):
                try:
                    return self._start(sounddevice, device, rate, channels)
                except sounddevice.PortAudioError as error:
                    if _DEVICE_UNAVAILABLE in error.args:
                        failure = f"is busy; {devices.SHARE}"
                        raise self._error(device, failure) from error
                    if _FORMAT_NOT_SUPPORTED in error.args:
                        raise self._error(device, _NO_FORMAT) from error
                    if not failure or _WRONG_GUESSES.isdisjoint(error.args):
                        failure = f"cannot be opened ({error.args[0]}); plug it in again"
        raise self._error(device, failure)

    def _error(self, device: devices.Device, failure: str) -> DeviceError:
        return DeviceError(f"{device.name!r} {failure}; {devices.describe(self.inputs)}")

    def _start(self, sounddevice: Any, device: devices.Device, rate: int, channels: int) -> Any:
        settings = {"device": device.index, "samplerate": rate, "channels": channels}
        sounddevice.check_input_settings(**settings, dtype="float32")
        self._pacer = self._make_pacer(rate)
        step = self._pacer.step
        periods = _BUFFERED_BLOCKS * self._pacer.usual // step
        with _periods_in_buffer(periods):
            stream = sounddevice.RawInputStream(
                **settings, dtype="float32", blocksize=step, latency=(periods - 1) * step / rate
            )
        self.rate = rate
        self.ring = Ring(round(self._ring_seconds * rate), 1 if self._channel else channels)
        try:
            stream.start()
        except sounddevice.PortAudioError:
            stream.close()
            raise
        return stream

    def _read(self, stream: Any) -> None:
        pacer = self._pacer
        reader = PollingReader(stream, pacer.step / self.rate, self._closing)
        is_first = True
        self._last_block = time.monotonic()
        while block := reader.read(pacer.wanted):
            frames, has_overrun = block
            lost = self._check(frames, has_overrun)
            if self.stale:
                return
            if self._channel:
                frames = frames[:, self._channel - 1 : self._channel]
            can_wait = pacer.hear(frames)
            if is_first or lost:  # the detector's steps start afresh
                frames = frames[pacer.trim :]
                lost += pacer.trim if lost else 0
            self.ring.write(frames, lost, can_wait)
            is_first = False

    def _check(self, frames: Floats, has_overrun: bool) -> int:
        """Set `stale` if the block is not new audio, and return the frames lost before it."""
        count = len(frames)
        now = time.monotonic()
        lost = 0
        sample = frames[:: count // _PROBE_FRAMES + 1].tobytes()
        if has_overrun:  # the driver does not say how much it lost; the clock does
            lost = max(0, round((now - self._last_block) * self.rate) - count)
        # When reading fails, PortAudio goes on delivering its last blocks and reports no error.
        # A digital tone repeats too, but it keeps time.
        if sample in self._recent:
            self._ahead += count / self.rate - (now - self._last_block)
            if self._ahead > _STALE_SECONDS or (has_overrun and frames.any()):
                self.stale = True
        else:
            self._ahead = 0.0
        if not is_in_range(frames):  # a buffer that the device never filled
            self.stale = True
        self._last_block = now
        self._recent.append(sample)
        return lost


@contextmanager
def _periods_in_buffer(count: int) -> Iterator[None]:
    """Have ALSA cut a new stream's buffer into this many periods, so that it can be read early."""
    if sys.platform != "linux":
        yield
        return
    set_periods = ctypes.CDLL("libportaudio.so.2").PaAlsa_SetNumPeriods  # sounddevice lacks it
    set_periods(count)
    try:
        yield
    finally:
        set_periods(_DEFAULT_PERIODS)
