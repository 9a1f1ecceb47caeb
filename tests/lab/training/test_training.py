"""A user's whole path: own tree and clips, train, export, detect."""

import onnx
import pytest

import edge_aec
from edge_aec.lab.exporting.graph import trace
from edge_aec.lab.exporting.quantize import check_int8
from edge_aec.lab.nn.checkpoint import Checkpoint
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


def test_a_misspelt_key_and_a_damaged_checkpoint(project):
    (project / "typo.toml").write_text("[run]\nstesp = 3")
    assert_one_line(train(project, "x", recipe="typo.toml"), 2, "did you mean 'steps'")
    assert_one_line(run("export", project / "clips.csv", "--out", "m.onnx"), 2, "damaged")
