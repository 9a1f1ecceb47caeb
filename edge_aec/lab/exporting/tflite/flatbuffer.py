"""Writes a graph in TFLite's file format."""

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_aec.lab.exporting.tflite.graph import Operator, Tensor, TfliteGraph
from edge_aec.model.spec import METADATA_KEY

_OPTIONS = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "DIV": "DivOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "MUL": "MulOptions",
    "REDUCE_MAX": "ReducerOptions",
}
_ALIGNMENT = 16  # the kernels read constants in place, with vector instructions


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    def Pack(self, builder: flatbuffers.Builder) -> Any:
        builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


class _Builder(flatbuffers.Builder):  # type: ignore[misc]
    """Stores equal vectors once: the zero points alone would take 40 kB."""

    def __init__(self) -> None:
        super().__init__()
        self._vectors: dict[tuple[str, bytes], int] = {}

    def CreateNumpyVector(self, values: np.ndarray) -> int:
        if (key := (values.dtype.str, values.tobytes())) not in self._vectors:
            self._vectors[key] = super().CreateNumpyVector(values)
        return self._vectors[key]


def write(graph: TfliteGraph, metadata: str = "") -> bytes:
    buffers = {b"": 0}  # equal constants are stored once, and buffer 0 stands for none

    def stored(data: bytes) -> int:
        return buffers.setdefault(data, len(buffers))

    tensors = {tensor: number for number, tensor in enumerate(graph.tensors())}
    kinds = sorted({operator.kind for operator in graph.operators})
    subgraph = schema.SubGraphT(
        tensors=[_tensor(x, 0 if x.data is None else stored(x.data.tobytes())) for x in tensors],
        inputs=[tensors[x] for x in graph.inputs],
        outputs=[tensors[x] for x in graph.outputs],
        operators=[_operator(x, kinds.index(x.kind), tensors) for x in graph.operators],
    )
    codes = [getattr(schema.BuiltinOperator, kind) for kind in kinds]
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(code, builtinCode=code) for code in codes],
        subgraphs=[subgraph],
        metadata=[schema.MetadataT(METADATA_KEY, stored(metadata.encode()))],
        buffers=[
            _AlignedBuffer(np.frombuffer(data, np.uint8)) if data else schema.BufferT()
            for data in buffers
        ],
    )
    builder = _Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def _tensor(tensor: Tensor, buffer: int) -> Any:
    kind = getattr(schema.TensorType, np.dtype(tensor.dtype).name.upper())
    result = schema.TensorT(list(tensor.shape), kind, buffer, tensor.name or None)
    if tensor.scale is not None:
        scale = np.atleast_1d(np.asarray(tensor.scale, np.float32))
        zeros = np.full(len(scale), tensor.zero, np.int64)
        result.quantization = schema.QuantizationParametersT(scale=scale, zeroPoint=zeros)
    return result


def _operator(operator: Operator, code: int, tensors: dict[Tensor, int]) -> Any:
    result = schema.OperatorT(
        code, [tensors[x] for x in operator.inputs], [tensors[operator.output]]
    )
    if name := _OPTIONS.get(operator.kind):
        relu = {"fusedActivationFunction": schema.ActivationFunctionType.RELU}
        result.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        options = operator.options | (relu if operator.relu else {})
        result.builtinOptions = getattr(schema, f"{name}T")(**options)
    return result
