import json

import onnx
import pytest

from edge_aec.exporting.quantize import check_int8
from edge_aec.runtime.model import BUNDLED
from tests.helpers import assert_one_line, run

CONTENT = BUNDLED.read_bytes()


def with_description(**changes):
    graph = onnx.load_from_string(CONTENT)
    description = json.loads(graph.metadata_props[0].value) | changes
    onnx.helper.set_model_props(graph, {"edge_aec": json.dumps(description)} if changes else {})
    return graph.SerializeToString()


def test_the_bundled_model_is_small_int8_and_credited(model):
    assert len(CONTENT) <= 1_000_000
    check_int8(onnx.load_from_string(CONTENT))
    assert model.spec.licence == "CC BY-NC-SA 4.0"
    assert "CC BY-SA 4.0" in model.spec.tree_credit
    assert (model.spec.step, model.spec.frame) == (2560, 1280)


BAD = {
    "empty": (b"", "damaged"),
    "truncated": (CONTENT[:400_000], "damaged"),
    "one flipped bit": (
        CONTENT[:400_000] + bytes([CONTENT[400_000] ^ 1]) + CONTENT[400_001:],
        "checksum",
    ),
    "someone else's": (with_description(), "not an edge-aec model"),
    "newer": (with_description(format=2, nodes="of a new kind"), "upgrade"),
    "bad description": (with_description(nodes=3), "damaged description"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_model_gets_one_line(tmp_path, name):
    (tmp_path / "m.onnx").write_bytes(BAD[name][0])
    assert_one_line(run("labels", "--model", tmp_path / "m.onnx"), 2, "m.onnx", BAD[name][1])
