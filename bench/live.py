"""CPU of whole processes in real time, all at once, each on its own virtual microphone.

Usage: python -m bench.live [--minutes N] [--model PATH] [--yamnet PATH] [--corpus PATH]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import edge_aec
from bench import inputs
from bench.processes import loads, mib
from bench.test_start import YAMNET
from edge_aec.benchmark import rooms
from edge_aec.features import SAMPLE_RATE
from experiments.markdown import table
from tests.helpers import listening
from tests.rig import microphones, servers

BASELINE = "A minimal YAMNet listener, at a 0.48 s hop"
LISTEN = "`listen`"
EAGER = "`listen` with `wake_seconds = 0.16`"
DAEMON = "A daemon with MQTT, the history, the page and three taught sounds"
COPIES = 2  # of each, since one that happens to wake just after another finds warm caches


def start(name, folder, audio, options, broker, stack):
    """Start one listener, with a microphone that no other can see."""
    folder.mkdir()
    usb = microphones.UsbMicrophones(folder.parent / "usb_mic.so", folder)
    usb.plug_in("Mic", 1, audio)
    env = usb.env | {"XDG_STATE_HOME": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    if name == BASELINE:
        command = [sys.executable, "-c", YAMNET, options.yamnet, "23040", "9999"]
        process = stack.enter_context(subprocess.Popen(command, env=env))
        stack.callback(process.kill)
        return process
    flags = ["--model", options.model]
    if name == EAGER:
        (folder / "eager.toml").write_text("board.wake_seconds = 0.16")
        flags += ["--config", folder / "eager.toml"]
    if name == DAEMON:
        flags = ["--model", folder.parent / "taught.tflite", "--mqtt", broker.url]
        flags += ["--name", folder.name, "--web", 0, "--history", folder / "history.db"]
    listener = stack.enter_context(listening("--device", "hw:1", *flags, env=env))
    listener.logs("listening to")
    return listener.process


def stereo(audio):
    """Give each side a little noise of its own, as two capsules have."""
    noise = np.random.default_rng(0).standard_normal((len(audio), 2), np.float32)
    return audio[:, None] + 1e-4 * noise


def main():
    parser = inputs.parser(__doc__)
    parser.add_argument("--minutes", type=int, default=1)
    options = parser.parse_args()
    heard = inputs.real_rooms(options.corpus)
    names = [BASELINE, LISTEN, EAGER, DAEMON]
    with tempfile.TemporaryDirectory() as temporary, ExitStack() as stack:
        folder = Path(temporary)
        microphones.build_plugin(folder)
        taught = inputs.with_taught_sounds(edge_aec.Model.load(options.model), 3)
        (folder / "taught.tflite").write_bytes(taught.content)
        broker = servers.Mosquitto(folder).start()
        stack.callback(broker.kill)
        processes = []
        for name in names * COPIES:
            for audio in heard.values():
                own = folder / f"n{len(processes)}"
                shifted = np.roll(audio, len(processes) * SAMPLE_RATE // 7)
                processes.append(start(name, own, stereo(shifted), options, broker, stack))
        time.sleep(5)
        shape = COPIES, len(names), len(heard)
        percent = loads(processes, options.minutes * rooms.SECONDS).reshape(shape).mean(axis=0)
        assert all(process.poll() is None for process in processes), "a listener has ended"
        memory = np.reshape(list(map(mib, processes)), shape).mean(axis=(0, 2))
    rows = [
        [name, *(f"{x:.2f}" for x in own), *(f"{x:.1f}x" for x in percent[0] / own), f"{size:.0f}"]
        for name, own, size in zip(names, percent, memory, strict=True)
    ]
    header = ["Process", *(f"% of a core, {x}" for x in heard), *(f"Lead, {x}" for x in heard)]
    table([*header, "MiB"], rows)
    quiet, talk = percent[names.index(DAEMON)] / percent[names.index(LISTEN)]
    print(f"The daemon takes {quiet:.2f} times the CPU of `listen` when quiet, {talk:.2f} in talk.")


if __name__ == "__main__":
    main()
