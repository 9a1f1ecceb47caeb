"""Days of audio through the daemon, as fast as it goes, with nobody taking its events.

Usage: python -m bench.soak [DAYS]   (default 7)

Stdout never accepts a line, and neither the broker nor the webhook answers.
"""

import re
import socket
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from edge_aec import Event, Model
from edge_aec.audio.source import Block
from edge_aec.config import Config, HistoryConfig, MqttConfig, WebConfig
from edge_aec.features import SAMPLE_RATE
from edge_aec.service.assembly import build_daemon
from edge_aec.service.sinks.base import Sink, StdoutSink
from edge_aec.synthesis import demo

SCENE = demo.SECONDS * SAMPLE_RATE
WARM = (
    15  # scenes: by then the audio history is full, and the network's memory of the start has faded
)


def resident_mib() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


class RepeatedScene:
    name = "loop"
    live = True

    def __init__(self, scenes: int) -> None:
        self._scenes = scenes
        self.memory = []

    def blocks(self, seconds: float) -> Iterator[Block]:
        parts = demo.scene().reshape(-1, 5 * round(seconds * SAMPLE_RATE), 1)
        for number in range(self._scenes):
            yield from (Block(part, SAMPLE_RATE) for part in parts)
            if number % 1000 == WARM or number == self._scenes - 1:
                self.memory.append(resident_mib())


class KnockCounter(Sink):
    """Counts the knocks by their place in the scene, in samples."""

    def __init__(self) -> None:
        super().__init__("counter")
        self.places = Counter()
        self.kinds = Counter()

    def deliver(self, events: list[Event]) -> None:
        for event in events:
            self.kinds[event.kind] += 1
            if (event.kind, event.label) == ("start", "knock"):
                self.places[round(event.onset * SAMPLE_RATE) % SCENE] += 1


def main(days: float) -> None:
    scenes = round(days * 86_400 / demo.SECONDS)
    source = RepeatedScene(scenes)
    counter = KnockCounter()
    never = threading.Event()
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        config = Config(
            state_folder=folder,
            mqtt=MqttConfig(f"mqtt://{address}"),
            webhooks=[f"http://{address}"],
            history=HistoryConfig(),
            web=WebConfig("0"),
        )
        with build_daemon(
            config, Model.load(), StdoutSink(lambda _: never.wait()), source
        ) as daemon:
            daemon.sinks = [*daemon.sinks, counter]
            daemon.run(threading.Event())
    print(f"{days:g} days: the clock reads {daemon.workers[0].seconds} s; {dict(counter.kinds)}")
    print(f"{scenes} knocks, by their onset in the scene: {dict(counter.places)}")
    print(f"memory: {source.memory[0]:.1f} MiB once warm, and at most {max(source.memory):.1f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 7)
