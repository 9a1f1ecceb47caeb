"""Turns a float graph's convolutions and dense layers into int8 ones.

A dense layer sees rare values fifty times their usual size, which no fixed scale serves, and
TFLite Micro has no kernel that finds a scale as it runs. So the graph does that itself: it divides
the layer's input by its largest value, and multiplies the output by the same.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edge_aec.features import Floats
from edge_aec.lab.exporting.tflite.flatbuffer import write
from edge_aec.lab.exporting.tflite.graph import Operator, Shape, Tensor, TfliteGraph, constant

_CALIBRATION_STRIDE = 2
_PERCENTILE = 99.999
_SMALLEST = 1e-3  # of a divisor or a range


def quantize(graph: TfliteGraph, features: Floats) -> TfliteGraph:
    """Return an int8 copy of a float graph.

    `features` is one unbroken stream: (steps, feature frames, bins).
    """
    producers = {operator.output: operator for operator in graph.operators}
    layers = [x for x in graph.operators if _should_quantise(x, producers)]
    observed = _calibrate(
        graph, [x for layer in layers for x in (layer.inputs[0], layer.output)], features
    )
    # A gate's logit means the same whatever its input's size, so a fixed scale suits it best.
    logits = {x.inputs[0] for x in graph.operators if x.kind == "NEG"}
    result = replace(graph, operators=[])
    quantised = dict[Tensor, Tensor]()

    def static_scale(x: Tensor) -> Tensor:
        """Quantise a tensor with one calibrated scale."""
        if x not in quantised and x in producers and producers[x].kind == "PAD":
            source, pads = producers[x].inputs
            observed.setdefault(source, observed[x])
            quantised[x] = result.emit(
                "PAD", [static_scale(source), pads], replace(static_scale(source), shape=x.shape)
            )
        elif x not in quantised:
            quantised[x] = result.emit("QUANTIZE", [x], _int8(x.shape, observed[x]))
        return quantised[x]

    @cache
    def dynamic_scale(x: Tensor) -> tuple[Tensor, Tensor]:
        """Divide each row by its largest value. Return the int8 quotient and the divisor."""
        size = x if x in producers and producers[x].relu else result.emit("ABS", [x])
        size = result.emit(
            "REDUCE_MAX", [size, constant([1], np.int32)], (x.shape[0], 1), keepDims=True
        )
        size = result.emit("ADD", [size, constant([_SMALLEST])])
        quotient = result.emit("DIV", [x, size])
        return result.emit(
            "QUANTIZE", [quotient], _int8(x.shape, observed[x] / _sizes(observed[x]))
        ), size

    for operator in graph.operators:
        if operator not in layers:
            result.operators.append(operator)
            continue
        x, weights, *bias = operator.inputs
        y = operator.output
        if operator.kind == "CONV_2D" or y in logits:
            quantised[y] = _emit_int8_layer(
                result, operator, static_scale(x), _int8(y.shape, observed[y])
            )
            result.emit("DEQUANTIZE", [quantised[y]], y)
        else:
            quotient, size = dynamic_scale(x)
            # On 32-bit ARM, tflite-runtime crashes in a layer that has no bias at all.
            bare = Operator(operator.kind, [x, weights, constant(np.zeros(y.shape[1]))], y, {})
            product = _int8(y.shape, observed[x] / _sizes(observed[x]) @ np.asarray(weights.data).T)
            product = result.emit("DEQUANTIZE", [_emit_int8_layer(result, bare, quotient, product)])
            product = result.emit("MUL", [product, size])
            result.emit("ADD", [product, *(bias or [constant(0)])], y, operator.relu)
    result.remove_dead_ops()
    result.fuse_relus()
    return result


def _should_quantise(operator: Operator, producers: dict[Tensor, Operator]) -> bool:
    """Say whether an operator becomes int8.

    The first convolution and the tree's product stay float: they are small, and sensitive.
    """
    x = operator.inputs[0]
    if operator.kind == "CONV_2D":
        return x.shape[-1] > 1
    return operator.kind == "FULLY_CONNECTED" and not (
        x in producers and producers[x].kind == "NEG"
    )


def _calibrate(graph: TfliteGraph, wanted: list[Tensor], features: Floats) -> dict[Tensor, Floats]:
    """Record the values that each tensor takes, with the states that really arise."""
    interpreter = Interpreter(
        model_content=write(graph),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    numbers = {tensor: number for number, tensor in enumerate(graph.tensors())}
    observed = {tensor: list[Floats]() for tensor in wanted}
    state = np.zeros(graph.inputs[1].shape, np.float32)
    for step, frames in enumerate(features):
        for tensor, value in zip(graph.inputs, (frames[None], state), strict=True):
            interpreter.set_tensor(numbers[tensor], value)
        interpreter.invoke()
        state = interpreter.get_tensor(numbers[graph.outputs[-1]])
        if step % _CALIBRATION_STRIDE == 0:
            for tensor, values in observed.items():
                values.append(interpreter.get_tensor(numbers[tensor]))
    return {tensor: np.concatenate(values) for tensor, values in observed.items()}


def _sizes(rows: Floats) -> Floats:
    return np.abs(rows).max(axis=1, keepdims=True) + _SMALLEST


def _int8(shape: Shape, values: Floats) -> Tensor:
    low, high = np.percentile(values, [100 - _PERCENTILE, _PERCENTILE])
    low = min(low, 0)
    high = max(high, _SMALLEST)
    scale = (high - low) / 255
    return Tensor(shape, np.int8, scale=scale, zero=round(-128 - low / scale))


def _emit_int8_layer(graph: TfliteGraph, layer: Operator, x: Tensor, y: Tensor) -> Tensor:
    """Emit a layer in int8, with a scale for each output's weights."""
    weights, *bias = (np.asarray(tensor.data) for tensor in layer.inputs[1:])
    rows = weights.reshape(len(weights), -1)
    # A row of nearly nothing would need a bias beyond 32 bits.
    scale = np.maximum(np.abs(rows).max(axis=1), _SMALLEST * np.abs(rows).max()) / 127
    bias_scale = scale * np.asarray(x.scale)
    codes = constant(np.round(rows / scale[:, None]).reshape(weights.shape), np.int8)
    offsets = [
        replace(constant(np.round(b / bias_scale), np.int32), scale=bias_scale) for b in bias
    ]
    inputs = [x, replace(codes, scale=scale), *offsets]
    return graph.emit(layer.kind, inputs, y, layer.relu, **layer.options)
