"""Every form in which a program can hand over audio or a model."""

import asyncio
import io
import multiprocessing
import subprocess
import threading
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import edge_aec
from edge_aec import AudioError, ConfigError, Model
from tests.helpers import assert_well_formed, started
from tests.homes import recording, warble


def unnamed(events):
    return [replace(event, source="") for event in events]


@pytest.fixture(scope="module")
def samples(scene_file):
    return soundfile.read(scene_file, dtype="int16")[0]


@pytest.fixture(scope="module")
def expected(scene_file):
    events = unnamed(edge_aec.detect(scene_file))
    assert events
    return events


def test_arrays_and_raw_bytes(samples, expected, scene_file):
    stereo = np.stack([samples, samples], axis=1)
    for audio, channels in (
        (samples, 1),
        (samples / 32768, 1),
        (stereo, 1),
        (stereo.ravel(), 2),
        (samples.tobytes(), 1),
        (io.BytesIO(stereo.tobytes()), 2),
        (iter(np.array_split(samples, 7)), 1),
        (scene_file.read_bytes(), 2),  # its header wins
    ):
        assert unnamed(edge_aec.detect(audio, sample_rate=16_000, channels=channels)) == expected
    assert edge_aec.tag(samples, sample_rate=16_000) == edge_aec.tag(scene_file)


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3"])
def test_a_files_content_in_any_form(alarm, tmp_path, suffix):
    soundfile.write(path := tmp_path / f"a.{suffix}", alarm, 16_000)
    expected = edge_aec.detect(path)
    assert expected
    with path.open("rb") as file:
        file.read()  # as after writing it
        assert edge_aec.detect(file) == expected
        assert not file.closed
    assert unnamed(edge_aec.detect(path.read_bytes())) == unnamed(expected)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as pipe:
        assert unnamed(edge_aec.detect(pipe.stdout)) == unnamed(expected)


def test_an_async_generator_and_a_stream(samples, expected):
    async def reusing_one_buffer():
        buffer = np.empty(1600, np.int16)
        for part in samples.reshape(-1, 1600):
            buffer[:] = part
            yield buffer

    async def collect(source):
        async with edge_aec.alisten(source, sample_rate=16_000) as events:
            return unnamed([event async for event in events])

    async def main():
        stream = asyncio.StreamReader(limit=16)
        stream.feed_data(samples.tobytes())
        stream.feed_eof()
        return await collect(reusing_one_buffer()), await collect(stream)

    assert asyncio.run(main()) == (expected, expected)


def test_a_generator_that_fails_ends_its_events_and_one_that_waits_is_cancelled(alarm):
    found = []

    async def failing():
        yield alarm
        raise KeyError("lost")

    async def waiting():
        yield alarm
        try:
            await asyncio.Event().wait()
        finally:
            found.append("cancelled")

    async def main():
        with pytest.raises(KeyError, match="lost"):  # noqa: PT012
            async with edge_aec.alisten(failing(), sample_rate=16_000) as events:
                async for event in events:
                    found.append(event)
        assert "smoke_alarm" in started(found)
        assert_well_formed(found)
        async with edge_aec.alisten(waiting(), sample_rate=16_000) as events:
            await anext(events)

    asyncio.run(asyncio.wait_for(main(), 60))
    assert found[-1] == "cancelled"


def test_what_is_not_taken_is_named(samples, scene_file):
    with scene_file.open() as text, soundfile.SoundFile(scene_file) as sound:
        for arguments, keywords, words in (
            ([samples], {}, "sample_rate="),
            ([samples, 16_000], {}, "sample_rate="),
            ([[0.0] * 9], {}, "type list; pass a path, .* NumPy array"),
            ([None], {}, "type NoneType"),
            ([edge_aec.Microphone], {}, "call it"),
            ([text], {}, "'rb'"),
            ([sound], {}, "does not read bytes"),
            ([samples], {"sample_rate": 16}, "1000 to"),
            ([scene_file], {"sr": 16_000}, "did you mean 'sample_rate'"),
            ([scene_file], {"labels": 3}, "give labels"),
            ([scene_file], {"thresholds": 0.4}, "mapping"),
            ([scene_file], {"duration": "3"}, "seconds"),
            ([scene_file], {"reopen": True}, "microphone or a camera"),
        ):
            with pytest.raises(ConfigError, match=words):
                list(edge_aec.listen(*arguments, **keywords))
    with pytest.raises(AudioError, match="sample_rate= if it is raw"):
        edge_aec.detect(bytes(32_000))
    with pytest.raises(AudioError, match=r"\(frames, channels\)"):
        edge_aec.detect(np.stack([samples, samples]), sample_rate=16_000)


def test_names_and_labels(expected, model):
    event = next(event for event in expected if event.label == "smoke_alarm")
    assert event.name == event.to_dict()["name"] == model.labels["smoke_alarm"] != event.label
    assert not event.is_a("washing_machine_9")
    for wrong in ("Smoke alarm", "Alarm", "", None, ["alarm"]):
        with pytest.raises(ConfigError, match="not a label"):
            event.is_a(wrong)


def test_a_taught_model_as_a_path_and_in_a_process_pool(tmp_path):
    examples = [recording(warble(), seed) for seed in range(3)]
    taught = edge_aec.teach("Water pump", examples, sample_rate=16_000)
    assert taught.labels["water_pump"] == "Water pump"
    assert "water_pump" not in Model.load().labels
    taught.save(path := tmp_path / "mine.tflite")
    soundfile.write(heard := tmp_path / "a.wav", recording(warble(), 7), 16_000)
    assert "water_pump" in started(events := edge_aec.detect(heard, path))
    assert "water_pump" in edge_aec.tag(heard, str(path))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(edge_aec.detect, heard, taught).result() == events
    with pytest.raises(ConfigError, match="a list of them"):
        edge_aec.teach("Pump", examples[0], sample_rate=16_000)
    with pytest.raises(ConfigError, match=r"end the name in \.tflite"):
        taught.save(tmp_path / "mine.onnx")


def test_a_microphone_that_fails_is_opened_again(usb, alarm, monkeypatch):
    for key, value in usb.env.items():
        monkeypatch.setenv(key, value)
    failures = []
    stop = threading.Event()

    def plug_in(error):
        failures.append(error)
        if len(failures) == 1:
            usb.plug_in("USB Mic", 1, alarm)

    events = []
    source = edge_aec.Microphone("hw:1")
    for event in edge_aec.listen(source, reopen=True, on_failure=plug_in, stop=stop):
        events.append(event)
        stop.set()
    assert isinstance(failures[0], edge_aec.DeviceError)
    assert "smoke_alarm" in started(events)
    assert_well_formed(events)
