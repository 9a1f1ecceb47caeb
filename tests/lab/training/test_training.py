"""A user's whole path: own tree and clips, train, export, detect."""

import csv
from dataclasses import replace

import onnx
import pytest

import edge_aec
from edge_aec.lab.data import cache
from edge_aec.lab.data.recipe import DataRecipe
from edge_aec.lab.data.targets import Targets
from edge_aec.lab.datasets.clip import Clip
from edge_aec.lab.exporting.graph import trace
from edge_aec.lab.exporting.quantize import check_int8
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.lab.training.mining import mine
from edge_aec.lab.training.recipe import RunRecipe
from edge_aec.lab.training.validation import make_validator
from tests.helpers import assert_one_line, run, started
from tests.projects import SOUNDS, train


@pytest.fixture(scope="module")
def trained(project):
    result = train(project, "run")
    assert result.returncode == 0, result.stderr
    assert "skipped gone.wav" in result.stderr
    assert "never be read" not in result.stderr
    return project / "run"


def test_an_own_tree_learns_exports_and_detects(project, trained):
    assert run("export", trained, "--out", project / "mine.tflite").returncode == 0
    model = edge_aec.Model.load(project / "mine.tflite")
    for label in SOUNDS:
        assert started(edge_aec.detect(project / f"{label}13.wav", model)) == {"mine", label}


def test_export_raises_a_threshold_to_meet_its_budget(project, trained):
    (project / "export.toml").write_text(
        "[rules]\nmy_door = {default = true, threshold = 1e-4}\n"
        "[budgets]\nmy_door = {false_per_hour = 0}"
    )
    flags = "--recipe", "export.toml", "--data", "clips.csv"
    assert run("export", trained, "--out", "tuned.onnx", *flags, cwd=project).returncode == 0
    model = edge_aec.Model.load(project / "tuned.onnx")
    phone, knock = project / "my_phone13.wav", project / "my_door13.wav"
    assert edge_aec.detect(phone, model, thresholds={"my_door": 1e-4})
    assert not edge_aec.detect(phone, model)
    assert "my_door" in started(edge_aec.detect(knock, model))


def test_export_refuses_a_model_past_its_parity_limit(project, trained):
    (project / "strict.toml").write_text("[parity]\nmean = 1e-6")
    (project / "old.onnx").write_text("the last good model")
    result = run("export", trained, "--out", "old.onnx", "--recipe", "strict.toml", cwd=project)
    assert_one_line(result, 2, "export refused")
    assert (project / "old.onnx").read_text() == "the last good model"


def test_float_recurrent_weights_are_noticed(trained):
    graph = trace(Checkpoint.load(trained).network, 64)
    only_lstm = [node for node in graph.graph.node if node.op_type == "LSTM"]
    graph.graph.CopyFrom(onnx.helper.make_graph(only_lstm, "", [], [], graph.graph.initializer))
    with pytest.raises(edge_aec.ModelError, match="stayed float"):
        check_int8(graph)


def test_another_recipe_never_overwrites_a_run(project, trained):
    result = train(project, trained, recipe="two.toml")
    assert result.returncode == 2
    assert "choose another --out" in result.stderr


def test_a_short_run_prepares_every_clip_and_validates_on_other_sources(project, tmp_path):
    rows = ["path,source,split,labels"]
    for label in SOUNDS:
        rows += [f"{project}/{label}{i % 6}.wav,here,train,{label}" for i in range(150)]
        rows += [f"{project}/{label}{i}.wav,there,validation,{label}" for i in range(6, 13)]
        rows += [f"{project}/{label}13.wav,here,validation,{label}"]
    (tmp_path / "m.csv").write_text("\n".join(rows))
    flags = "--data", "m.csv", "--out", "run", "--max-steps", 3, "--set", "run.validate_every=2"
    result = run("train", project / "recipe.toml", *flags, cwd=tmp_path)
    assert "300 clips" in result.stderr
    assert "validating 2 sounds on 14 clips" in result.stderr
    logged = list(csv.DictReader((tmp_path / "run/validation.csv").read_text().splitlines()))
    assert [row["step"] for row in logged] == ["2", "3"]
    mean = sum(float(logged[-1][label]) for label in SOUNDS) / 2
    assert float(logged[-1]["mAP"]) == pytest.approx(mean, abs=1e-3)


def test_validation_scores_a_trained_network_well(project, trained, tmp_path):
    checkpoint = Checkpoint.load(trained)
    tree = checkpoint.description.tree
    clips = [Clip(project / f"{x}{i}.wav", "", labels=(x,)) for x in SOUNDS for i in range(15)]
    assert make_validator(clips, tree, (), tmp_path)(checkpoint.network, False)["mAP"] > 0.95
    swapped = [replace(x, labels=y.labels) for x, y in zip(clips, reversed(clips), strict=True)]
    assert make_validator(swapped, tree, (), tmp_path)(checkpoint.network, False)["mAP"] < 0.5


def test_mining_finds_the_clip_whose_label_the_network_disputes(project, trained, tmp_path):
    checkpoint = Checkpoint.load(trained)
    tree = checkpoint.description.tree
    recipe = DataRecipe(focus=tuple(SOUNDS))
    given = [("my_door0", "my_door"), ("my_phone0", "my_phone"), ("my_phone1", "my_door")]
    clips = [Clip(project / f"{name}.wav", "", labels=(label,)) for name, label in given]
    cached, _ = cache.prepare(cache.plan(clips, tree, recipe), None, tmp_path)
    targets = Targets(cached, tree, recipe, None)
    mistakes = mine(checkpoint.network, cached, targets, RunRecipe(), tmp_path)
    assert max(mistakes, key=lambda clip: mistakes[clip].sum()) is cached[2]
    assert cached[1] not in mistakes
    resumed = mine(None, cached, targets, RunRecipe(), tmp_path)
    assert resumed[cached[2]].tolist() == mistakes[cached[2]].tolist()


def test_a_misspelt_key_and_a_damaged_checkpoint(project):
    (project / "typo.toml").write_text("[run]\nstesp = 3")
    assert_one_line(train(project, "x", recipe="typo.toml"), 2, "did you mean 'steps'")
    assert_one_line(run("export", project / "clips.csv", "--out", "m.onnx"), 2, "damaged")
