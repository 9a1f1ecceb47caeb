"""Weak, strong and unlabelled data in one run, and starting from the bundled model."""

import json
import tracemalloc

import numpy as np
import pytest
import soundfile
import torch

import edge_aec
from edge_aec.lab.data import cache, render
from edge_aec.lab.data.crops import CropDataset
from edge_aec.lab.data.recipe import ClipRecipe, DataRecipe, SceneRecipe
from edge_aec.lab.data.soundscapes import SoundscapeMixer
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.datasets.clip import PART_SAMPLES, Annotation, Clip
from edge_aec.lab.datasets.readers import read_data
from edge_aec.lab.exporting.run import float_model
from edge_aec.lab.nn.checkpoint import BUNDLED_WEIGHTS, Checkpoint
from edge_aec.lab.training.batches import BatchDataset
from edge_aec.lab.training.recipe import read_recipe
from edge_aec.ontology import Tree
from edge_aec.synthesis import tones
from tests.helpers import ROOT, hiss, run, started

TREE = Tree.load()
DOG, CAT, BARK = map(TREE.index, ["dog", "cat", "bark"])


def warble(rng):
    """A sound that the household tree has no node for."""
    time = tones.clock(rng.uniform(0.8, 1.4))
    hertz = rng.uniform(280, 320) * (1 + 0.5 * (time * 7 % 1))
    return 0.3 * tones.normalise(tones.oscillator(hertz, [1, 0, 0.8, 0, 0.6]))


@pytest.fixture(scope="module")
def three_kinds(tmp_path_factory):
    """A tone from 30 to 31 s of a long recording is a dog; a weak clip is a cat."""
    folder, long = tmp_path_factory.mktemp("kinds"), hiss(45)
    long[30 * 16_000 : 31 * 16_000] += 0.5 * np.sin(np.arange(16_000))
    for name, samples in {"long": long, "cat": hiss(1, 0.02), "other": hiss(3)}.items():
        soundfile.write(folder / f"{name}.wav", samples, 16_000)
    clips = [
        Clip(folder / "long.wav", "home").timed([Annotation(30, 31, "dog")]),
        Clip(folder / "cat.wav", "home", labels=("cat",)),
        Clip(folder / "other.wav", "home"),
    ]

    def prepare(mixed):
        sounds, _ = cache.prepare(cache.plan(clips, TREE, DataRecipe(), mixed), None, folder)
        return sounds, Targets(sounds, TREE, DataRecipe(), None)

    return prepare


def test_excerpts_carry_weak_strong_and_no_labels(three_kinds):
    excerpts = CropDataset(*three_kinds(mixed=False), ClipRecipe(seconds=5.12))
    drawn = excerpts(np.random.default_rng(0), 200)
    assert not any(x.loss_mask.any() or x.tags_mask.any() for x in drawn[:100])
    for weak in drawn[100:150]:
        assert weak.tags[[CAT, DOG]].tolist() == [1, 0]
        assert weak.tags_mask[[CAT, DOG]].all()
        assert weak.loss_mask[:, [CAT, DOG]].mean(axis=0).tolist() == [0, 1]
    assert any(strong.tags[DOG] for strong in drawn[150:])
    for strong in drawn[150:]:
        loud = strong.features.reshape(64, -1).max(axis=1) > -3
        assert (loud != strong.target[:, DOG]).sum() <= 1
        assert strong.loss_mask[:, [CAT, DOG]].all()
        assert (strong.loss_mask[:, BARK] != strong.target[:, DOG]).all()


def test_scenes_take_their_times_from_strong_labels(three_kinds):
    recipe = SceneRecipe(overlap=0, bed=0, noise=0, speed=0)
    mixer, rng = SoundscapeMixer(*three_kinds(mixed=True), recipe, None), np.random.default_rng(0)
    scenes = [mixer(rng) for _ in range(30)]
    frames = np.concatenate([scene.clean[: 96 * 1280].reshape(96, -1) for scene in scenes])
    spectra = np.abs(np.fft.rfft(frames)) ** 2 + 1e-12
    tone = spectra[:, 200:208].sum(axis=1) > 0.5 * spectra.sum(axis=1)
    dog = np.concatenate([scene.target[:, DOG] for scene in scenes]) > 0.5
    assert tone.sum() > 100
    assert (tone & dog).sum() > 0.8 * (tone | dog).sum()


