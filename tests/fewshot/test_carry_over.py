"""The stored model is as release 0.3.0 wrote it: a washer, a kettle and "not the doorbell"."""

import gzip
import logging

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace

from edge_aec import Model
from edge_aec.fewshot import carry_over, enrolment
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import attach
from edge_aec.model import model as model_file
from edge_aec.synthesis import door
from tests.helpers import ROOT, STDIN, detect_samples, hiss, json_lines, run, started
from tests.homes import OTHER_TUNE, TUNE, chime, recording, warble
from tests.service.daemons import serving

OLD = gzip.decompress((ROOT / "tests/stored/taught-0.3.0.tflite.gz").read_bytes())


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "old.tflite").write_bytes(OLD)
    return path


def heard(model, sound):
    return started(detect_samples(recording(sound, 50), model=model))


def what_was_given(model):
    sounds = enrolment.sounds_of(model).values()
    return [(x.label, x.name, x.parent, x.examples, x.counter_examples) for x in sounds]


def never(*_):
    raise AssertionError("it was taught again")


def test_everything_moves_once_and_the_file_stays(model, path, tmp_path, monkeypatch):
    new = Model.load(path)
    assert new.exported == model.content
    assert what_was_given(new) == what_was_given(Model.from_bytes(OLD))
    assert {"washer", "appliance"} <= heard(new, chime(TUNE))
    assert "doorbell" not in heard(new, door.ding_dong(np.random.default_rng(1)))
    assert path.read_bytes() == OLD
    (entry,) = (tmp_path / "cache/edge-aec").iterdir()
    assert what_was_given(new)[0][3][0].s16le[:2000] not in entry.read_bytes()

    entry.write_bytes(entry.read_bytes()[100:])
    assert Model.load(path).content == new.content
    monkeypatch.setattr(carry_over, "teach_again", never)
    assert Model.load(path).content == new.content
    assert Model.load(path, carry_over=False).content == OLD


def test_a_taught_sound_takes_the_place_of_a_new_built_in_one(model, path):
    new = Model.load(path)
    assert model.tree.paths["kettle"] == ("appliance", "kettle")
    assert new.tree.paths["kettle"] == ("kettle",)
    assert "kettle" in heard(new, warble())
    assert enrolment.forget(new, "kettle").tree.paths["kettle"] == ("appliance", "kettle")


def test_a_model_of_ones_own_is_left_alone(path, monkeypatch):
    monkeypatch.setattr(model_file, "_UNMARKED", set())
    assert Model.load(path).content == OLD


def test_what_is_taught_today_moves_to_the_next_network(model, path, monkeypatch):
    takes = [cut_example("take", recording(warble(), seed)) for seed in range(3)]
    mine = enrolment.teach(model, "mine", takes)
    assert not mine.is_outdated
    monkeypatch.setattr(model_file, "_UNMARKED", set())
    monkeypatch.setitem(model_file.BUNDLED, "tflite", path)
    assert mine.is_outdated


def test_one_sound_that_cannot_move_keeps_all_on_the_old_network(path, caplog, monkeypatch):
    old = Model.from_bytes(OLD)
    classes = old.custom_scorer.classes
    washer, *others = classes.sounds
    stubborn = replace(classes, sounds=(replace(washer, lowest=0.999), *others))
    path.write_bytes(content := attach(old.exported, stubborn))
    monkeypatch.setattr(logging.getLogger("edge_aec"), "propagate", True)
    assert Model.load(path).content == content
    monkeypatch.setattr(carry_over, "teach_again", never)
    assert Model.load(path).content == content
    assert caplog.text.count("teach --remove washer") == 2
    assert run("teach", "--remove", "washer", "--model", path).returncode == 0
    assert "low_battery" in run("labels", "--model", path).stdout


def test_a_cache_that_cannot_be_written_stops_nothing(path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(path))
    result = run("labels", "--model", path, "--format", "jsonl")
    assert {"washer", "low_battery"} <= {x["label"] for x in json_lines(result.stdout)}
    assert "every start" in result.stderr


def test_teaching_an_outdated_file_keeps_its_sounds(model, path, tmp_path):
    for seed in range(3):
        soundfile.write(tmp_path / f"{seed}.wav", recording(chime(OTHER_TUNE), seed), 16_000)
    assert run("teach", "Other", *tmp_path.glob("*.wav"), "--out", path).returncode == 0
    written = Model.load(path, carry_over=False)
    assert written.exported == model.content
    assert what_was_given(written)[:-1] == what_was_given(Model.from_bytes(OLD))


def test_the_daemon_carries_over_while_it_listens(state):
    state.mkdir(parents=True)
    (path := state / "taught.tflite").write_bytes(OLD)
    for is_first in True, False:
        with serving(*STDIN) as daemon:
            if is_first:
                daemon.logs("now use this release's network")
            daemon.feed(np.concatenate([recording(chime(TUNE), 50), hiss(3)]))
            daemon.wait("start", "washer")
        assert ("carrying" in "".join(daemon.log)) == is_first
    assert path.read_bytes() == OLD
