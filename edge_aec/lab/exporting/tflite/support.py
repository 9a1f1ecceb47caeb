"""Says which ONNX operators the translator handles, in which forms, and refuses all others."""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
import onnx

from edge_aec.errors import ModelError


class Form(NamedTuple):
    """An attribute that is in neither mapping is refused, whatever its value."""

    inputs: str  # a pattern, with a letter for each input: `v` variable, `c` constant, `-` absent
    defaults: Mapping[str, Any] = {}  # the attributes that may have any value
    fixed: Mapping[str, Any] = {}  # the attributes that must have this value, if they are given
    outputs: int = 1  # at most


_WINDOW = {"kernel_shape": None, "strides": [1, 1], "pads": [0, 0, 0, 0]}
_PLAIN_WINDOW = {"auto_pad": b"NOTSET", "dilations": [1, 1]}
_REDUCTION = Form("v", {"axes": None, "keepdims": 1})
_FORMS = {
    "Add": Form("vv|vc|cv"),
    "AveragePool": Form("v", _WINDOW | {"count_include_pad": 0}, _PLAIN_WINDOW | {"ceil_mode": 0}),
    "BatchNormalization": Form("vcccc", {"epsilon": 1e-5, "momentum": 0.9}, {"training_mode": 0}),
    "Concat": Form("v+", {"axis": None}),
    "Conv": Form("vcc", _WINDOW, _PLAIN_WINDOW | {"group": 1}),
    "Exp": Form("v"),
    "Expand": Form("vc"),
    "Gather": Form("vc", {"axis": 0}),
    "Identity": Form("v"),
    "LSTM": Form(
        "vccc-vv",  # with a bias and a state, and with neither lengths nor peepholes
        {"hidden_size": None},
        {
            "activations": [b"Sigmoid", b"Tanh", b"Tanh"],
            "direction": b"forward",
            "input_forget": 0,
            "layout": 0,
        },
        outputs=3,
    ),
    "MatMul": Form("vcc?"),  # the translator adds a linear layer's bias as a third input
    "MaxPool": Form("v", _WINDOW, _PLAIN_WINDOW | {"ceil_mode": 0, "storage_order": 0}),
    "Mul": Form("vv|vc|cv"),
    "ReduceMax": _REDUCTION,
    "ReduceMean": _REDUCTION,
    "Relu": Form("v"),
    "Reshape": Form("vc", fixed={"allowzero": 0}),
    "Sigmoid": Form("v"),
    "Slice": Form("vcccc"),
    "Softplus": Form("v"),
    "Squeeze": Form("vc"),
    "Transpose": Form("v", {"perm": None}),
    "Unsqueeze": Form("vc"),
}
_ROLES = {"v": "variable", "c": "constant", "-": "absent"}


def checked_attributes(
    node: onnx.NodeProto, inputs: list[Any], constants: Collection[str]
) -> dict[str, Any]:
    """Return a node's attributes with their defaults, or raise if it cannot be translated."""
    kind = node.op_type
    if node.domain not in ("", "ai.onnx"):
        _refuse(f"the operator {node.domain}.{kind}")
    if kind not in _FORMS:
        _refuse(f"the operator {kind}")
    form = _FORMS[kind]
    given = {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute}
    for name, value in given.items():
        if name not in form.defaults and value != form.fixed.get(name):
            _refuse(f"{kind} with {name} = {_format(value)}")
    roles = "".join(_role(name, constants) for name in node.input)
    if not re.fullmatch(form.inputs, roles):
        _refuse(f"{kind} with the inputs ({', '.join(_ROLES[role] for role in roles)})")
    if len(node.output) > form.outputs:
        _refuse(f"{kind} with {len(node.output)} outputs")
    attributes = {**form.defaults, **given}
    if problem := _shape_problem(kind, inputs, roles, attributes):
        _refuse(f"{kind} {problem}")
    return attributes


def _shape_problem(kind: str, inputs: list[Any], roles: str, attributes: dict[str, Any]) -> str:
    """Describe what is unsupported in the shapes or the padding, or return ""."""
    shape = inputs[roles.index("v")].shape
    is_one_image = len(shape) == 4 and shape[0] == 1
    match kind:
        case "Conv" | "MaxPool" | "AveragePool" | "BatchNormalization" if not is_one_image:
            return f"on the shape {shape}, which is not (1, channels, height, width)"
        # The translator pads with zeros, which a maximum or this kind of mean must not see.
        case "MaxPool" if any(attributes["pads"]):
            return f"with pads = {attributes['pads']}"
        case "AveragePool" if any(attributes["pads"]) and not attributes["count_include_pad"]:
            return f"with pads = {attributes['pads']} and count_include_pad = 0"
        case "LSTM" if shape[1] != 1:
            return f"on a batch of {shape[1]}"
        case "MatMul" if inputs[1].ndim != 2:
            return f"with weights of the shape {inputs[1].shape}"
        case "Add" | "Mul" if "c" in roles:
            operand = inputs[roles.index("c")]
            is_row = operand.size == 1 or operand.shape[-1] == operand.size
            if not is_row or np.broadcast_shapes(shape, operand.shape) != shape:
                return f"of the shape {shape} with a constant of the shape {operand.shape}"
    return ""


def _role(name: str, constants: Collection[str]) -> str:
    if not name:
        return "-"
    return "c" if name in constants else "v"


def _format(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_format, value))}]"
    return value.decode() if isinstance(value, bytes) else str(value)


def _refuse(what: str) -> NoReturn:
    raise ModelError(f"TFLite export cannot translate {what}; export to .onnx")
