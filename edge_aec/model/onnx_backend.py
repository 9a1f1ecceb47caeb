"""Runs the graph on ONNX Runtime."""

import os
from collections.abc import Sequence

import numpy as np

from edge_aec.errors import ModelError
from edge_aec.features import Floats
from edge_aec.model.backend import Outputs, tensor_names
from edge_aec.model.spec import METADATA_KEY, read_spec

# ONNX Runtime reads this when it is imported; its own switch comes too late to stop the telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime as onnxruntime  # others take it from here, so the above comes first


class OnnxBackend:
    runtime = "onnxruntime"

    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # A step takes well under a millisecond; a thread pool would only spin.
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self.session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )
            metadata = self.session.get_modelmeta().custom_metadata_map
        except Exception as error:  # its exception classes have no common base
            raise ModelError("damaged, or not an ONNX model; copy or export it again") from error
        self.spec = read_spec(metadata.get(METADATA_KEY), content)

    def new_session(self, embedding: bool = False) -> "OnnxSession":
        return OnnxSession(self, embedding)


class OnnxSession:
    """One source's state, in two sets of buffers that take turns as input and output."""

    def __init__(self, backend: OnnxBackend, embedding: bool) -> None:
        spec = backend.spec
        self._run = backend.session.run_with_iobinding
        self._features = np.zeros((1, spec.step_features, spec.features.bins), np.float32)
        self._fine = np.zeros((1, spec.step_frames, len(spec.nodes)), np.float32)
        self._coarse = np.zeros((1, 1, len(spec.nodes)), np.float32)
        self._embedding = np.zeros((1, 1, spec.embedding if embedding else 0), np.float32)
        self._states = [
            [np.zeros(shape, np.float32) for shape in spec.state_shapes] for _ in range(2)
        ]
        self._binding = self._bind(backend, *self._states)
        self._next_binding = self._bind(backend, *reversed(self._states))

    def _bind(self, backend: OnnxBackend, old: Sequence[Floats], new: Sequence[Floats]) -> object:
        binding = backend.session.io_binding()
        inputs, outputs = tensor_names(len(old))
        for bind, names, arrays in (
            (binding.bind_input, inputs, [self._features, *old]),
            (binding.bind_output, outputs, [self._fine, self._coarse, self._embedding, *new]),
        ):
            for name, array in zip(names, arrays, strict=True):
                if array.size:
                    bind(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
        return binding

    def __call__(self, features: Floats) -> Outputs:
        """Run one step at a time: the int8 scales of a longer run would depend on its length."""
        fine = np.empty((len(features), *self._fine.shape[1:]), np.float32)
        coarse = np.empty((len(features), self._coarse.shape[-1]), np.float32)
        embedding = np.empty((len(features), self._embedding.size), np.float32)
        for step in range(len(features)):
            self._features[0] = features[step]
            self._run(self._binding)
            self._binding, self._next_binding = self._next_binding, self._binding
            fine[step] = self._fine
            coarse[step] = self._coarse
            embedding[step] = self._embedding
        return Outputs(fine, coarse, embedding)

    def reset(self) -> None:
        for states in self._states:
            for state in states:
                state.fill(0)
