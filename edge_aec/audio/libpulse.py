"""The few calls of libpulse that recording needs. PipeWire answers them too.

PortAudio reaches these servers only through ALSA's plugin, which lets them move a recording to a
speaker's monitor when the microphone is unplugged. No call here blocks beyond its timeout.
"""

import ctypes
import time
from collections.abc import Callable
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_void_p
from functools import cache
from typing import Any, NamedTuple

from edge_aec.audio.source import STALL_SECONDS
from edge_aec.errors import DeviceError

SAMPLE_BYTES = 4
_FLOAT32_LE = 5
_NO_AUTOSPAWN = 0x1
_DONT_MOVE = 0x200
_ADJUST_LATENCY = 0x2000
_CONTEXT_READY = 4  # the earlier states lead to it, and the later ones are failures
_STREAM_READY = 2  # likewise
_DEFAULT = 0xFFFFFFFF
_NO_SERVER = (
    "neither PipeWire nor PulseAudio answers; run as the user who owns the sound server, "
    "and check it with `pactl info`"
)


class _SampleSpec(ctypes.Structure):
    _fields_ = [("format", c_int), ("rate", c_uint32), ("channels", c_uint8)]


class _ChannelMap(ctypes.Structure):
    _fields_ = [("channels", c_uint8), ("map", c_int * 32)]


class _SourceInfo(ctypes.Structure):
    """The start of pa_source_info."""

    _fields_ = [
        ("name", c_char_p),
        ("index", c_uint32),
        ("description", c_char_p),
        ("spec", _SampleSpec),
        ("channel_map", _ChannelMap),
    ]


_SourceCallback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(_SourceInfo), c_int, c_void_p)
# Each function's result, and then its arguments.
_SIGNATURES: dict[str, list[Any]] = {
    "pa_mainloop_new": [c_void_p],
    "pa_mainloop_get_api": [c_void_p, c_void_p],
    "pa_mainloop_prepare": [c_int, c_void_p, c_int],
    "pa_mainloop_poll": [c_int, c_void_p],
    "pa_mainloop_dispatch": [c_int, c_void_p],
    "pa_mainloop_free": [None, c_void_p],
    "pa_context_new": [c_void_p, c_void_p, c_char_p],
    "pa_context_connect": [c_int, c_void_p, c_char_p, c_int, c_void_p],
    "pa_context_get_state": [c_int, c_void_p],
    "pa_context_get_source_info_list": [c_void_p, c_void_p, _SourceCallback, c_void_p],
    "pa_context_disconnect": [None, c_void_p],
    "pa_context_unref": [None, c_void_p],
    "pa_operation_unref": [None, c_void_p],
    "pa_stream_new": [c_void_p, c_void_p, c_char_p, c_void_p, c_void_p],
    "pa_stream_connect_record": [c_int, c_void_p, c_char_p, c_void_p, c_int],
    "pa_stream_get_state": [c_int, c_void_p],
    "pa_stream_get_device_name": [c_char_p, c_void_p],
    "pa_stream_peek": [c_int, c_void_p, c_void_p, c_void_p],
    "pa_stream_drop": [c_int, c_void_p],
    "pa_stream_unref": [None, c_void_p],
}


class ServerSource(NamedTuple):
    name: str
    description: str
    rate: int
    channels: int
    channel_map: bytes


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libpulse.so.0")
    except OSError as error:
        raise DeviceError("libpulse is missing; run `sudo apt install libpulse0`") from error
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


class Connection:
    """One connection to the user's sound server, with at most one recording."""

    def __init__(self) -> None:
        self._pulse = pulse = _library()
        self._stream = None
        self._loop = pulse.pa_mainloop_new()
        self._context = pulse.pa_context_new(pulse.pa_mainloop_get_api(self._loop), b"edge-aec")
        pulse.pa_context_connect(self._context, None, _NO_AUTOSPAWN, None)

    def close(self) -> None:
        self._pulse.pa_context_disconnect(self._context)
        if self._stream:
            self._pulse.pa_stream_unref(self._stream)
        self._pulse.pa_context_unref(self._context)
        self._pulse.pa_mainloop_free(self._loop)

    def sources(self) -> list[ServerSource]:
        pulse = self._pulse
        found = []
        ends = []

        def note(_context: int, pointer: Any, is_end: int, _data: int) -> None:
            if is_end:
                ends.append(is_end)
                return
            info = pointer.contents
            name, description = (x.decode() for x in (info.name, info.description or b""))
            spec = info.spec
            found.append(
                ServerSource(name, description, spec.rate, spec.channels, bytes(info.channel_map))
            )

        self._wait_until(lambda: pulse.pa_context_get_state(self._context) == _CONTEXT_READY)
        callback = _SourceCallback(note)
        if operation := pulse.pa_context_get_source_info_list(self._context, callback, None):
            pulse.pa_operation_unref(operation)
        self._wait_until(lambda: bool(ends))
        return found

    def record(self, source: ServerSource, block_bytes: int, buffer_bytes: int) -> None:
        """Ask for a source's audio as float32, at its own rate and with its own channels."""
        pulse = self._pulse
        spec = _SampleSpec(_FLOAT32_LE, source.rate, source.channels)
        self._stream = pulse.pa_stream_new(
            self._context, b"sounds", byref(spec), source.channel_map
        )
        if not self._stream:
            raise DeviceError(f"{source.name} has a format that libpulse refuses; choose another")
        sizes = (c_uint32 * 5)(buffer_bytes, _DEFAULT, _DEFAULT, _DEFAULT, block_bytes)
        flags = _DONT_MOVE | _ADJUST_LATENCY
        pulse.pa_stream_connect_record(self._stream, source.name.encode(), sizes, flags)

    def read(self, source: ServerSource, timeout: float) -> bytes:
        """Return the audio that has arrived. Raise EOFError once the source has gone."""
        pulse = self._pulse
        self._dispatch(timeout)
        state = pulse.pa_stream_get_state(self._stream)
        if state < _STREAM_READY:
            return b""
        if state > _STREAM_READY:
            raise EOFError
        # Asked for a source that has just gone, PipeWire gives another.
        if pulse.pa_stream_get_device_name(self._stream) != source.name.encode():
            raise EOFError
        parts = []
        start = c_void_p()
        size = c_size_t()
        while not pulse.pa_stream_peek(self._stream, byref(start), byref(size)) and size.value:
            parts.append(ctypes.string_at(start, size.value) if start else bytes(size.value))
            pulse.pa_stream_drop(self._stream)
        return b"".join(parts)

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + STALL_SECONDS
        while not is_done():
            left = deadline - time.monotonic()
            if left <= 0 or self._pulse.pa_context_get_state(self._context) > _CONTEXT_READY:
                raise DeviceError(_NO_SERVER)
            self._dispatch(left)

    def _dispatch(self, timeout: float) -> None:
        pulse = self._pulse
        pulse.pa_mainloop_prepare(self._loop, round(1e6 * timeout))
        if pulse.pa_mainloop_poll(self._loop) < 0:
            raise DeviceError(_NO_SERVER)
        pulse.pa_mainloop_dispatch(self._loop)
