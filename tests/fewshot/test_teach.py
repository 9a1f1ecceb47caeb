import shutil
import struct
import zlib

import msgspec
import numpy as np
import onnx
import pytest
import soundfile
import soxr

from edge_aec import AudioError, ConfigError, Detector, Model, ModelError, detect, tag
from edge_aec.fewshot import background, enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import attach
from edge_aec.synthesis import alarms, door
from tests.helpers import (
    ROOT,
    assert_one_line,
    assert_well_formed,
    detect_samples,
    hiss,
    json_lines,
    run,
    started,
)
from tests.homes import NEAR_TUNE, TUNE, chime, recording, warble


def examples(sound, seeds=range(3)):
    return [cut_example(f"take {seed}", recording(sound, seed)) for seed in seeds]


def detected_labels(model, sound, seed=50):
    return started(detect_samples(recording(sound, seed), model=model))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for name, sound in ("tune", chime(TUNE)), ("warble", warble()):
        for seed in range(6):
            soundfile.write(folder / f"{name}{seed}.wav", recording(sound, seed), 16_000)
    soundfile.write(folder / "hiss.wav", hiss(3), 16_000)
    soundfile.write(folder / "zeros.wav", np.zeros(30_000), 16_000)
    return folder


@pytest.fixture(scope="module")
def taught(model):
    return enrolment.teach(model, "Washing machine", examples(chime(TUNE)), parent="appliance")


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_teach_list_add_and_remove(folder, tmp_path, scene_file, suffix):
    out = tmp_path / f"mine.{suffix}"

    def teach(*arguments):
        result = run("teach", *arguments, "--format", "jsonl", cwd=folder)
        assert result.returncode == 0, result.stderr
        return {x["label"]: x["examples"] for x in json_lines(result.stdout)}

    teach(
        "Washing machine",
        "tune0.wav",
        "tune1.wav",
        "tune2.wav",
        "--parent",
        "Appliance",
        "--out",
        out,
    )
    teach("給水", "--out", out, "warble0.wav", "warble1.wav", "warble2.wav")
    teach("washing_machine", "tune2.wav", "tune3.wav", "--out", out)
    assert list(teach("--list", "--model", out).values()) == [4, 3]
    text = run("detect", folder / "tune5.wav", folder / "warble5.wav", "--model", out).stdout
    assert text.count("start  Appliance > Washing machine") == text.count("start  給水") == 1
    mine = Model.load(out)
    assert detect(scene_file, mine) == detect(scene_file, Model.load(backend=suffix))
    scores = tag(folder / "tune5.wav", mine)
    assert scores["appliance"] >= scores["washing_machine"] > 0.9
    assert suffix == "tflite" or onnx.load(out).graph.node
    teach("--remove", "washing_machine", "--model", out)
    assert teach("--remove", "給水", "--model", out) == {}
    assert out.read_bytes() == Model.load(backend=suffix).content


def test_taught_events_are_like_any_others(taught):
    samples = np.concatenate([recording(chime(TUNE), seed) for seed in (20, 21)])
    assert_well_formed(events := detect_samples(samples, model=taught))
    own = [x for x in events if x.label == "washing_machine"]
    assert [(x.path, x.audioset_id) for x in own] == [(("appliance", "washing_machine"), None)] * 4
    assert "washing_machine" not in detected_labels(taught, chime([1.6 * pitch for pitch in TUNE]))
    detector = Detector(taught)
    cut = [event for part in np.array_split(samples, 77) for event in detector.push(part)]
    assert cut + detector.flush() == events


def test_other_rates_and_formats_teach_alike(tmp_path, folder):
    for seed, (name, rate) in enumerate(
        {"a.mp3": 44_100, "b.flac": 8_000, "C.WAV": 48_000}.items()
    ):
        samples = np.pad(soxr.resample(recording(chime(TUNE), seed), 16_000, rate), 5 * rate)
        soundfile.write(tmp_path / name, np.stack([samples] * 2, 1), rate)
    assert run("teach", "Mine", tmp_path, "--out", tmp_path / "m.tflite").returncode == 0
    assert "mine" in started(detect(folder / "tune5.wav", Model.load(tmp_path / "m.tflite")))


def test_a_long_quiet_hum_is_not_taken_for_the_room():
    samples = np.pad(hiss(30, 0.003), 16_000) + hiss(32, 1e-4)[::-1]
    assert len(cut_example("hum", samples).s16le) / 32_000 == pytest.approx(11.5, abs=0.1)


def test_a_counter_example_parts_two_like_sounds(model):
    neighbour = chime(NEAR_TUNE)
    mine = enrolment.teach(model, "mine", examples(chime(TUNE)))
    assert "mine" in detected_labels(mine, neighbour)
    mine = enrolment.teach(mine, "mine", (), examples(neighbour, [9]))
    assert "mine" not in detected_labels(mine, neighbour)
    assert "mine" in detected_labels(mine, chime(TUNE))
    with pytest.raises(AudioError, match="would be lost"):
        enrolment.teach(mine, "mine", (), examples(chime(TUNE), range(16)))


def test_that_was_not_the_doorbell(model, scene):
    neighbour = door.ding_dong(np.random.default_rng(1))
    assert "doorbell" in detected_labels(model, neighbour)
    wiser = enrolment.teach(model, "Doorbell", (), examples(neighbour, [1]))
    assert not {"doorbell", "door"} & detected_labels(wiser, neighbour)
    assert "doorbell" in started(detect_samples(scene, model=wiser))


