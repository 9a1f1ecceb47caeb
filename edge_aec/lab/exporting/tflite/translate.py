"""Rewrites each ONNX operator of the traced graph as float TFLite operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from edge_aec.features import Floats
from edge_aec.lab.exporting.tflite.graph import Tensor, TfliteGraph, constant
from edge_aec.lab.exporting.tflite.support import checked_attributes
from edge_aec.lab.exporting.tflite.views import View, Views, stored_order
from edge_aec.model.backend import SCORES, tensor_names

_CHANNELS_LAST = (0, 2, 3, 1)
_CHANNELS_FIRST = (0, 3, 1, 2)
_SAME_SHAPE = {"Relu": "RELU", "Sigmoid": "LOGISTIC", "Exp": "EXP"}
_POOLS = {"MaxPool": "MAX_POOL_2D", "AveragePool": "AVERAGE_POOL_2D"}
_REDUCTIONS = {"ReduceMean": "MEAN", "ReduceMax": "REDUCE_MAX"}


def translate(model: onnx.ModelProto) -> TfliteGraph:
    """Translate a traced ONNX graph into a float TFLite graph, or raise ModelError.

    All states go into one tensor: a caller pays for each tensor that it copies.
    """
    onnx_graph = model.graph
    graph = TfliteGraph()
    shapes = [[axis.dim_value for axis in x.type.tensor_type.shape.dim] for x in onnx_graph.input]
    sizes = np.cumsum([np.prod(shape) for shape in shapes[1:]])
    graph.inputs = [Tensor(tuple(shapes[0])), Tensor((1, int(sizes[-1])))]
    translator = _Translator(graph)
    features, state = map(translator.views.of, graph.inputs)
    values = {x.name: numpy_helper.to_array(x) for x in onnx_graph.initializer}
    constants = set(values)
    given = [features, *np.split(state.ravel(), sizes[:-1])]
    values |= {
        x.name: v.reshape(s) for x, v, s in zip(onnx_graph.input, given, shapes, strict=True)
    }
    for node in _with_biases(onnx_graph):
        inputs = [values.get(name) for name in node.input]
        options = checked_attributes(node, inputs, constants)
        outputs = translator(node.op_type, inputs, options)
        values |= dict(zip(node.output, outputs, strict=False))  # a node may name only the first
    results = [values[x.name] for x in onnx_graph.output]
    next_state = np.concatenate([view.ravel() for view in results[len(SCORES) :]])[None]
    graph.outputs = list(map(translator.views.tensor, [*results[: len(SCORES)], next_state]))
    for tensors, names in zip((graph.inputs, graph.outputs), tensor_names(1), strict=True):
        for tensor, name in zip(tensors, names, strict=True):
            tensor.name = name
    graph.remove_dead_ops()
    graph.fuse_relus()
    return graph


def _with_biases(onnx_graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Yield the nodes, with each linear layer's bias as a third input of its MatMul."""
    shapes = {x.name: tuple(x.dims) for x in onnx_graph.initializer}
    products = {node.output[0]: node for node in onnx_graph.node if node.op_type == "MatMul"}
    for node in onnx_graph.node:
        product = products.get(node.input[1]) if node.op_type == "Add" else None
        if product and shapes.get(node.input[0]) == shapes.get(product.input[1], ())[-1:]:
            yield onnx.helper.make_node("MatMul", [*product.input, node.input[0]], node.output)
        else:
            yield node  # `remove_dead_ops` drops the MatMul that lacks its bias


def _rearrange(kind: str, x: View, more: list[Any], options: dict[str, Any]) -> View | None:
    """Apply an operator that does no arithmetic; return None for any other."""
    match kind:
        case "Identity":
            return x
        case "Reshape":
            return x.reshape([size or x.shape[axis] for axis, size in enumerate(more[0])])
        case "Transpose":
            return x.transpose(options["perm"])
        case "Unsqueeze":
            return np.expand_dims(x, tuple(more[0]))
        case "Squeeze":
            return x.squeeze(tuple(more[0]))
        case "Expand":
            return x * np.ones(more[0], x.dtype)
        case "Concat":
            return np.concatenate([x, *more], options["axis"])
        case "Gather":
            return x.take(more[0], options["axis"])
        case "Slice":
            for start, end, axis, step in zip(*more, strict=True):
                x = x.take(range(x.shape[axis])[start:end:step], axis)
            return x
    return None


