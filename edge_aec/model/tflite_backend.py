"""Runs the graph on LiteRT or, on 32-bit ARM, on its forerunner tflite-runtime."""

import os
import struct
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from edge_aec.errors import ModelError
from edge_aec.features import Floats
from edge_aec.model.backend import Outputs
from edge_aec.model.spec import METADATA_KEY, ModelSpec

DAMAGED = "damaged, or not a TFLite model; copy or export it again"
# Fields of the schema's root table.
_MODEL_BUFFERS = 4
_MODEL_METADATA = 6
_greeting_lock = threading.Lock()
_greeted = threading.Event()
_NONE = np.zeros((1, 0), np.float32)


@cache
def installed() -> str | None:
    return next(filter(find_spec, ("ai_edge_litert", "tflite_runtime")), None)


def interpreter(content: bytes) -> Any:
    """Make an interpreter for a model.

    On one thread: a step takes well under a millisecond, so a pool would only spin.
    """
    if (package := installed()) is None:
        raise ModelError("no TFLite runtime is installed; run `pip install ai-edge-litert`")
    module = import_module(f"{package}.interpreter")
    try:
        with _without_greeting():
            result = module.Interpreter(model_content=content, num_threads=1)
            result.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise ModelError(DAMAGED) from error
    return result


@contextmanager
def _without_greeting() -> Iterator[None]:
    """Mute stderr while the first interpreter is made.

    The runtime announces XNNPACK on stderr once, and has no switch for that.
    """
    with _greeting_lock, ExitStack() as stack:
        if not _greeted.is_set():
            _greeted.set()
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
            os.dup2(stack.enter_context(open(os.devnull, "wb")).fileno(), 2)
        yield


def metadata(content: bytes) -> str | None:
    """Return the edge-aec metadata of a TFLite file, if it has any.

    Read by hand: tflite-runtime has no schema, and LiteRT's is slow to import.
    """

    def dereference(at: int) -> int:
        return at + struct.unpack_from("<I", content, at)[0]

    def field(table: int, number: int) -> int:
        layout = table - struct.unpack_from("<i", content, table)[0]
        (size,) = struct.unpack_from("<H", content, layout)
        at = 4 + 2 * number
        return table + struct.unpack_from("<H", content, layout + at)[0] if at < size else table

    def vector(table: int, number: int, width: int = 1) -> range:
        if (at := field(table, number)) == table:
            return range(0)
        start = dereference(at)
        return range(start + 4, start + 4 + width * (dereference(start) - start), width)

    def text(table: int) -> bytes:
        span = vector(table, 0)
        return content[span.start : span.stop]

    try:
        root = dereference(0)
        for entry in map(dereference, vector(root, _MODEL_METADATA, 4)):
            if text(entry) == METADATA_KEY.encode():
                (number,) = struct.unpack_from("<I", content, field(entry, 1))
                return text(dereference(vector(root, _MODEL_BUFFERS, 4)[number])).decode()
    except (struct.error, IndexError, UnicodeError) as error:
        raise ModelError(DAMAGED) from error
    return None


class TfliteBackend:
    """Lends out interpreters, so sessions that take turns share one, and its packed weights."""

    def __init__(self, content: bytes, spec: ModelSpec) -> None:
        self._content = content
        self._spec = spec
        first = interpreter(content)
        self._idle = [first]
        self._inputs = [tensor["index"] for tensor in first.get_input_details()]
        self._outputs = [tensor["index"] for tensor in first.get_output_details()]
        self.runtime = str(installed()).replace("_", "-")

    def new_session(self, embedding: bool = False) -> "TfliteSession":
        return TfliteSession(self, np.zeros(self._spec.state_shapes[0], np.float32), embedding)

    def run(self, features: Floats, state: Floats, embedding: bool) -> tuple[Outputs, Floats]:
        try:
            lent = self._idle.pop()
        except IndexError:
            lent = interpreter(self._content)
        (features_in, state_in) = self._inputs
        (fine, coarse, vector, state_out) = self._outputs
        put = lent.set_tensor
        get = lent.get_tensor
        rows = []
        for step in range(len(features)):
            put(features_in, features[step : step + 1])
            put(state_in, state)
            lent.invoke()
            state = get(state_out)
            rows.append((get(fine), get(coarse)[0], get(vector)[0] if embedding else _NONE))
        self._idle.append(lent)
        joined = rows[0] if len(rows) == 1 else map(np.concatenate, zip(*rows, strict=True))
        return Outputs(*joined), state


class TfliteSession:
    def __init__(self, backend: TfliteBackend, zeros: Floats, embedding: bool) -> None:
        self._backend = backend
        self._embedding = embedding
        self._zeros = zeros
        self._state = self._zeros

    def __call__(self, features: Floats) -> Outputs:
        outputs, self._state = self._backend.run(features, self._state, self._embedding)
        return outputs

    def reset(self) -> None:
        self._state = self._zeros
