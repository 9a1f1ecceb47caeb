"""Turns a float program's convolutions and dense layers into int8 ones.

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


def quantize(program: TfliteGraph, features: Floats) -> TfliteGraph:
    """`features` is one unbroken stream: (steps, feature frames, bins)."""
    makers = {operator.output: operator for operator in program.operators}
    layers = [x for x in program.operators if _is_layer(x, makers)]
    seen = _watch(
        program, [x for layer in layers for x in (layer.inputs[0], layer.output)], features
    )
    # A gate's logit means the same whatever its input's size, so a fixed scale suits it best.
    logits = {x.inputs[0] for x in program.operators if x.kind == "NEG"}
    result, twins = replace(program, operators=[]), dict[Tensor, Tensor]()

    def fixed(x: Tensor) -> Tensor:
        if x not in twins and x in makers and makers[x].kind == "PAD":
            source, pads = makers[x].inputs
            seen.setdefault(source, seen[x])
            twins[x] = result.emit(
                "PAD", [fixed(source), pads], replace(fixed(source), shape=x.shape)
            )
        elif x not in twins:
            twins[x] = result.emit("QUANTIZE", [x], _int8(x.shape, seen[x]))
        return twins[x]

    @cache
    def relative(x: Tensor) -> tuple[Tensor, Tensor]:
        size = result.emit("ABS", [x]) if not (x in makers and makers[x].relu) else x
        size = result.emit(
            "REDUCE_MAX", [size, constant([1], np.int32)], (x.shape[0], 1), keepDims=True
        )
        size = result.emit("ADD", [size, constant([_SMALLEST])])
        quotient = result.emit("DIV", [x, size])
        return result.emit("QUANTIZE", [quotient], _int8(x.shape, seen[x] / _sizes(seen[x]))), size

    for operator in program.operators:
        if operator not in layers:
            result.operators.append(operator)
            continue
        (x, weights, *bias), y = operator.inputs, operator.output
        if operator.kind == "CONV_2D" or y in logits:
            twins[y] = _layer(result, operator, fixed(x), _int8(y.shape, seen[y]))
            result.emit("DEQUANTIZE", [twins[y]], y)
        else:
            quotient, size = relative(x)
            # On 32-bit ARM, tflite-runtime crashes in a layer that has no bias at all.
            bare = Operator(operator.kind, [x, weights, constant(np.zeros(y.shape[1]))], y, {})
            product = _int8(y.shape, seen[x] / _sizes(seen[x]) @ np.asarray(weights.data).T)
            product = result.emit("DEQUANTIZE", [_layer(result, bare, quotient, product)])
            product = result.emit("MUL", [product, size])
            result.emit("ADD", [product, *(bias or [constant(0)])], y, operator.relu)
    result.tidy()
    return result


def _is_layer(operator: Operator, makers: dict[Tensor, Operator]) -> bool:
    """The first convolution and the tree's product stay float: they are small, and sensitive."""
    x = operator.inputs[0]
    if operator.kind == "CONV_2D":
        return x.shape[-1] > 1
    return operator.kind == "FULLY_CONNECTED" and not (x in makers and makers[x].kind == "NEG")


def _watch(program: TfliteGraph, wanted: list[Tensor], features: Floats) -> dict[Tensor, Floats]:
    """The values that each tensor takes, with the states that really arise."""
    interpreter = Interpreter(
        model_content=write(program),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    numbers = {tensor: number for number, tensor in enumerate(program.tensors())}
    seen = {tensor: list[Floats]() for tensor in wanted}
    state = np.zeros(program.inputs[1].shape, np.float32)
    for step, frames in enumerate(features):
        for tensor, value in zip(program.inputs, (frames[None], state), strict=True):
            interpreter.set_tensor(numbers[tensor], value)
        interpreter.invoke()
        state = interpreter.get_tensor(numbers[program.outputs[-1]])
        for tensor in seen if step % _CALIBRATION_STRIDE == 0 else ():
            seen[tensor].append(interpreter.get_tensor(numbers[tensor]))
    return {tensor: np.concatenate(values) for tensor, values in seen.items()}


def _sizes(rows: Floats) -> Floats:
    return np.abs(rows).max(axis=1, keepdims=True) + _SMALLEST


def _int8(shape: Shape, values: Floats) -> Tensor:
    low, high = np.percentile(values, [100 - _PERCENTILE, _PERCENTILE])
    low, high = min(low, 0), max(high, _SMALLEST)
    scale = (high - low) / 255
    return Tensor(shape, np.int8, scale=scale, zero=round(-128 - low / scale))


def _layer(program: TfliteGraph, layer: Operator, x: Tensor, y: Tensor) -> Tensor:
    """With a scale for each output's weights."""
    weights, *bias = (np.asarray(tensor.data) for tensor in layer.inputs[1:])
    rows = weights.reshape(len(weights), -1)
    # A row of nearly nothing would need a bias beyond 32 bits.
    scale = np.maximum(np.abs(rows).max(axis=1), _SMALLEST * np.abs(rows).max()) / 127
    both = scale * np.asarray(x.scale)
    codes = constant(np.round(rows / scale[:, None]).reshape(weights.shape), np.int8)
    offsets = [replace(constant(np.round(b / both), np.int32), scale=both) for b in bias]
    inputs = [x, replace(codes, scale=scale), *offsets]
    return program.emit(layer.kind, inputs, y, layer.relu, **layer.options)
