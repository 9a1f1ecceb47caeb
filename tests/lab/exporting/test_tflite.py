"""The TFLite file on each of its three runtimes, and the translation that makes it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
import torch

from edge_aec import Model, ModelError, detect
from edge_aec.lab.exporting.firmware import header
from edge_aec.lab.exporting.graph import trace
from edge_aec.lab.exporting.run import float_model
from edge_aec.lab.exporting.tflite.flatbuffer import write
from edge_aec.lab.exporting.tflite.quantize import quantize
from edge_aec.lab.exporting.tflite.translate import translate
from edge_aec.lab.nn.checkpoint import BUNDLED_WEIGHTS
from edge_aec.lab.nn.crnn import Crnn
from edge_aec.lab.nn.paper import PaperCrnn
from edge_aec.lab.nn.recipe import NetworkRecipe, PaperRecipe
from edge_aec.model import tflite_backend
from edge_aec.model.model import BUNDLED
from tests.helpers import ROOT, STDIN, json_lines, listening, run

ARENA = 90 << 10  # docs/microcontrollers.md gives the size


def steps(model, samples, size=16):
    features = model.lfbe(samples)
    return features[: len(features) // size * size].reshape(-1, size, 64)


def on_micro(content, features, states, arena=ARENA):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    micro = runtime.Interpreter.from_bytes(content, arena_size=arena)
    state = np.zeros(states, np.float32)
    fine = []
    for step in features:
        micro.set_input(step[None], 0)
        micro.set_input(state, 1)
        micro.invoke()
        fine.append(micro.get_output(0)[0])
        state = micro.get_output(3)
    return np.array(fine)


def error(wanted, got):
    return np.abs(wanted - got)[np.maximum(wanted, got) > 0.1].mean()


def test_both_bundled_files_describe_one_model(model):
    other = Model.load(backend="onnx")
    assert (model.backend, other.backend) == ("tflite", "onnx")
    own = {"state_shapes": model.spec.state_shapes, "checksum": model.spec.checksum}
    assert msgspec.structs.replace(other.spec, **own) == model.spec
    with pytest.raises(ModelError, match="not onnx"):
        Model.load(BUNDLED["tflite"], backend="onnx")


@pytest.mark.parametrize("backend", BUNDLED)
def test_int8_follows_float_without_drift(model, scene, backend):
    features = steps(model, np.tile(scene, 15))
    wanted = float_model(BUNDLED_WEIGHTS).network.new_session(True)(features)
    got = Model.load(backend=backend).network.new_session(True)(features)
    for part in slice(375), slice(-375, None):
        assert error(wanted.fine[part], got.fine[part]) < 0.02
    assert np.corrcoef(wanted.embedding.ravel(), got.embedding.ravel())[0, 1] > 0.99


def test_it_runs_on_tflite_micro(model, scene):
    features = steps(model, scene)
    fine = on_micro(model.content, features, model.spec.state_shapes[0])
    assert error(model.network.new_session()(features).fine, fine) < 0.02


@pytest.fixture(scope="module")
def on_tflite_runtime(tmp_path_factory):
    """Run Python with only the packages that a 32-bit Pi needs for inference."""
    if sys.version_info >= (3, 12):
        pytest.skip("tflite-runtime needs Python 3.11")
    folder = tmp_path_factory.mktemp("packages")
    packages = "numpy==1.24.*", "tflite-runtime", "msgspec"
    pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--target", folder]
    subprocess.run([*pip, *packages], check=True, capture_output=True)
    env = os.environ | {"PYTHONPATH": f"{ROOT}:{folder}"}

    def run_python(*arguments):
        command = [sys.executable, "-S", *arguments]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    return run_python


def test_it_runs_on_tflite_runtime_and_numpy_1(on_tflite_runtime, scene_file):
    result = on_tflite_runtime("-m", "edge_aec", "detect", "--format", "jsonl", scene_file)
    assert (result.returncode, result.stderr) == (0, "")
    assert {x["label"] for x in json_lines(result.stdout)} == {x.label for x in detect(scene_file)}
    result = on_tflite_runtime("-m", "edge_aec", "detect", scene_file, "--backend", "onnx")
    assert (result.returncode, "ONNX Runtime is missing" in result.stderr) == (2, True)


def test_the_baseline_streams_on_tflite_runtime(on_tflite_runtime, shared):
    script = """
