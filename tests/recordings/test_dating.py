import os
import struct
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import av
import numpy as np
import pytest
import soundfile

from edge_aec import ConfigError
from edge_aec.history.clock import local_time
from edge_aec.recordings.dating import DatingOptions, date_files
from edge_aec.recordings.names import read_names, read_with_format

NOW = datetime(2027, 1, 20, tzinfo=UTC)
BERLIN = ZoneInfo("Europe/Berlin")


def readings(*names):
    return [sorted({x.moment.isoformat(" ") for x in own}) for own in read_names(names, NOW)]


@pytest.mark.parametrize(
    "name",
    [
        "20270113_213012.WAV",
        "VID_20270113_213012.mp4",
        "S4A09876_20270113_213012_000.wav",
        "cam_01_02_20270113213012_20270113220000.dav",
        "RecM01_20270113_213012_213112_6D28808_1A468F9.mp4",
        "2027_0113_213012_001F.MP4",
        "2027-01-13 21.30.12.m4a",
        "2027-01-13T21:30:12.345.flac",
        "2027-01-13-21-30-12.wav",
        "2027-1-13_21h30m12s.wav",
        "2027-01-13-birdnet-21:30:12.wav",
        "Recording 2027-01-13 at 9.30.12\u202fPM.m4a",
        "20270113-213012-0001.wav",
        "13.01.2027 21-30-12 (2).mp3",
        "Porch 1-13-2027, 9.30.12pm.mp4",
        "13 Jan 2027 21.30.12.wav",
        "January 13, 2027 at 21_30_12.wav",
        "270113-213012.WAV",
        "/cams/2027-01-13/21.30.12-21.31.00[M].dav",
        "/cams/2027/01/13/213012.wav",
    ],
)
def test_the_usual_spellings(name):
    assert readings(name) == [["2027-01-13 21:30:12"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("270113_2130.MP3", ["2027-01-13 21:30:00"]),
        ("2027-01-13_21-30_01.wav", ["2027-01-13 21:30:00"]),
        ("2027-01-13 12.05 AM.wav", ["2027-01-13 00:05:00"]),
        ("PXL_20270113_213012345.mp4", ["2027-01-13 21:30:12+00:00"]),
        ("20270113T213012Z.wav", ["2027-01-13 21:30:12+00:00"]),
        ("20270113T213012-0330.wav", ["2027-01-13 21:30:12-03:30"]),
        ("2027-01-13_21-30-12+0100.wav", ["2027-01-13 21:30:12+01:00"]),
        ("2027-01-13 21.30.12 GMT+2.wav", ["2027-01-13 21:30:12+02:00"]),
        ("door-1799875812.mp4", ["2027-01-13 21:30:12+00:00"]),
        ("01-02-2027_21-30-12.wav", ["2027-01-02 21:30:12", "2027-02-01 21:30:12"]),
        ("261225_213012.wav", ["2025-12-26 21:30:12", "2026-12-25 21:30:12"]),
        ("AUD-20270113-WA0012.opus", []),
        ("270113_0001.wav", []),
        ("2027-01-13_track_0012.wav", []),
        ("2027-01-13.wav", []),
        ("20270113_253012.wav", []),
        ("/2027-01-13_21-30-12/REC001.wav", []),
        ("call 1202555014.wav", []),
    ],
)
def test_zones_doubts_and_numbers_that_are_no_times(name, expected):
    assert readings(name) == [expected]


def test_names_that_are_spelt_alike_are_meant_alike():
    assert readings("12-01-2027 10.00.wav", "13-01-2027 10.00.wav")[0] == ["2027-01-12 10:00:00"]
    assert readings("270113_0009.wav", "270113_0010.wav") == [[], []]
    (reading,) = read_with_format("/a/x 01-02-27_0001 y.wav", "%m-%d-%y_%H%M")
    assert reading.moment == datetime(2027, 1, 2, 0, 1)
    with pytest.raises(ConfigError, match="whole date"):
        read_with_format("a.wav", "%H%M")


def wav(path, seconds=1, comment=None):
    with soundfile.SoundFile(path, "w", 1000, 1, "PCM_U8") as file:
        if comment:
            file.comment = comment
        file.write(np.zeros(1000 * seconds))
    return path


