"""Keeps a loudspeaker's monitor from passing for a microphone.

PulseAudio offers what each output plays as one more input, its monitor. It makes that the default
when there is no microphone, and moves a running stream to it when the microphone is unplugged.
"""

import os
import uuid
from collections.abc import Generator
from contextlib import closing
from typing import Any

from edge_aec.audio.source import Block, Source
from edge_aec.errors import ConfigError, DeviceError

_MARK = "edge-aec.daemon"
_DAEMON = uuid.uuid4().hex  # process ids repeat from one container to the next


class MonitorGuard:
    """A microphone that is read through PulseAudio, and fails rather than give a monitor's audio.

    The server is asked after each block is recorded and before it is passed on.
    """

    live = True

    def __init__(self, microphone: Source) -> None:
        try:
            import pulsectl
        except (ImportError, OSError) as error:
            fix = "install libpulse0, and edge-aec with its `pulse` extra"
            raise ConfigError(f"`refuse_monitor` cannot ask PulseAudio; {fix}") from error
        self._pulsectl = pulsectl
        self._microphone = microphone
        self.name = microphone.name
        # libpulse marks every stream of this process and its children with it.
        os.environ["PULSE_PROP"] = f"{os.environ.get('PULSE_PROP', '')} {_MARK}={_DAEMON}"

    def blocks(self, seconds: float) -> Generator[Block, None, None]:
        pulsectl = self._pulsectl
        try:
            with (
                pulsectl.Pulse("edge-aec", connect=False) as server,
                closing(self._microphone.blocks(seconds)) as blocks,
            ):
                server.connect(autospawn=False)
                microphones: set[int] = set()
                for block in blocks:
                    if len(block.samples):
                        _check_streams(server, microphones)
                    yield block
        except (pulsectl.PulseError, pulsectl.PulseDisconnected) as error:
            raise DeviceError("PulseAudio does not answer; check that it is running") from error


def _check_streams(server: Any, microphones: set[int]) -> None:
    """Raise if a stream of this daemon records a monitor. `microphones` are known not to be one."""
    for stream in server.source_output_list():
        if stream.proplist.get(_MARK) == _DAEMON and stream.source not in microphones:
            if server.source_info(stream.source).monitor_of_sink_name:
                raise DeviceError(
                    "the input is a loudspeaker's monitor, not a microphone; "
                    "plug a microphone in, and choose it in the audio settings"
                )
            microphones.add(stream.source)
