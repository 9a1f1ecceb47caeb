"""Static int8 for the convolutions, dynamic int8 for the LSTM and the dense layers.

The dense layers see rare values fifty times their usual size, which no fixed scale serves.
The first two convolutions, the state, the features and the tree's product stay float.
"""

import logging
import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from edge_aec.errors import ModelError
from edge_aec.features import Floats
from edge_aec.model.backend import SCORES, tensor_names
from edge_aec.model.onnx_backend import onnxruntime

Feed = dict[str, Floats]
_CALIBRATION_STRIDE = 3
_FLOAT_LAYERS = 2


def quantize(graph: onnx.ModelProto, features: Floats) -> onnx.ModelProto:
    """`features` is one unbroken stream: (steps, feature frames, bins)."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = _streamed_inputs(graph, features)

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    logging.getLogger().addFilter(_not_advice)
    with tempfile.TemporaryDirectory() as folder:
        plain, static, both = (Path(folder, f"{name}.onnx") for name in "abc")
        onnx.save(graph, plain)
        # Weights get 7 bits: with 8, x86 processors without VNNI saturate and give other scores.
        common = {
            "per_channel": True,
            "reduce_range": True,
            "weight_type": quantization.QuantType.QInt8,
        }
        quantization.quantize_static(
            plain,
            static,
            Reader(),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=_first_layers(graph),
            activation_type=quantization.QuantType.QUInt8,
            **common,
        )
        quantization.quantize_dynamic(
            static,
            both,
            op_types_to_quantize=["LSTM", "MatMul"],
            nodes_to_exclude=[node.name for node in _tree_products(graph)],
            **common,
        )
        result = onnx.load(both)
    _shrink(result)
    check_int8(result)
    return result


def check_int8(model: onnx.ModelProto) -> None:
    """The quantiser passes over what it does not recognise, without a word."""
    types = {tensor.name: tensor.data_type for tensor in model.graph.initializer}
    recurrent = [node for node in model.graph.node if "LSTM" in node.op_type]
    weights = {types.get(name) for node in recurrent for name in node.input[1:3]}
    floats = sum(node.op_type == "Conv" for node in model.graph.node)
    if weights != {onnx.TensorProto.INT8} or floats > _FLOAT_LAYERS:
        raise ModelError("some weights stayed float; install the onnxruntime of the `export` extra")


def _not_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname


def _streamed_inputs(graph: onnx.ModelProto, features: Floats) -> Iterator[Feed]:
    """Inputs with the states that really arise."""
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    state = [np.zeros(tensor.shape, np.float32) for tensor in session.get_inputs()[1:]]
    inputs, outputs = tensor_names(len(state))
    for number, step in enumerate(features):
        feed = dict(zip(inputs, [step[None], *state], strict=True))
        if number % _CALIBRATION_STRIDE == 0:
            yield feed
        state = session.run(outputs, feed)[len(SCORES) :]


def _first_layers(model: onnx.ModelProto) -> list[str]:
    """They see the absolute level, so rounding their few weights costs more than all the rest."""
    nodes = [node for node in model.graph.node if node.op_type in ("Conv", "Relu")]
    counts = accumulate(node.op_type == "Conv" for node in nodes)
    return [node.name for node, count in zip(nodes, counts, strict=True) if count <= _FLOAT_LAYERS]


def _tree_products(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    gates = {node.output[0] for node in model.graph.node if node.op_type == "Softplus"}
    return [node for node in model.graph.node if gates.intersection(node.input)]


def _shrink(model: onnx.ModelProto) -> None:
    """Store the tree's matrix of 0 and -1 as bytes, and drop what only describes shapes."""
    graph, matrices = model.graph, {node.input[1] for node in _tree_products(model)}
    for tensor in graph.initializer:
        if (name := tensor.name) in matrices:
            values = numpy_helper.to_array(tensor).astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}_bytes"))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    del graph.value_info[:]
    for node in graph.node:
        node.ClearField("name")
