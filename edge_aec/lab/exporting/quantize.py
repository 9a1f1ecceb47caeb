"""Static int8 for the convolutions, dynamic int8 for the LSTM and the dense layers.

The dense layers see rare values fifty times their usual size, which no fixed scale serves.
The first two convolutions, the state, the features and the tree's product stay float.
"""

import logging
import tempfile
from collections.abc import Iterator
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
    """Quantise a float ONNX graph to int8.

    `features` is one unbroken stream: (steps, feature frames, bins).
    """
    from onnxruntime import quantization

    class CalibrationReader(quantization.CalibrationDataReader):  # type: ignore[misc]
        feeds = _streamed_inputs(graph, features)

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    logging.getLogger().addFilter(_not_advice)
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "float.onnx")
        static = Path(folder, "static.onnx")
        both = Path(folder, "static_and_dynamic.onnx")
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
            CalibrationReader(),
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
    """Raise if weights stayed float, as the quantiser silently skips what it does not know."""
    types = {tensor.name: tensor.data_type for tensor in model.graph.initializer}
    recurrent = [node for node in model.graph.node if "LSTM" in node.op_type]
    weights = {types.get(name) for node in recurrent for name in node.input[1:3]}
    floats = [node.op_type for node in model.graph.node].count("Conv")
    if weights != {onnx.TensorProto.INT8} or floats > _FLOAT_LAYERS:
        raise ModelError("some weights stayed float; install the onnxruntime of the `export` extra")


def _not_advice(record: logging.LogRecord) -> bool:
    return "onnxruntime" not in record.pathname


def _streamed_inputs(graph: onnx.ModelProto, features: Floats) -> Iterator[Feed]:
    """Yield calibration inputs with the states that really arise in a stream."""
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    state = [np.zeros(tensor.shape, np.float32) for tensor in session.get_inputs()[1:]]
    inputs, outputs = tensor_names(len(state))
    for number, step in enumerate(features):
        feed = dict(zip(inputs, [step[None], *state], strict=True))
        if number % _CALIBRATION_STRIDE == 0:
            yield feed
        state = session.run(outputs, feed)[len(SCORES) :]


def _first_layers(model: onnx.ModelProto) -> list[str]:
    """Name the first convolutions and their activations, which stay float.

    They see the absolute level, so rounding their few weights costs more than all the rest.
    """
    names = []
    convolutions = 0
    for node in model.graph.node:
        if node.op_type == "Conv":
            convolutions += 1
        if node.op_type in ("Conv", "Relu") and convolutions <= _FLOAT_LAYERS:
            names.append(node.name)
    return names


def _tree_products(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    gates = {node.output[0] for node in model.graph.node if node.op_type == "Softplus"}
    return [node for node in model.graph.node if gates.intersection(node.input)]


def _shrink(model: onnx.ModelProto) -> None:
    """Store the tree's matrix of 0 and -1 as bytes, and drop what only describes shapes."""
    graph = model.graph
    matrices = {node.input[1] for node in _tree_products(model)}
    for tensor in graph.initializer:
        if (name := tensor.name) in matrices:
            values = numpy_helper.to_array(tensor).astype(np.int8)
            tensor.CopyFrom(numpy_helper.from_array(values, f"{name}_bytes"))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    del graph.value_info[:]
    for node in graph.node:
        node.ClearField("name")
