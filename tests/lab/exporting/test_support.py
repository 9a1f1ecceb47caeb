"""The translator either agrees with ONNX Runtime or refuses in one line."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from edge_aec import ModelError
from edge_aec.lab.exporting.tflite.flatbuffer import write
from edge_aec.lab.exporting.tflite.translate import translate
from edge_aec.model import tflite_backend
from edge_aec.model.onnx_backend import onnxruntime

IMAGE = (1, 2, 5, 6)
SEQUENCE = (2, 1, 4)
STATE = (1, 1, 3)
CONSTANTS = {
    "kernel": (4, 2, 3, 3),
    "half_kernel": (4, 1, 3, 3),
    "kernel_1d": (4, 1, 3),
    "bias": (4,),
    "row": (6,),
    "column": (5, 1),
    "matrix": (6, 4),
    "matrices": (2, 6, 4),
    "table": (5, 4),
    "image": IMAGE,
    "w": (1, 12, 4),
    "r": (1, 12, 3),
    "b": (1, 24),
    "peepholes": (1, 9),
}


def node(kind, inputs="x", outputs="y", **attributes):
    return helper.make_node(kind, inputs.split(","), outputs.split(","), **attributes)


def conv(inputs="x,kernel,bias", **attributes):
    return node("Conv", inputs, **attributes)


def pool(kind, **attributes):
    return node(kind, kernel_shape=[2, 2], **attributes)


def lstm(inputs="x,w,r,b,,state,state", **attributes):
    return node("LSTM", inputs, hidden_size=3, **attributes)


def model_of(shape, *nodes):
    """Wrap nodes from `x` to `y` in a graph with the inputs and outputs of a network."""
    rng = np.random.default_rng(0)
    used = {name for x in nodes for name in x.input}
    constants = [
        numpy_helper.from_array(rng.normal(size=size).astype("f4"), name)
        for name, size in CONSTANTS.items()
        if name in used
    ]

    def tensor(name, size=None):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, size)

    others = ["coarse", "embedding", "next_state"]
    graph = helper.make_graph(
        [*nodes, *(node("Exp", "state", name) for name in others)],
        "test",
        [tensor("x", shape), tensor("state", STATE)],
        [tensor(name) for name in ("y", *others)],
        constants,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


@pytest.mark.parametrize(
    ("shape", "refused", "cause"),
    [
        (IMAGE, node("Erf"), "the operator Erf"),
        (IMAGE, node("Relu", domain="other"), "other.Relu"),
        (IMAGE, conv("x,half_kernel,bias", group=2), "Conv with group = 2"),
        (IMAGE, conv(dilations=[2, 1]), "dilations = [2, 1]"),
        (IMAGE, conv(auto_pad="SAME_UPPER"), "auto_pad = SAME_UPPER"),
        (IMAGE, conv("x,kernel"), "inputs (variable, constant)"),
        (IMAGE, conv("x,x,bias"), "inputs (variable, variable, constant)"),
        (SEQUENCE, conv("x,kernel_1d,bias"), "shape (2, 1, 4)"),
        ((2, 2, 5, 6), conv(), "shape (2, 2, 5, 6)"),
        (IMAGE, pool("MaxPool", ceil_mode=1), "ceil_mode = 1"),
        (IMAGE, pool("MaxPool", dilations=[2, 2]), "dilations"),
        (IMAGE, pool("MaxPool", pads=[0, 1, 0, 1]), "pads = [0, 1, 0, 1]"),
        (IMAGE, pool("MaxPool", outputs="y,indices"), "2 outputs"),
        (IMAGE, pool("AveragePool", ceil_mode=1), "ceil_mode = 1"),
        (IMAGE, pool("AveragePool", auto_pad="SAME_LOWER"), "auto_pad"),
        (IMAGE, pool("AveragePool", pads=[0, 1, 0, 1]), "count_include_pad = 0"),
        (SEQUENCE, lstm(direction="reverse"), "direction = reverse"),
        (SEQUENCE, lstm(activations=["Sigmoid", "Relu", "Tanh"]), "[Sigmoid, Relu, Tanh]"),
        (SEQUENCE, lstm(clip=3.0), "clip = 3.0"),
        (SEQUENCE, lstm(input_forget=1), "input_forget"),
        (SEQUENCE, lstm(layout=1), "layout"),
        (SEQUENCE, lstm("x,w,r,b,,state,state,peepholes"), "LSTM with the inputs"),
        (SEQUENCE, lstm("x,w,r,b"), "LSTM with the inputs"),
        ((2, 2, 4), lstm(), "a batch of 2"),
        ((1, 4), node("BatchNormalization", "x,bias,bias,bias,bias"), "shape (1, 4)"),
        (IMAGE, node("BatchNormalization", training_mode=1), "training_mode"),
        (IMAGE, node("Reshape", allowzero=1), "allowzero"),
        (IMAGE, node("ReduceMean", noop_with_empty_axes=1), "noop_with_empty_axes"),
        (IMAGE, node("Concat", "x,image", axis=1), "Concat with the inputs"),
        (IMAGE, node("Mul", "x,column"), "a constant of the shape (5, 1)"),
        ((1, 1), node("Add", "x,row"), "a constant of the shape (6,)"),
        (IMAGE, node("MatMul", "x,x"), "inputs (variable, variable)"),
        (IMAGE, node("MatMul", "x,matrices"), "weights of the shape (2, 6, 4)"),
    ],
)
def test_what_cannot_be_translated_is_refused(shape, refused, cause):
    with pytest.raises(ModelError, match=r"^TFLite export cannot .*; export to \.onnx$") as error:
        translate(model_of(shape, refused))
    assert cause in str(error.value)


def test_only_a_row_counts_as_a_linear_layers_bias():
    model = model_of(IMAGE, node("MatMul", "x,matrix", "z"), node("Add", "table,z"))
    with pytest.raises(ModelError, match=r"Add .* a constant of the shape \(5, 4\)"):
        translate(model)


@pytest.mark.parametrize(
    ("shape", "accepted"),
    [
        (IMAGE, conv()),
        (IMAGE, conv(pads=[2, 0, 1, 1], strides=[2, 3], group=1, dilations=[1, 1])),
        (IMAGE, pool("MaxPool", strides=[2, 1])),
        (IMAGE, pool("AveragePool", pads=[1, 0, 0, 1], count_include_pad=1)),
        (IMAGE, node("ReduceMean")),
        (IMAGE, node("ReduceMax", axes=[-1], keepdims=0)),
        (IMAGE, node("Transpose")),
        (IMAGE, node("Mul", "row,x")),
        (IMAGE, node("MatMul", "x,matrix")),
        (SEQUENCE, lstm(activations=["Sigmoid", "Tanh", "Tanh"])),
    ],
)
def test_what_is_translated_agrees_with_onnx_runtime(shape, accepted):
    rng = np.random.default_rng(1)
    inputs = {"x": rng.normal(size=shape).astype("f4"), "state": rng.random(STATE, "f4")}
    model = model_of(shape, accepted)
    (wanted,) = onnxruntime.InferenceSession(model.SerializeToString()).run(["y"], inputs)
    interpreter = tflite_backend.interpreter(write(translate(model)))
    for tensor, value in zip(interpreter.get_input_details(), inputs.values(), strict=True):
        interpreter.set_tensor(tensor["index"], value.reshape(tensor["shape"]))
    interpreter.invoke()
    found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, atol=1e-5)
