"""Follows each element through reshapes, transposes and slices, which then cost nothing.

A view is an array of element numbers. NumPy moves those about as ONNX would move the values, and
operators are emitted only when some arithmetic needs its input in one piece.
"""

from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from edge_aec.lab.exporting.tflite.graph import Tensor, TfliteGraph, constant

View = NDArray[np.int64]
_MOST_PARTS = 10  # that TFLite Micro joins at once; the last part may itself be joined


class Views:
    def __init__(self, graph: TfliteGraph) -> None:
        self._graph = graph
        self._tensors: list[Tensor] = []
        self._firsts = [0]  # the number of each tensor's first element, and of the next to come
        self._joined: dict[bytes, Tensor] = {}

    def of(self, tensor: Tensor) -> View:
        first = self._firsts[-1]
        self._tensors.append(tensor)
        self._firsts.append(first + tensor.size + 1)  # the gap keeps a run within one tensor
        return np.arange(first, first + tensor.size).reshape(tensor.shape)

    def tensor(self, view: View) -> Tensor:
        return self._graph.reshape(self.whole(view), view.shape)

    def whole(self, view: View) -> Tensor:
        """Gather the view's elements in one tensor, of whatever shape they have already."""
        if (key := view.tobytes()) not in self._joined:
            flat = view.ravel()
            runs = np.split(flat, np.flatnonzero(np.diff(flat) != 1)[: _MOST_PARTS - 1] + 1)
            if len(runs) == 1:
                self._joined[key] = self._run(int(flat[0]), view.size)
            else:
                parts = [self.tensor(run[None]) for run in runs]
                joined = self._graph.emit("CONCATENATION", parts, (1, view.size), axis=1)
                self._joined[key] = joined
        return self._joined[key]

    def _run(self, first: int, count: int) -> Tensor:
        which = bisect_right(self._firsts, first) - 1
        source = self._tensors[which]
        if count == source.size:
            return source
        begin = (0, first - self._firsts[which])
        size = (1, count)
        row = self._graph.reshape(source, (1, source.size))
        limits = constant(begin, np.int32), constant(size, np.int32)
        return self._graph.emit("SLICE", [row, *limits], size)


def stored_order(view: View) -> list[int]:
    """Sort the view's axes from the slowest to the fastest, as the elements lie in memory."""
    strides = [abs(np.diff(view, axis=axis)).min(initial=1 << 40) for axis in range(view.ndim)]
    return np.argsort(np.negative(strides), kind="stable").tolist()