import sys, pathlib, numpy
from edge_aec.benchmark.systems import Baseline
baseline = Baseline(pathlib.Path(sys.argv[1]))
step = baseline.stream()
print([step(numpy.zeros(baseline.hop, "f4")) for _ in range(2)])
"""
    result = on_tflite_runtime("-c", script, shared / "peers/yamnet.tflite")
    assert (result.stdout, result.stderr) == ("[True, False]\n", "")


def test_threads_share_one_model(model, scene_file):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: detect(scene_file, model), range(8)))
    assert found == [detect(scene_file, model)] * 8


PAPERS = [
    {"branches": "both", "context_gating": True, "multi_resolution": True, "late_pooling": True},
    {"branches": "fine"},
    {"classifier": True, "multi_resolution": True},
    {"encoder": False},
]


@pytest.mark.parametrize("paper", [None, *PAPERS])
@torch.no_grad()
def test_any_network_translates(model, scene, paper):
    torch.manual_seed(0)
    if paper:
        network = PaperCrnn(PaperRecipe(gates="sigmoid", **paper), model.tree, 64)
    else:
        network = Crnn(NetworkRecipe((4, 6, 8, 10), 12, 14, (1, 3, 4), 9, 11), model.tree, 64)
    features = steps(model, scene[:80_000], network.step_features)
    whole = torch.from_numpy(features).flatten(0, 1)[None]
    for _ in range(20):  # gives the batch normalisations something to do
        network(whole, network.initial_state(1))
    out = network.eval()(whole, network.initial_state(1))
    graph = translate(trace(network, 64))
    spec = msgspec.structs.replace(model.spec, state_shapes=(graph.inputs[1].shape,))
    got = tflite_backend.TfliteBackend(write(graph), spec).new_session(True)(features)
    for wanted, found in zip((out.fine.exp(), out.coarse.exp(), out.embedding), got, strict=False):
        np.testing.assert_allclose(found.ravel(), wanted.ravel(), atol=1e-4)
    fine = on_micro(write(quantize(graph, features)), features, *spec.state_shapes, 1 << 20)
    np.testing.assert_allclose(fine, got.fine, atol=0.02)


def test_the_header_compiles_and_makes_the_same_features(model, scene, tmp_path):
    (tmp_path / "model.h").write_text(header(model))
    source = ROOT / "firmware_configs/microcontroller/features.c"
    main = """
        #include <stdio.h>
        #include "model.h"
        void edge_aec_features(const float *, float *);
        int main(void) {
          float window[EDGE_AEC_WINDOW], features[EDGE_AEC_BINS];
          if (!fread(window, sizeof window, 1, stdin)) return 1;
          edge_aec_features(window, features);
          fwrite(features, sizeof features, 1, stdout);
          fwrite(edge_aec_model, sizeof edge_aec_model, 1, stdout);
        }
    """
    (tmp_path / "main.c").write_text(main)
    subprocess.run(["gcc", "-I.", "main.c", source, "-lm"], cwd=tmp_path, check=True)
    window = scene[12_000:12_400]
    output = subprocess.check_output([tmp_path / "a.out"], input=window.tobytes())
    np.testing.assert_allclose(np.frombuffer(output[:256], "f4"), model.lfbe(window)[0], atol=0.01)
    assert output[256:] == model.content


@pytest.mark.parametrize("backend", BUNDLED)
def test_each_backend_detects_and_says_nothing_else(scene_file, backend):
    result = run("detect", scene_file, "--backend", backend)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Alarm > Smoke alarm" in result.stdout


@pytest.mark.parametrize("backend", BUNDLED)
def test_no_runtime_starts_a_thread_that_could_spin(backend, scene):
    with listening(*STDIN, "--backend", backend) as daemon:
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        assert len(os.listdir(f"/proc/{daemon.process.pid}/task")) == 1
