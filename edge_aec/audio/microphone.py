"""A microphone as a source, watched for stalls. docs/design.md lists who catches which fault."""

from collections.abc import Generator
from functools import partial

from edge_aec.audio import devices
from edge_aec.audio.capture import Capture
from edge_aec.audio.pacing import Pacer
from edge_aec.audio.source import NOTHING_YET, POLL_SECONDS, STALL_SECONDS, Block, check_channel
from edge_aec.errors import ConfigError, DeviceError
from edge_aec.features import SAMPLE_RATE

OPEN_SECONDS = 10.0


class Microphone:
    """A microphone as a source.

    `device` is an ALSA name (`hw:1`, `plughw:1,0`, `hw:CARD=Name`), an index or part of a name.

    Its channels are mixed, unless `channel`, counted from 1, picks one. It is read every
    `wake_seconds`. If that is 0, it is read more often just after a sound begins than otherwise.

    Nothing is opened until it is listened to. `dropped` counts the seconds that were lost
    because the listener fell more than `buffer_seconds` behind, or the driver overran.
    """

    live = True

    def __init__(
        self,
        device: str | int | None = None,
        *,
        channel: int | None = None,
        buffer_seconds: float = 10.0,
        wake_seconds: float = 0.0,
    ) -> None:
        check_channel(channel)
        if not 0 <= wake_seconds <= min(1, buffer_seconds / 2):
            raise ConfigError(
                f"wake_seconds is {wake_seconds}; use 0 to 1, and half the buffer at most"
            )
        if not 0.5 <= buffer_seconds <= 600:
            raise ConfigError(f"buffer_seconds is {buffer_seconds}; use 0.5 to 600")
        self.device = device
        self.buffer_seconds = buffer_seconds
        self.channel = channel
        self.wake_seconds = wake_seconds
        self.name = "default" if device is None else str(device)
        self.dropped = 0.0
        self.lasting_name = device  # once it is open, one that outlasts a replug

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        make_pacer = partial(self.pacer, step_seconds=seconds)
        capture = Capture(self.device, self.channel, make_pacer, self.buffer_seconds)
        try:
            waited = 0.0
            while not capture.opened.wait(POLL_SECONDS):
                waited += POLL_SECONDS
                if waited >= OPEN_SECONDS:
                    raise self._stalled("it does not answer", capture)
                yield NOTHING_YET
            if capture.failure:
                raise capture.failure
            self.lasting_name = devices.lasting_name(self.device, capture.inputs)
            yield from self._read(capture, self.poll_seconds(seconds))
        finally:
            capture.close()

    def poll_seconds(self, step_seconds: float) -> float:
        """Return how long to wait for a block: long enough that only a late one costs a wake-up."""
        pacer = self.pacer(SAMPLE_RATE, step_seconds)
        return pacer.longest / SAMPLE_RATE + POLL_SECONDS

    def pacer(self, rate: int, step_seconds: float) -> Pacer:
        return Pacer(rate, step_seconds, self.wake_seconds, self.buffer_seconds / 3)

    def _read(self, capture: Capture, poll_seconds: float) -> Generator[Block, None, None]:
        # A stream that has stopped can still say that it is active, so count what arrives.
        waited = 0.0
        while True:
            timeout = POLL_SECONDS if waited else poll_seconds
            samples, dropped = capture.ring.read(timeout)
            waited = 0.0 if len(samples) else waited + timeout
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
