"""Files as recorders and cameras really leave them."""

import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import edge_aec
from edge_aec.audio import wav
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.errors import ConfigError
from edge_aec.utils.toml import load_toml
from tests.helpers import assert_one_line, json_lines, run, started

VIDEO = "-f lavfi -t 10 -i color=s=32x32:r=25"
TRAILERS = {
    "zeros": bytes(100_001),
    "erased flash": b"\xff" * 20_000,
    "ID3v1": b"TAG" + b"title".ljust(125),
    "ID3v2": b"ID3\3\0\0\0\0\x40\0" + b"x" * 8192,
    "APE": b"APETAGEX" + struct.pack("<4I8x", 2000, 32, 0, 0),
    "a chunk": b"LIST" + struct.pack("<I", 9000) + b"x" * 9000,
}


@pytest.fixture
def plain(alarm, tmp_path):
    soundfile.write(tmp_path / "plain.wav", alarm, 16_000)
    return tmp_path / "plain.wav"


@pytest.fixture
def ffmpeg(plain):
    def convert(name, arguments="-i plain.wav"):
        command = ["ffmpeg", "-nostdin", "-v", "error", *arguments.split(), name]
        subprocess.run(command, cwd=plain.parent, check=True)
        return plain.parent / name

    return convert


def seconds_in(path):
    return len(read_all(AudioFile(path))) / 16_000


def onsets(path):
    return [x.onset for x in edge_aec.detect(path) if (x.kind, x.label) == ("start", "alarm")]


def with_size(content, size):
    at = content.index(b"data") + 4
    changed = bytearray(content)
    struct.pack_into("<I", changed, 4, at + size - 4)
    struct.pack_into("<I", changed, at, size)
    return bytes(changed)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "ULAW", "FLOAT", "IMA_ADPCM"])
@pytest.mark.parametrize("size", [0, 2048, 20_001])
def test_audio_that_the_header_never_counted(alarm, tmp_path, subtype, size):
    soundfile.write(path := tmp_path / "a.wav", np.pad(alarm, (9000, 0)), 16_000, subtype)
    whole = read_all(AudioFile(path))
    path.write_bytes(with_size(path.read_bytes(), size))
    np.testing.assert_array_equal(read_all(AudioFile(path)), whole)


def test_a_header_that_counts_itself(plain):
    plain.write_bytes(with_size(plain.read_bytes(), plain.stat().st_size))
    assert seconds_in(plain) == 8


@pytest.mark.parametrize("size", [7, 4096, 1 << 20])
def test_recordings_that_follow_one_another_in_a_pipe(plain, size):
    one = with_size(plain.read_bytes()[:20_044], 20_000)
    content = one + TRAILERS["a chunk"] + one + bytes(12) + with_size(one, 2048)
    blocks = wav.decode(content[at : at + size] for at in range(0, len(content), size))
    samples = np.concatenate([block.samples for block in blocks])[:, 0]
    np.testing.assert_array_equal(samples, np.tile(read_all(AudioFile(plain))[:10_000], 3))


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "opus", "m4a", "aac", "aiff"])
def test_tags_and_padding_after_the_audio(ffmpeg, suffix):
    path = ffmpeg(f"a.{suffix}")
    content = path.read_bytes()
    expected = pytest.approx(seconds_in(path), abs=0.1 if suffix != "wav" else 0)
    for name, trailer in TRAILERS.items():
        path.write_bytes(content + trailer)
        assert seconds_in(path) == expected, name


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "opus", "ts", "mkv"])
@pytest.mark.parametrize("copy", [False, True])
def test_the_pieces_of_a_segmenting_recorder(ffmpeg, tmp_path, suffix, copy):
    source = f"{ffmpeg(f'whole.{suffix}').name} -c copy" if copy else "plain.wav"
    ffmpeg(f"piece%d.{suffix}", f"-i {source} -f segment -segment_time 3")
    assert sum(map(seconds_in, tmp_path.glob("piece*"))) == pytest.approx(8, abs=0.3)


def test_a_flac_file_that_holds_more_than_it_states(ffmpeg):
    content = bytearray((path := ffmpeg("a.flac")).read_bytes())
    content[22:26] = (4096).to_bytes(4)
    path.write_bytes(content)
    assert seconds_in(path) == 8


def test_an_ogg_file_that_stops_after_a_whole_page(ffmpeg):
    content = (path := ffmpeg("a.ogg")).read_bytes()
    path.write_bytes(content[: content.rindex(b"OggS")])
    assert 6.5 < seconds_in(path) <= 8