def video(path, seconds=1, **tags):
    with av.open(path, "w", options={"movflags": "use_metadata_tags"}) as container:
        container.metadata.update(tags)
        track = container.add_stream("pcm_s16le", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * seconds), "i2"), "s16", "mono")
        frame.sample_rate = 8000
        container.mux([*track.encode(frame), *track.encode(None)])
    return path


def dated(*paths, **options):
    result = date_files(list(map(str, paths)), DatingOptions(BERLIN, **options))
    starts = [f"{local_time(x.start, BERLIN):%m-%d %H:%M%z} {x.evidence}" for x in result.files]
    return starts + result.refusals


def test_metadata(tmp_path):
    moth = "Recorded at 21:30:12 13/01/2027 (UTC) by AudioMoth 24"
    bext = bytes(320) + b"2027-01-1322:30:12" + bytes(264)
    plain = wav(tmp_path / "plain.wav").read_bytes()
    size = struct.pack("<I", len(plain) + len(bext))
    chunk = b"bext" + struct.pack("<I", len(bext)) + bext
    (tmp_path / "ZOOM1.wav").write_bytes(b"RIFF" + size + b"WAVE" + chunk + plain[12:])
    apple = {"com.apple.quicktime.creationdate": "2027-01-13T16:30:12-0500"}
    found = dated(
        wav(tmp_path / "20270113_213012.wav", 3600, moth),  # named in UTC
        tmp_path / "ZOOM1.wav",
        video(tmp_path / "a.mov", creation_time="2027-01-13T21:30:12Z"),
        video(tmp_path / "b.mov", creation_time="2027-01-19T00:00:00Z", **apple),
    )
    assert found == ["01-13 22:30+0100 its metadata"] * 4
    assert "neither name nor metadata" in dated(tmp_path / "plain.wav")[0]
    assert "neither name nor metadata" in dated(wav(tmp_path / "20000101_000010.wav"))[0]


def test_a_name_and_metadata_together(tmp_path):
    end = {"creation_time": "2027-01-02T21:35:00Z", "com.android.version": "16"}
    assert dated(video(tmp_path / "01-02-2027 22.30.mov", 300, **end)) == [
        "01-02 22:30+0100 its name"
    ]
    assert "may begin at" in dated(video(tmp_path / "a.mov", 300, **end))[0]
    clash = video(tmp_path / "20270102_213500.mov", creation_time="2027-01-02T21:35:00Z")
    assert "--date-from" in dated(clash)[0]
    assert dated(clash, only="name") == ["01-02 21:35+0100 its name"]
    assert dated(clash, only="metadata") == ["01-02 22:35+0100 its metadata"]


def test_the_hours_that_come_twice_or_never(tmp_path):
    twice = wav(tmp_path / "20261025_020000.wav", 1800)
    assert "+02:00 or 2026-10-25 02:00:00+01:00" in dated(twice)[0]
    names = "20261025_013000", "20261025_023000", "20261025_030000"
    before, late, after = (wav(tmp_path / f"{name}.wav", 1800) for name in names)
    assert dated(before, twice, late)[2].startswith("10-25 02:30+0200")
    assert dated(twice, late, after)[0].startswith("10-25 02:00+0100")
    assert (
        sum("may begin" in x for x in dated(before, twice, wav(tmp_path / f"b{twice.name}", 9)))
        == 2
    )
    os.utime(twice, (0, datetime(2026, 10, 25, 1, 30, tzinfo=UTC).timestamp()))
    assert dated(twice) == ["10-25 02:00+0100 its name and the time of its last change"]
    assert "is skipped" in dated(wav(tmp_path / "20260329_023000.wav"))[0]
    with pytest.raises(ConfigError, match="comes twice"):
        dated(twice, start=datetime(2026, 10, 25, 2, 30))


def test_a_start_for_numbered_files(tmp_path):
    paths = [wav(tmp_path / f"REC{number}.wav", 3600) for number in (10, 9)]
    start = datetime(2026, 3, 29, 1, 30)
    with pytest.raises(ConfigError, match="--consecutive"):
        dated(*paths, start=start)
    files, _ = date_files(list(map(str, paths)), DatingOptions(BERLIN, start, consecutive=True))
    assert [(x.path[-6:], f"{local_time(x.start, BERLIN):%H:%M}") for x in files] == [
        ("C9.wav", "01:30"),
        ("10.wav", "03:30"),
    ]
