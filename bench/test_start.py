"""Cold start and peak memory of `listen`, beside the least that listens with YAMNet.

Both open the same virtual 48 kHz stereo microphone, and stop when its first 160 ms has arrived.
YAMNet then runs once, although it would really have to wait for a whole window.
"""

import statistics

import pytest

from edge_aec.benchmark.process import Script, cli_script, run_python
from tests.rig import microphones

# Its arguments: the model, the frames in a block, and the number of blocks.
YAMNET = """
import sys, numpy, sounddevice, soxr
from ai_edge_litert.interpreter import Interpreter
yamnet = Interpreter(sys.argv[1], num_threads=1)
yamnet.allocate_tensors()
resampler = soxr.ResampleStream(48000, 16000, 1)
source, sink = (x[0]["index"] for x in (yamnet.get_input_details(), yamnet.get_output_details()))
block, window, mix = int(sys.argv[2]), numpy.zeros(15600, "f4"), numpy.full(2, 0.5, "f4")
with sounddevice.InputStream(48000, block, "hw:1", 2, "float32") as microphone:
    for _ in range(int(sys.argv[3])):
        samples = resampler.resample_chunk(microphone.read(block)[0] @ mix)
        window = numpy.concatenate([window[len(samples) :], samples])
        yamnet.set_tensor(source, window)
        yamnet.invoke()
        yamnet.get_tensor(sink).argmax()
"""
ROUNDS = 15


def test_start(request, audio, tmp_path, note):
    yamnet_path = request.config.getoption("--yamnet")
    if not yamnet_path.exists():
        pytest.skip("give --yamnet PATH")
    usb = microphones.UsbMicrophones(microphones.build_plugin(tmp_path), tmp_path)
    usb.plug_in("USB Mic", 1, audio[:16_000])
    (config := tmp_path / "c.toml").write_text("board.wake_seconds = 0.16")
    listen = "listen", "--config", str(config), "--device", "hw:1"
    listen += "--duration", "0.03", "--backend"
    scripts = {"YAMNet": Script(YAMNET, [str(yamnet_path), "7680", "1"])} | {
        x: cli_script(*listen, x) for x in ("tflite", "onnx")
    }
    rounds = [[run_python(x, usb.env) for x in scripts.values()] for _ in range(ROUNDS)]
    for name, runs in zip(scripts, zip(*rounds, strict=True), strict=True):
        seconds, peak = map(statistics.median, zip(*runs, strict=True))
        note(f"start of {name}: {seconds:.3f} s, with the 0.16 s of audio; {peak:.1f} MiB")
