"""Traces one step of the network into a float ONNX graph."""

import copy
import io
import tempfile
import warnings
from typing import TypeVar

import onnx
import torch
from torch import Tensor, nn

from edge_aec.lab.nn.layers import Dense
from edge_aec.lab.nn.network import Network
from edge_aec.model.backend import tensor_names
from edge_aec.model.onnx_backend import onnxruntime

OPSET = 17
M = TypeVar("M", bound=nn.Module)


class _Step(nn.Module):
    """The network with flat arguments, giving probabilities."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        out = self.network(features, state)
        return out.fine.exp(), out.coarse.exp(), out.embedding, *out.state


def trace(network: Network, bins: int) -> onnx.ModelProto:
    state = network.initial_state(1)
    inputs, outputs = tensor_names(len(state))
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # about batch sizes, which are fixed here
        # The tracing exporter keeps the LSTM's weights as initialisers, where the quantiser looks.
        torch.onnx.export(
            _Step(_fold_norms(copy.deepcopy(network))).eval(),
            (torch.zeros(1, network.step_features, bins), *state),
            file,  # type: ignore[arg-type]
            input_names=inputs,
            output_names=outputs,
            opset_version=OPSET,
            dynamo=False,
        )
    return _simplify(_drop_idle_transposes(_simplify(onnx.load_from_string(file.getvalue()))))


def _simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fold constants and drop identities, using standard operators only."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        options.optimized_model_filepath = file.name
        # That fusion wraps each dense layer in two reshapes.
        onnxruntime.InferenceSession(
            model.SerializeToString(), options, disabled_optimizers=["MatMulAddFusion"]
        )
        return onnx.load(file.name)


def _fold_norms(module: M) -> M:
    """Fold batch normalisation into the linear layers; the exporter does only convolutions."""
    for name, child in module.named_children():
        if isinstance(child, Dense):
            setattr(module, name, nn.utils.fuse_linear_bn_eval(child.linear, child.norm))
        else:
            _fold_norms(child)
    return module


def _drop_idle_transposes(model: onnx.ModelProto) -> onnx.ModelProto:
    """Remove the transposes that swap two axes of length one, which cost a call for nothing."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {
        tensor.name: [axis.dim_value for axis in tensor.type.tensor_type.shape.dim]
        for tensor in (*graph.input, *graph.value_info)
    }
    for node in model.graph.node:
        swaps_first_two = node.op_type == "Transpose" and node.attribute[0].ints == [1, 0, 2]
        if swaps_first_two and shapes.get(node.input[0], [])[:2] == [1, 1]:
            node.op_type = "Identity"
            del node.attribute[:]
    return model