@pytest.mark.parametrize("suffix", ["flac", "m4a"])
def test_damage_in_the_middle_is_an_error(ffmpeg, suffix):
    content = bytearray((path := ffmpeg(f"a.{suffix}")).read_bytes())
    content[len(content) // 2 : len(content) // 2 + 3000] = np.random.default_rng(0).bytes(3000)
    path.write_bytes(content)
    with pytest.raises(edge_aec.AudioError, match="damaged"):
        seconds_in(path)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_big_endian_wav_is_its_twin(alarm, tmp_path, subtype):
    for endian in ("BIG", "LITTLE"):
        soundfile.write(tmp_path / f"{endian}.wav", alarm, 16_000, subtype, endian)
    np.testing.assert_array_equal(*(read_all(AudioFile(x)) for x in tmp_path.glob("*.wav")))


def test_a_folder_of_camera_exports(ffmpeg, tmp_path):
    names = [f"door.{x}" for x in ("MOV", "mkv", "avi", "ts", "flv", "mpg", "wmv")]
    for name in names:
        ffmpeg(name, f"{VIDEO} -i plain.wav -ar 44100")
    for name in ("a.jpg", "b.JPG", ".index"):
        (tmp_path / name).touch()
    result = run("detect", ".", "--format", "jsonl", cwd=tmp_path)
    heard = {x["source"] for x in json_lines(result.stdout) if x["label"] == "smoke_alarm"}
    assert heard == {f"./{name}" for name in [*names, "plain.wav"]}
    assert_one_line(result, 0, "passed over 3", "2 .jpg", "1 hidden")


def test_a_playlist_opens_no_other_file(plain, monkeypatch):
    monkeypatch.chdir(plain.parent)
    (path := plain.with_name("list.m4a")).write_text("ffconcat version 1.0\nfile plain.wav\n")
    with pytest.raises(edge_aec.AudioError, match="not audio"):
        seconds_in(path)


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
def test_the_default_track_is_heard(ffmpeg, suffix):
    tracks = "-f lavfi -t 8 -i anoisesrc=a=0.001 -i plain.wav -map 0 -map 1"
    path = ffmpeg(f"a.{suffix}", f"{tracks} -disposition:a:0 0 -disposition:a:1 default")
    assert "smoke_alarm" in started(edge_aec.detect(path))


@pytest.mark.parametrize("suffix", ["flv", "mkv", "ts"])
def test_audio_that_starts_after_its_video(ffmpeg, plain, suffix, caplog):
    path = ffmpeg(f"a.{suffix}", f"{VIDEO} -itsoffset 2 -i plain.wav -c:a aac")
    assert onsets(path)[0] == pytest.approx(onsets(plain)[0] + 2, abs=0.2)
    assert not caplog.records


@pytest.mark.parametrize("suffix", ["mka", "flv", "ts"])
def test_a_gap_in_the_timestamps_is_lost_audio(ffmpeg, suffix, caplog):
    twice = r"-stream_loop 1 -i plain.wav -af asetpts=PTS+gte(T\,7.9)*5/TB -c:a aac"
    path = ffmpeg(f"a.{suffix}", twice)
    assert onsets(path) == pytest.approx([0.5, 13.5], abs=0.4)
    assert "5.00 s of audio lost" in caplog.text


@pytest.mark.parametrize(("stamps", "most_gaps"), [("PTS*1.5", 1), ("PTS+400*sin(N)", 0)])
def test_bad_timestamps_do_not_chop_the_audio(ffmpeg, stamps, most_gaps):
    path = ffmpeg("a.mka", f"-i plain.wav -af asetpts={stamps} -c:a pcm_s16le")
    assert sum(block.dropped > 0 for block in AudioFile(path).blocks(1)) <= most_gaps
    assert "smoke_alarm" in started(edge_aec.detect(path))


@pytest.mark.parametrize("name", ["a.ac3", "a.m4a", "a.ogg", "a.flac"])
def test_surround_sound(ffmpeg, name):
    for speaker in ("FC", "BR"):
        path = ffmpeg(speaker + name, f"-i plain.wav -af pan=5.1|{speaker}=c0 -ar 48000")
        assert "smoke_alarm" in started(edge_aec.detect(path)), speaker


def test_a_live_pipe_that_ends_says_so(plain):
    result = run("listen", "--input", "-", input=plain.read_bytes())
    assert_one_line(result, 0, b"its audio has ended")


def test_a_pipe_goes_on_past_the_2_gib_that_arecord_states(plain):
    header = with_size(plain.read_bytes()[:44], 1 << 31)
    blocks = wav.decode(iter([header, *[bytes(1 << 20)] * 2049]))
    assert sum(len(block.samples) for block in blocks) == 2049 << 19


def test_a_missing_libsndfile_is_named(ffmpeg, tmp_path, monkeypatch):
    path = ffmpeg("a.wav", "-i plain.wav -c:a pcm_s24le")
    (tmp_path / "soundfile.py").write_text("raise OSError('sndfile library not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "soundfile")
    with pytest.raises(edge_aec.AudioError, match="install libsndfile1"):
        seconds_in(path)


def test_toml_that_is_nested_too_deeply(tmp_path):
    (tmp_path / "c.toml").write_text("a = " + "[" * 5000 + "]" * 5000)
    with pytest.raises(ConfigError, match="nested too deeply"):
        load_toml(tmp_path / "c.toml")
