"""CPU of `detect` and of YAMNet on an hour of real sound, with start-up and decoding for both.

Usage: python -m bench.files [--minutes N] [--model PATH] [--yamnet PATH] [--corpus PATH]
"""

import resource
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

from bench import inputs
from edge_aec.benchmark.process import Script, cli_script, run_python
from edge_aec.features import SAMPLE_RATE
from edge_aec.lab.datasets.clip import read_start
from edge_aec.lab.datasets.manifest import read_manifest
from experiments.markdown import table

PIECE_SECONDS = 300  # of clips back to back, which is repeated
FILES = {
    "16 kHz mono WAV": ("wav", 16_000, 1),
    "44.1 kHz stereo WAV": ("wav", 44_100, 2),
    "44.1 kHz stereo FLAC": ("flac", 44_100, 2),
    "44.1 kHz stereo MP3": ("mp3", 44_100, 2),
}
# The least that runs YAMNet over a file, at a 0.48 s hop. Its arguments: the model and the file.
YAMNET = """
import sys, numpy, soundfile, soxr
from ai_edge_litert.interpreter import Interpreter
yamnet = Interpreter(sys.argv[1], num_threads=1)
yamnet.allocate_tensors()
source, sink = (x[0]["index"] for x in (yamnet.get_input_details(), yamnet.get_output_details()))
file = soundfile.SoundFile(sys.argv[2])
resampler = soxr.ResampleStream(file.samplerate, 16000, 1)
waiting, mix = numpy.zeros(0, "f4"), numpy.full(file.channels, 1 / file.channels, "f4")
while len(block := file.read(65536, "float32")):
    mono = block @ mix if file.channels > 1 else block
    mono = resampler.resample_chunk(mono) if file.samplerate != 16000 else mono
    waiting = numpy.concatenate([waiting, mono])
    while len(waiting) >= 15600:
        yamnet.set_tensor(source, waiting[:15600])
        yamnet.invoke()
        yamnet.get_tensor(sink).argmax()
        waiting = waiting[7680:]
"""
DECODING = """
import sys
from edge_aec.audio.files import AudioFile
for block in AudioFile(sys.argv[1]).blocks(1):
    pass
"""


def real_sound(corpus):
    clips = [clip for clip in read_manifest(corpus) if clip.split == "validation"]
    order = np.random.default_rng(0).permutation(len(clips))[:120]
    sound = np.concatenate([read_start(clips[i], 10 * SAMPLE_RATE) for i in order])
    return np.resize(sound, PIECE_SECONDS * SAMPLE_RATE)


def write(path, sound, rate, channels, repeats):
    left = 0.7 * soxr.resample(sound, SAMPLE_RATE, rate)
    right = 0.7 * left + 0.1 * np.roll(left, rate // 100)
    piece = np.stack([left, right][:channels], axis=1).clip(-1, 1)
    if path.suffix == ".mp3":  # slow to encode, but without a length its frames can be repeated
        with tempfile.TemporaryDirectory() as folder:
            soundfile.write(wav := Path(folder, "piece.wav"), piece, rate)
            options = "-b:a 128k -compression_level 9 -write_xing 0 -id3v2_version 0 -f mp3 -"
            command = ["ffmpeg", "-v", "error", "-i", wav, *options.split()]
            path.write_bytes(subprocess.check_output(command) * repeats)
        return
    with soundfile.SoundFile(path, "w", rate, channels, "PCM_16") as file:
        for _ in range(repeats):
            file.write(piece)


def cpu_seconds(script):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_python(script)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = inputs.parser(__doc__)
    parser.add_argument("--minutes", type=int, default=60, help="of each file, in fives")
    options = parser.parse_args()
    sound = real_sound(options.corpus)
    repeats = max(1, 60 * options.minutes // PIECE_SECONDS)
    rows = []
    for name, (suffix, rate, channels) in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, f"sound.{suffix}"), sound, rate, channels, repeats)
            ours = cpu_seconds(cli_script("detect", "--model", str(options.model), str(path)))
            theirs = cpu_seconds(Script(YAMNET, [str(options.yamnet), str(path)]))
            decoding = cpu_seconds(Script(DECODING, [str(path)]))
        rows.append(
            [name, f"{ours:.1f}", f"{decoding:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}x"]
        )
    title = f"{repeats * PIECE_SECONDS // 60} minutes of"
    header = (
        "`detect`, CPU seconds",
        "Its start-up and decoding alone",
        "YAMNet, CPU seconds",
        "Lead",
    )
    table([title, *header], rows)


if __name__ == "__main__":
    main()