def test_ones_own_background_raises_the_threshold(model):
    near = recording(chime(NEAR_TUNE), 7)
    arguments = model, "mine", examples(chime(TUNE))
    assert "mine" in started(detect_samples(near, model=enrolment.teach(*arguments)))
    mine = enrolment.teach(*arguments, recorded=background.embed(model, [near]))
    assert "mine" not in started(detect_samples(near, model=mine))
    often = [recording(chime(TUNE), seed) for seed in range(8, 14)]
    with pytest.raises(AudioError, match="in the background too"):
        enrolment.teach(*arguments, recorded=background.embed(model, often))


def test_format_1_opens_and_is_taught_again_without_its_files(model, tmp_path):
    """Written out by hand, as docs/model-format.md describes it."""

    def matrix(values):
        return {"columns": 384, "float16": np.asarray(values, "<f2").tobytes()}

    sound = {"label": "mine", "name": "Mine", "parent": "door", "counter_examples": [], "lowest": 0}
    sound |= {"examples": [{"name": x.name, "s16le": x.s16le} for x in examples(chime(TUNE))]}
    sound |= {
        "span": 2,
        "threshold": 0.9,
        "prototypes": matrix(np.eye(1, 384)),
        "own_moments": matrix([]),
        "counter_moments": matrix([]),
    }
    statistics = dict.fromkeys(("mean", "centres", "probe"), matrix(np.zeros(384)))
    statistics["whitening"] = matrix(np.eye(384))
    body = msgspec.msgpack.encode({"format": 1, "background": statistics, "sounds": [sound]})
    footer = struct.pack("<II", len(model.content), zlib.crc32(body)) + b"edge-aec lessons"
    (tmp_path / "old.tflite").write_bytes(model.content + bytes(7) + body + footer)
    assert "mine" not in detected_labels(Model.load(tmp_path / "old.tflite"), chime(TUNE))
    assert run("teach", "--again", "old.tflite", "--out", "new.onnx", cwd=tmp_path).returncode == 0
    assert {"door", "mine"} <= detected_labels(Model.load(tmp_path / "new.onnx"), chime(TUNE))


def test_another_network_needs_its_own_background(model, scene, monkeypatch):
    monkeypatch.setattr(background, "_SAME_NETWORK", 2)
    with pytest.raises(ConfigError, match="--background"):
        enrolment.teach(model, "mine", examples(warble()))
    recorded = background.embed(model, [scene * 0.9**n + hiss(20, 1e-4 * n) for n in range(31)])
    assert "mine" in detected_labels(
        enrolment.teach(model, "mine", examples(warble()), recorded=recorded), warble()
    )


def test_damaged_and_newer_taught_sounds_are_refused(taught):
    content = bytearray(taught.content)
    content[-500] ^= 1
    newer = attach(taught.exported, msgspec.structs.replace(taught.custom_scorer.classes, format=3))
    for bad, words in (content, "damaged"), (taught.content[:-9], "damaged"), (newer, "upgrade"):
        with pytest.raises(ModelError, match=words):
            Model.from_bytes(bytes(bad))


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("x tune0.wav tune1.wav tune1.wav", 2, "too few"),
        ("x tune0.wav tune1.wav hiss.wav", 1, "hiss.wav: silent"),
        ("x tune0.wav tune1.wav zeros.wav", 1, "zeros.wav: silent"),
        ("x tune0.wav tune1.wav gone.wav", 1, "gone.wav: No such"),
        ("x tune0.wav tune1.wav tune2.wav warble0.wav", 1, "warble0.wav: unlike"),
        ("doorbell tune0.wav tune1.wav tune2.wav", 2, "built in"),
        ("x tune0.wav --parent dorbell", 2, "'doorbell'"),
        ("smoke_alarm --not tune0.wav", 2, "real alarm"),
        ("--remove washing", 2, "'washing_machine'"),
        ("x tune0.wav tune1.wav tune2.wav --model {bundled}", 2, "would lose washing_machine"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(
    folder, taught, tmp_path, arguments, code, words
):
    (out := tmp_path / "m.tflite").write_bytes(taught.content)
    arguments = arguments.format(bundled=ROOT / "edge_aec/assets/home.tflite").split()
    assert_one_line(run("teach", *arguments, "--out", out, cwd=folder), code, words)
    assert out.read_bytes() == taught.content


def test_recording_from_the_microphone(usb, folder, tmp_path):
    usb.plug_in("USB Mic", 1, recording(warble(), 9))
    for name in "warble0.wav", "warble1.wav":
        shutil.copy(folder / name, tmp_path)
    flags = "--record", 1, "--device", "hw:1", "--seconds", 3.5, "--out", tmp_path / "m.tflite"
    result = run("teach", "Pump", tmp_path, *flags, input=b"\n", env=usb.env)
    assert b"(3 examples" in result.stdout, result.stderr


def test_a_taught_timer_is_no_smoke_alarm_unless_it_goes_on(model):
    def timer(seconds):
        rng = np.random.default_rng(0)
        return alarms.sounder(rng, 3200, alarms.pattern(rng, (1, 0.2, 0, 0.1), seconds), seconds)

    def heard(own, seconds):
        samples = recording(timer(seconds), 50)
        return started(detect_samples(samples, model=own, thresholds={"smoke_alarm": 0.2}))

    oven = enrolment.teach(model, "Oven", examples(timer(3)))
    assert "smoke_alarm" in heard(model, 15)
    assert heard(oven, 15) & {"oven", "alarm", "smoke_alarm"} == {"oven"}
    assert "smoke_alarm" in heard(oven, 35)