class _Translator:
    """An input is a view, or the floats of a constant."""

    def __init__(self, graph: TfliteGraph) -> None:
        self.views = Views(graph)
        self._emit = graph.emit
        self._reshape = graph.reshape

    def __call__(self, kind: str, inputs: list[Any], options: dict[str, Any]) -> list[View]:
        x, *more = inputs
        if (moved := _rearrange(kind, x, more, options)) is not None:
            return [moved]
        if kind in _SAME_SHAPE:
            return [self._elementwise(_SAME_SHAPE[kind], x)]
        if kind in _POOLS:
            height, width = options["kernel_shape"]
            return [
                self._conv_or_pool(
                    _POOLS[kind], x, [], options, filterHeight=height, filterWidth=width
                )
            ]
        if kind in _REDUCTIONS:
            return [self._reduce(_REDUCTIONS[kind], x, options)]
        match kind:
            case "Add" | "Mul":
                first, second = inputs
                if first.dtype != np.int64:  # a constant goes second
                    return [self._elementwise(kind.upper(), second, first)]
                return [self._elementwise(kind.upper(), first, second)]
            case "Softplus":  # log(1 + exp(x)), in a form that cannot overflow below x = 87
                gate = self._elementwise("LOGISTIC", self._elementwise("NEG", x))
                return [self._elementwise("NEG", self._elementwise("LOG", gate))]
            case "MatMul":
                return [self._dense(x, more[0].T, *more[1:])]
            case "Conv":
                weights = [constant(more[0].transpose(_CHANNELS_LAST)), constant(more[1])]
                return [self._conv_or_pool("CONV_2D", x, weights, options)]
            case "BatchNormalization":
                gain, bias, mean, variance = more
                gain = gain / np.sqrt(variance + options["epsilon"])
                x = self._elementwise("MUL", x.transpose(_CHANNELS_LAST), gain)
                return [self._elementwise("ADD", x, bias - mean * gain).transpose(_CHANNELS_FIRST)]
            case "LSTM":
                return self._lstm(x, *more)
        raise AssertionError(f"support.py accepts {kind}, which has no translation")

    def _elementwise(self, kind: str, x: View, other: Any = None) -> View:
        """Emit an element-wise operator.

        A constant is one number, or one for each element of the last axis.
        """
        if other is not None and other.dtype != np.int64:
            first = self.views.tensor(x) if other.size > 1 else self.views.whole(x)
            return self.views.of(self._emit(kind, [first, constant(other)])).reshape(x.shape)
        x, *others = [x] if other is None else np.broadcast_arrays(x, other)
        order = stored_order(x)
        first, *rest = (self.views.whole(view.transpose(order)) for view in (x, *others))
        result = self._emit(kind, [first, *(self._reshape(y, first.shape) for y in rest)])
        return self.views.of(result).reshape(x.transpose(order).shape).transpose(np.argsort(order))

    def _dense(self, x: View, weights: Floats, *bias: Floats) -> View:
        rows = self.views.tensor(x.reshape(-1, x.shape[-1]))
        inputs = [rows, *map(constant, (weights, *bias))]
        result = self._emit("FULLY_CONNECTED", inputs, (rows.shape[0], len(weights)))
        return self.views.of(result).reshape(*x.shape[:-1], -1)

    def _conv_or_pool(
        self, kind: str, x: View, weights: list[Tensor], options: dict[str, Any], **more: Any
    ) -> View:
        """Emit a convolution or a pooling, which TFLite does with the channels last."""
        image = self.views.tensor(x.transpose(_CHANNELS_LAST))
        if any(options["pads"]):
            pads = np.array([(0, 0), options["pads"][::2], options["pads"][1::2], (0, 0)])
            padded = tuple((image.shape + pads.sum(axis=1)).tolist())
            image = self._emit("PAD", [image, constant(pads, np.int32)], padded)
        kernel = weights[0].shape[1:3] if weights else options["kernel_shape"]
        sizes = np.subtract(image.shape[1:3], kernel) // options["strides"] + 1
        shape = (1, *sizes.tolist(), weights[0].shape[0] if weights else image.shape[-1])
        more["strideH"], more["strideW"] = options["strides"]
        result = self._emit(kind, [image, *weights], shape, padding=1, **more)  # 1 is VALID
        return self.views.of(result).transpose(_CHANNELS_FIRST)

    def _reduce(self, kind: str, x: View, options: dict[str, Any]) -> View:
        axes = tuple(options["axes"] or range(x.ndim))
        shape = x.sum(axes, keepdims=True).shape
        inputs = [self.views.tensor(x), constant(axes, np.int32)]
        result = self.views.of(self._emit(kind, inputs, shape, keepDims=True))
        return result if options["keepdims"] else result.squeeze(axes)

    def _lstm(
        self, x: View, w: Floats, r: Floats, b: Floats, _: None, hidden: View, cell: View
    ) -> list[View]:
        """Emit an unrolled LSTM. ONNX orders the gates input, output, forget, candidate."""
        weights = np.hstack([w[0], r[0]])
        bias = b.reshape(2, -1).sum(axis=0)
        outputs = []
        hidden = hidden[0]
        cell = cell[0]
        for frame in x:
            sums = self._dense(np.hstack([frame, hidden]), weights, bias)
            gates, candidate = np.hsplit(sums, [3 * cell.size])
            input_gate, output_gate, forget_gate = np.hsplit(
                self._elementwise("LOGISTIC", gates), 3
            )
            new = self._elementwise("MUL", input_gate, self._elementwise("TANH", candidate))
            cell = self._elementwise("ADD", self._elementwise("MUL", forget_gate, cell), new)
            hidden = self._elementwise("MUL", output_gate, self._elementwise("TANH", cell))
            outputs.append(hidden)
        return [np.stack(outputs)[:, None], hidden[None], cell[None]]
