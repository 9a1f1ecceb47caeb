import json

import onnx
import pytest

from edge_aec import Model, detect
from edge_aec.lab.exporting.quantize import check_int8
from edge_aec.model.model import BUNDLED
from edge_aec.model.spec import write_checksum
from tests.helpers import assert_one_line, run

CONTENT = BUNDLED["onnx"].read_bytes()
TFLITE = BUNDLED["tflite"].read_bytes()


def with_description(**changes):
    graph = onnx.load_from_string(CONTENT)
    description = json.loads(graph.metadata_props[0].value) | changes
    onnx.helper.set_model_props(graph, {"edge_aec": json.dumps(description)} if changes else {})
    return graph.SerializeToString()


def test_the_bundled_model_is_small_int8_and_credited(model):
    assert max(len(CONTENT), len(TFLITE)) <= 1_000_000
    check_int8(onnx.load_from_string(CONTENT))
    assert model.spec.licence == "CC BY-NC-SA 4.0"
    assert "CC BY-SA 4.0" in model.spec.tree_credit
    assert (model.spec.geometry.step, model.spec.geometry.frame) == (2560, 1280)


BAD = {
    "empty": (b"", "damaged"),
    "truncated": (CONTENT[:400_000], "damaged"),
    "one flipped bit": (
        CONTENT[:400_000] + bytes([CONTENT[400_000] ^ 1]) + CONTENT[400_001:],
        "checksum",
    ),
    "truncated TFLite": (TFLITE[:400_000], "damaged"),
    "only TFLite's header": (TFLITE[:12], "damaged"),
    "TFLite with a flipped bit": (
        TFLITE[:-40] + bytes([TFLITE[-40] ^ 1]) + TFLITE[-39:],
        "damaged",
    ),
    "someone else's TFLite": (TFLITE.replace(b"edge_aec", b"whatever"), "not an edge-aec model"),
    "someone else's": (with_description(), "not an edge-aec model"),
    "newer": (with_description(format=3, nodes="of a new kind"), "upgrade"),
    "bad description": (with_description(nodes=3), "damaged description"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_model_gets_one_line(tmp_path, name):
    (tmp_path / "m.onnx").write_bytes(BAD[name][0])
    assert_one_line(run("labels", "--model", tmp_path / "m.onnx"), 2, "m.onnx", BAD[name][1])


def test_a_model_from_before_the_embedding_output_opens(scene_file):
    graph = onnx.load_from_string(CONTENT)
    del graph.graph.output[2]
    description = json.loads(graph.metadata_props[0].value) | {"checksum": "crc32:00000000"}
    del description["embedding"]
    onnx.helper.set_model_props(graph, {"edge_aec": json.dumps(description)})
    old = Model.from_bytes(write_checksum(graph.SerializeToString()))
    assert detect(scene_file, old) == detect(scene_file, Model.load(backend="onnx")) != []