def test_a_long_recording_is_never_whole_in_memory(tmp_path):
    with soundfile.SoundFile(tmp_path / "night.wav", "w", 16_000, 1, "PCM_U8") as file:
        for _ in range(120):
            file.write(hiss(60, 0.1))
    tracemalloc.start()
    render.write_shard([render.RenderJob(tmp_path / "night.wav", "", ())], None, tmp_path / "s")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tmp_path / "s.audio").stat().st_size >= 2 * 7200 * 16_000
    assert peak < 6 * 4 * PART_SAMPLES  # half of what the two hours take as float32


def test_the_bundled_weights_are_those_of_the_bundled_model(model, scene_file):
    in_float = float_model(BUNDLED_WEIGHTS)
    assert (in_float.spec.rules, in_float.spec.sources) == (model.spec.rules, model.spec.sources)
    scores = [torch.tensor([*edge_aec.tag(scene_file, x).values()]) for x in (model, in_float)]
    torch.testing.assert_close(*scores, atol=0.06, rtol=0)


def test_adapting_adds_a_sound_and_keeps_the_others(model, scene, scene_file, tmp_path):
    rng = np.random.default_rng(0)
    for name in ("mine/Washer done", "nights/2027-01-01"):
        (tmp_path / name).mkdir(parents=True)
    for number in range(10):
        soundfile.write(tmp_path / f"mine/Washer done/{number}.wav", warble(rng), 16_000)
    soundfile.write(tmp_path / "nights/2027-01-01/hall.flac", scene, 16_000)
    (tmp_path / "nights/2027-01-01/cut.wav").write_bytes(b"RIFF")
    words = ["--data", "mine", "--unlabelled", "nights", "--out", "run", "--set", "run.steps=100"]
    words += ["--set", 'nodes.washer_done={parent="appliance"}', "--set", "run.batch=8"]
    result = run("train", ROOT / "recipes/adapt.toml", *words, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "1 files skipped" in result.stderr
    assert "cut.wav" in (tmp_path / "run/skipped.txt").read_text()
    splits = sorted(clip.split for clip in read_data(tmp_path / "run/split.tsv") if clip.labelled)
    assert splits == ["test", *["train"] * 8, "validation"]

    assert run("export", "run", "--out", "mine.onnx", cwd=tmp_path).returncode == 0
    mine = edge_aec.Model.load(tmp_path / "mine.onnx")
    assert Checkpoint.load(tmp_path / "run").training["taught"] == ["washer_done"]
    assert mine.spec.licence == model.spec.licence
    assert {*mine.spec.sources} == {*model.spec.sources, "mine", "nights"}
    assert started(edge_aec.detect(scene_file, mine)) == started(edge_aec.detect(scene_file))
    for given in ("run", "mine.onnx"):
        flags = "--model", given, "--data", "run/split.tsv", "--format", "json"
        found = json.loads(run("evaluate", *flags, cwd=tmp_path).stdout)
        assert (found["clips"], found["sounds"]["washer_done"]["recall"]) == (1, 1)


def test_second_views_are_the_clean_unlabelled_rows(three_kinds):
    recipe = read_recipe(ROOT / "recipes/tree_ontology/sdtc.toml", ["augment.shift=0"])
    sounds, targets = three_kinds(mixed=False)
    batch = BatchDataset(CropDataset(sounds, targets, recipe.clips), targets, recipe)[0, 0]
    assert (batch.label[:32] == -1).all()
    assert (batch.label[32:40] == CAT).all()
    change = (batch.features[:32] - batch.view).abs().flatten(1).median(1).values
    assert 0 < change.min() < change.max() < 0.1
