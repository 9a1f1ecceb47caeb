import csv
import logging
import math
import re

import pytest
import torch

from edge_aec import ConfigError, Model
from edge_aec.cli.main import main
from edge_aec.lab.datasets.manifest import read_manifest, write_manifest
from edge_aec.lab.exporting.run import export
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.lab.training.recipe import read_recipe
from edge_aec.lab.training.run import train
from tests.helpers import ROOT, run

RECIPES = ROOT / "recipes"
ALL = sorted(str(path.relative_to(RECIPES)) for path in RECIPES.rglob("*.toml"))
WEIGHED = ["fine", "coarse", "tags", "path", "consistency", "path_consistency", "apc", "simclr"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def corpus(corpus, tmp_path_factory):
    """Every twelfth training clip of the real corpus, since a run prepares all that it is given."""
    folder = tmp_path_factory.mktemp("corpus")
    clips = [clip for clip in read_manifest(corpus) if clip.split == "train"]
    write_manifest(folder / "manifest.tsv", clips[::12])
    return folder


def few_synthesized(recipe):
    return [word for x in recipe.data.synthesized for word in ("--set", f"data.synthesized.{x}=3")]


def curves(out):
    (row,) = csv.DictReader((out / "losses.csv").read_text().splitlines())
    assert row.pop("step") == "2"
    assert all(math.isfinite(float(value)) for value in row.values())
    return row.keys() - {"seconds"}


@pytest.mark.parametrize("name", ALL)
def test_every_recipe_trains_for_two_steps(corpus, cache, tmp_path, monkeypatch, name):
    monkeypatch.setattr(logging.getLogger("edge_aec"), "handlers", [])  # `main` replaces them
    words = ["train", RECIPES / name, "--data", corpus / "manifest.tsv", "--max-steps", 2]
    words += ["--out", tmp_path, "--cache", cache]
    recipe = read_recipe(RECIPES / name)
    words += few_synthesized(recipe)
    # Processes cannot be forked from this one, whose threads have run.
    forks = recipe.run.processes > 1 or recipe.run.workers
    code = run(*words).returncode if forks else main([*map(str, words)])
    assert code == 0
    assert curves(tmp_path) == {x for x in (*WEIGHED, "anchor") if getattr(recipe.loss, x)}


def test_the_bundled_recipe_learns_from_yamnet_and_from_its_mistakes(shared, corpus, tmp_path):
    flags = "--teacher", shared / "peers/yamnet.tflite", "--max-steps", 2, "--init", "bundled"
    flags += (*few_synthesized(read_recipe(RECIPES / "home.toml")),)
    result = run("train", RECIPES / "home.toml", "--data", corpus, "--out", tmp_path, *flags)
    assert result.returncode == 0, result.stderr
    assert {"teacher_classes", "teacher_embedding"} < curves(tmp_path)
    assert re.search(r"[1-9]\d* of \d+ clips are hard negatives", result.stderr)


def test_a_classifier_leaves_its_encoder_as_it_was(corpus, cache, tmp_path):
    options = {"cache_dir": cache, "max_steps": 2}
    first = train(RECIPES / "tree_ontology/sdt.toml", [corpus], tmp_path / "a", **options)
    second = train(
        RECIPES / "tree_ontology/classifier.toml", [corpus], tmp_path / "b", init=first, **options
    )
    before, after = (Checkpoint.load(path).network for path in (first, second))
    for old, new in zip(before.backbone(), after.backbone(), strict=True):
        torch.testing.assert_close(new.state_dict(), old.state_dict())
    with pytest.raises(ConfigError, match="softmax gates name a sound even in silence"):
        export(first, [tmp_path / "m.onnx"])
    with pytest.raises(ConfigError, match="--init has another network"):
        train(RECIPES / "tree_ontology/sdt.toml", [corpus], tmp_path / "c", init="bundled")


def test_the_papers_two_branch_network_exports(corpus, cache, tmp_path):
    train(RECIPES / "desed.toml", [corpus], tmp_path, cache_dir=cache, max_steps=2)
    export(tmp_path, [tmp_path / "m.onnx", tmp_path / "m.tflite"])
    model = Model.load(tmp_path / "m.onnx")
    geometry = model.spec.geometry
    assert (geometry.step, geometry.frame, len(model.tree)) == (
        5120,
        1280,
        10,
    )


def test_a_recipe_that_counts_cached_speeds_still_opens(tmp_path):
    (tmp_path / "r.toml").write_text("[data]\ntakes = 1\ntakes_per_focus_label = 9\nbeds = ['a']")
    recipe = read_recipe(tmp_path / "r.toml")
    assert (recipe.data.beds, recipe.scenes.speed) == (("a",), 0)
    assert read_recipe(tmp_path / "r.toml", ["data.takes=3"]).scenes.speed > 0


def test_extends_and_set(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.toml").write_text('tree = "t.toml"\n[run]\nsteps = 5\nbatch = 2')
    (tmp_path / "b.toml").write_text('extends = "base/a.toml"\n[run]\nbatch = 3')
    recipe = read_recipe(tmp_path / "b.toml", ["run.device=gpu", "data.focus=['dog']"])
    assert (recipe.tree, recipe.data.focus) == ("base/t.toml", ("dog",))
    assert (recipe.run.steps, recipe.run.batch, recipe.run.device) == (5, 3, "gpu")


@pytest.mark.parametrize(
    ("text", "change", "message"),
    [
        ('extends = "r.toml"', "format=1", "without a loop"),
        ("", "run.sede=1", "did you mean 'seed'"),
        ("", "run.seed", "write it as run.seed=1"),
        ("[network.paper]\ngate = 1", "format=1", "did you mean 'gates'"),
        ("[augment]\nshift = 0.1", "format=1", "`shift` and `time_masks` need"),
        ("[scenes]\nbed_db = [0, -9]", "format=1", "lower number first"),
        ("[loss]\npath_consistency = 1", "format=1", "softmax"),
    ],
)
def test_recipe_mistakes(tmp_path, text, change, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(ConfigError, match=message):
        read_recipe(tmp_path / "r.toml", [change])
