import io
import struct
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr

import edge_aec
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from tests.helpers import assert_one_line, assert_well_formed, json_lines, run, started

CODECS = {"mp3": "libmp3lame", "m4a": "aac", "opus": "libopus"}


def save(path, samples, rate=48_000, channels=2, subtype=None, **options):
    audio = np.tile(soxr.resample(samples, 16_000, rate)[:, None], channels)
    if path.suffix[1:] not in CODECS:
        soundfile.write(path, audio, rate, subtype, **options)
        return path
    with av.open(str(path), "w", options=options) as file:
        stream = file.add_stream(CODECS[path.suffix[1:]], rate)
        frame = av.AudioFrame.from_ndarray(audio.reshape(1, -1), "flt", "stereo")
        frame.sample_rate = rate
        frame.pts = 0
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wav", {"rate": 8000, "channels": 1, "subtype": "ULAW"}),
        ("a.wav", {"rate": 11_025, "subtype": "PCM_U8"}),
        ("a.wav", {"rate": 44_100, "channels": 6, "subtype": "PCM_24", "format": "WAVEX"}),
        ("a.WAV", {"rate": 192_000, "subtype": "PCM_32"}),
        ("a.wav", {"subtype": "FLOAT"}),
        ("a.wav", {"subtype": "DOUBLE", "format": "RF64"}),
        ("a.wav", {"subtype": "IMA_ADPCM"}),
        ("really flac.wav", {"format": "FLAC"}),
        *((f"a.{suffix}", {}) for suffix in ("flac", "ogg", "aiff", *CODECS)),
    ],
)
def test_every_format_gives_the_same_sound(tmp_path, alarm, name, options):
    path = save(tmp_path / name, alarm, **options)
    samples = read_all(AudioFile(path))
    assert len(samples) == pytest.approx(len(alarm), abs=1000)
    assert samples.std() == pytest.approx(alarm.std(), rel=0.15)
    start = next(event for event in edge_aec.detect(path) if event.label == "smoke_alarm")
    assert start.onset == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_joined_files_are_read_whole(tmp_path, alarm, suffix):
    parts = [save(tmp_path / f"{i}.{suffix}", alarm).read_bytes() for i in range(2)]
    (tmp_path / "joined").write_bytes(b"".join(parts))
    assert len(read_all(AudioFile(tmp_path / "joined"))) == pytest.approx(2 * len(alarm), abs=3000)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_recorder_that_never_wrote_the_length(tmp_path, scene_file, size):
    data = bytearray(scene_file.read_bytes())
    struct.pack_into("<I", data, 4, min(size + 36, 0xFFFFFFFF))
    struct.pack_into("<I", data, 40, size)
    (tmp_path / "a.wav").write_bytes(data)
    assert len(read_all(AudioFile(tmp_path / "a.wav"))) == 20 * 16_000


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", *CODECS])
def test_a_truncated_file_gives_its_events_and_one_line(tmp_path, scene, suffix):
    options = {"movflags": "faststart"} if suffix == "m4a" else {}
    path = save(tmp_path / f"a.{suffix}", scene, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    result = run("detect", path, "--format", "jsonl")
    assert_one_line(result, 1, path.name, "truncated")
    assert_well_formed(json_lines(result.stdout))
    assert "doorbell" in result.stdout


def wav_bytes(samples, rate=16_000):
    soundfile.write(file := io.BytesIO(), samples, rate, "FLOAT", format="WAV")
    return file.getvalue()


BAD = {
    "nothing.wav": (b"", "empty"),
    "header.wav": (wav_bytes(np.zeros(0)), "empty"),
    "half a header.wav": (wav_bytes(np.zeros(9))[:30], "truncated"),
    "nan.wav": (wav_bytes(np.full(16_000, np.nan)), "NaN"),
    "slow.wav": (wav_bytes(np.zeros(9), rate=3), "sample rate"),
    "notes.wav": (b"milk, eggs, batteries for the smoke alarm\n", "not audio"),
    "noise.mp3": (np.random.default_rng(0).bytes(50_000), "not audio"),
    "playlist.m4a": (b"ffconcat version 1.0\nfile other.wav\n", "not audio"),
}


@pytest.mark.parametrize("name", BAD)
@pytest.mark.parametrize("command", ["detect", "tag"])
def test_a_bad_file_gets_one_line_and_the_rest_still_run(tmp_path, scene_file, command, name):
    (tmp_path / name).write_bytes(BAD[name][0])
    result = run(command, tmp_path / name, scene_file)
    assert_one_line(result, 1, name, BAD[name][1])
    assert "Smoke alarm" in result.stdout


@pytest.mark.parametrize("frames", [1, 500, 20_000])
def test_a_very_short_file(tmp_path, frames):
    soundfile.write(path := tmp_path / "a.wav", np.zeros(frames), 48_000)
    assert edge_aec.detect(path) == []
    assert all(0 <= score < 0.5 for score in edge_aec.tag(path).values())


def test_a_missing_file(tmp_path):
    with pytest.raises(edge_aec.EdgeAecError, match=r"gone\.wav: No such file"):
        edge_aec.detect(tmp_path / "gone.wav")


@pytest.mark.parametrize("suffix", ["wav", "flac"])
def test_memory_does_not_grow_with_length(tmp_path, scene, model, suffix):
    soundfile.write(path := tmp_path / f"long.{suffix}", np.tile(scene, 30), 16_000)
    tracemalloc.start()
    events = edge_aec.detect(path, model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "knock" in started(events)
    assert peak < 8 << 20  # the audio is 38 MB
