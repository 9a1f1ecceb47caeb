"""From a folder for each sound to a model, with no recipe."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge_aec import ConfigError, Detector, Model, ModelError, detect, tag
from edge_aec.fewshot import enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import attach, detach
from edge_aec.lab.adaptation import stored
from edge_aec.lab.adaptation.run import adapt
from edge_aec.lab.adaptation.takes import TakeReader
from edge_aec.lab.datasets.readers import read_data
from edge_aec.model import model as model_file
from tests.helpers import assert_one_line, detect_samples, hiss, run, started
from tests.homes import OTHER_TUNE, TUNE, chime, recording, smoke_alarm, warble


def fill(folder, sound, count=3):
    folder.mkdir(parents=True)
    for seed in range(count):
        soundfile.write(folder / f"{seed}.wav", recording(sound, seed), 16_000)


def heard(model, sound):
    return started(detect_samples(recording(sound, 50), model=model))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    fill(home / "mine/Washer done", chime(TUNE), 4)
    fill(home / "mine/doorbell", warble())
    fill(home / "mine/smoke_alarm", smoke_alarm(3), 1)
    (home / "mine/doorbell/broken.wav").write_text("no audio")
    (home / "mine/background").mkdir()
    soundfile.write(home / "mine/background/night.wav", hiss(20), 16_000)
    return home


@pytest.fixture(scope="module")
def training(wheel, home):
    flags = "--data", "mine", "--out", "run", "--parent", "washer_done=appliance"
    result = wheel.run("train", *flags, cwd=home)
    assert result.returncode == 0, result.stderr
    exported = wheel.run("export", "run", "--out", "m.tflite", "--out", "m.onnx", cwd=home)
    assert exported.returncode == 0, exported.stderr
    return result


@pytest.fixture(scope="module")
def trained(training, home):
    return Model.load(home / "m.tflite")


@pytest.mark.parametrize("suffix", ["tflite", "onnx"])
def test_a_wheel_trains_and_exports_a_model_that_hears_the_sounds(training, home, suffix):
    mine = Model.load(home / f"m.{suffix}")
    assert mine.tree.describe("washer_done") == "Appliance > Washer done"
    assert "washer_done" in heard(mine, chime(TUNE))
    assert heard(mine, warble()) & {"doorbell", "washer_done"} == {"doorbell"}
    assert not started(detect_samples(hiss(20, 0.001), model=mine))


def test_it_reports_held_out_scores_and_what_it_left_out(training, home, trained):
    report = json.loads((home / "run/held_out.json").read_text())
    washer = report["sounds"]["washer_done"]
    assert (washer["takes"], washer["found"], washer["other_takes"]) == (4, 4, 4)
    assert trained.spec.rules[trained.tree.index("washer_done")].threshold == washer["threshold"]
    assert "4 of 4" in training.stdout
    assert "broken.wav" in report["skipped"][0]
    assert "smoke_alarm is not trained" in training.stderr


def test_built_in_sounds_keep_their_scores_and_rules(model, trained, scene_file):
    assert "doorbell" not in heard(model, warble())
    rules = dict(zip(trained.tree.labels, trained.spec.rules, strict=True))
    assert tuple(map(rules.get, model.tree.labels)) == model.spec.rules
    before, after = (tag(scene_file, x) for x in (model, trained))
    assert {x for x in before if before[x] != after[x]} <= {"appliance", "door", "doorbell"}


def test_the_cutting_of_the_audio_changes_nothing(trained):
    samples = recording(chime(TUNE), 50)
    detector = Detector(trained)
    cut = [event for part in np.array_split(samples, 37) for event in detector.push(part)]
    assert cut + detector.flush() == detect_samples(samples, model=trained)


def test_taught_and_trained_sounds_share_a_file(trained, home, tmp_path, monkeypatch):
    takes = [cut_example("take", recording(chime(OTHER_TUNE), seed)) for seed in range(3)]
    enrolment.teach(trained, "gate", takes).save(out := tmp_path / "m.tflite")
    content = out.read_bytes()
    assert run("export", home / "run", "--out", out).returncode == 0
    assert out.read_bytes() == content
    assert_one_line(run("teach", "--again", out, "--out", out), 2, "would lose doorbell")
    monkeypatch.setitem(model_file.BUNDLED, "tflite", out)  # as after an upgrade
    both = Model.load(out)
    assert "gate" in heard(both, chime(OTHER_TUNE))
    assert "washer_done" in heard(both, chime(TUNE))


def test_evaluate_takes_the_run_and_says_that_the_audio_is_too_little(training, home):
    flags = "--model", "run", "--data", "mine/background/night.wav", "--format", "json"
    (home / "mine/background/night.txt").write_text("")
    result = run("evaluate", *flags, "--labels", "default", cwd=home)
    report = json.loads(result.stdout)
    assert {"washer_done", "smoke_alarm"} <= report["sounds"].keys()
    assert "0.3 minutes at most, in which even 540 an hour" in report["cautions"][0]
    assert report["cautions"][0] in result.stderr


def test_one_recording_with_a_label_file_is_enough(tmp_path):
    parts = [np.pad(chime(TUNE) * 0.1, 32_000) + hiss(6, 0.001) for _ in range(3)]
    soundfile.write(path := tmp_path / "hall.wav", np.concatenate(parts), 16_000)
    (tmp_path / "hall.txt").write_text("".join(f"{at}\t{at + 2}\t給水\n" for at in (2, 8, 14)))
    quiet = np.concatenate(list(TakeReader().background(read_data(path), 10**6)))
    assert len(quiet) > 8 * 16_000
    assert np.abs(quiet).max() < 0.01
    (label,) = adapt([path], tmp_path / "run")
    events = detect(path, stored.adapted_model(tmp_path / "run"), labels=[label])
    assert [x.name for x in events if x.kind == "start"] == ["給水"] * 3


def test_a_near_miss_is_pointed_out_and_too_few_recordings_are_refused(tmp_path):
    fill(tmp_path / "mine/dorbell", warble(), 2)
    fill(tmp_path / "mine/dishwasher", warble(), 1)
    result = run("train", "--data", "mine", "--out", "run", cwd=tmp_path)
    assert result.returncode == 2
    assert result.stderr.count("if you meant") == result.stderr.count("meant 'doorbell'") == 1
    assert "dishwasher has 1, dorbell has 2" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("train --data mine/background --out new", "no sound to train"),
        ("train --data mine --out new --set run.seed=1", "belongs to a recipe"),
        ("train --data mine --out new --parent washer_don=door", "'washer_done'"),
        ("train --data mine --out new --parent washer_done=dor", "'door'"),
        ("export run --out new.tflite --out new.h", "header cannot hold"),
        ("export run --out new.tflite --data mine", "has its rules already"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(training, home, arguments, words):
    assert_one_line(run(*arguments.split(), cwd=home), 2, words)
    assert not list(home.glob("new*"))


def test_runs_of_another_kind_or_network_are_refused(training, home, tmp_path):
    other = shutil.copytree(home / "run", tmp_path / "run")
    path = other / stored.SOUNDS_FILE
    _, classes = detach(path.read_bytes())
    background = replace(classes.background, mean=classes.background.probe)
    path.write_bytes(attach(b"", replace(classes, background=background)))
    with pytest.raises(ModelError, match="another release's network"):
        stored.adapted_model(other)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(ModelError, match="damaged"):
        stored.adapted_model(other)
    (other / "checkpoint.pt").touch()
    with pytest.raises(ConfigError, match="run of a recipe"):
        adapt([home / "mine"], other)
