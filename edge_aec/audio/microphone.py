"""A microphone as a source, watched for stalls."""

from collections.abc import Generator
from concurrent.futures import wait

from edge_aec.audio import devices
from edge_aec.audio.capture import Capture
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, Block
from edge_aec.errors import ConfigError, DeviceError

OPEN_SECONDS = 10.0
STALL_SECONDS = 3.0


class Microphone:
    """`device` is an ALSA name (`hw:1`, `plughw:1,0`, `hw:CARD=Name`), an index or part of a name.

    Nothing is opened until it is listened to. `dropped` counts the seconds that were lost
    because the listener fell more than `buffer_seconds` behind, or the driver overran.
    """

    live = True

    def __init__(self, device: str | int | None = None, *, buffer_seconds: float = 10.0) -> None:
        if not 0.5 <= buffer_seconds <= 600:
            raise ConfigError(f"buffer_seconds is {buffer_seconds}; use 0.5 to 600")
        self.device, self.buffer_seconds = device, buffer_seconds
        self.name = "default" if device is None else str(device)
        self.dropped = 0.0

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        capture = Capture(self.device, seconds, self.buffer_seconds)
        try:
            waited = 0.0
            while not wait([capture.opened], POLL_SECONDS).done:
                if (waited := waited + POLL_SECONDS) >= OPEN_SECONDS:
                    raise self._stalled("it does not answer", capture)
                yield NOTHING_YET
            capture.opened.result()
            yield from self._read(capture)
        finally:
            capture.close()

    def _read(self, capture: Capture) -> Generator[Block, None, None]:
        # A stream that has stopped can still say that it is active, so count what arrives.
        waited = 0.0
        while True:
            samples, dropped = capture.ring.read(POLL_SECONDS)
            waited = 0.0 if len(samples) else waited + POLL_SECONDS
            if waited >= STALL_SECONDS:
                raise self._stalled(f"no audio for {STALL_SECONDS:.0f} s", capture)
            if capture.stale:
                raise self._stalled("it gives old or invalid audio", capture)
            self.dropped += dropped / capture.rate
            yield Block(samples, capture.rate, dropped)

    def _stalled(self, how: str, capture: Capture) -> DeviceError:
        return DeviceError(
            f"{self.name} has stalled: {how}; plug it in again or restart the sound server; "
            + devices.describe(capture.inputs)
        )
