"""A TFLite graph as plain records, before it is written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Shape = tuple[int, ...]
_TAKE_A_RELU = ("CONV_2D", "FULLY_CONNECTED", "ADD")


@dataclass(eq=False)
class Tensor:
    shape: Shape
    dtype: DTypeLike = np.float32
    data: NDArray[Any] | None = None  # of a constant
    scale: ArrayLike | None = None  # one for the tensor, or one for each row
    zero: int = 0
    name: str = ""

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))


@dataclass(eq=False)
class Operator:
    kind: str  # TFLite's name for it
    inputs: list[Tensor]
    output: Tensor
    options: dict[str, Any]  # by the names in TFLite's schema
    relu: bool = False


def constant(values: ArrayLike, dtype: DTypeLike = np.float32) -> Tensor:
    data = np.ascontiguousarray(values, dtype)
    return Tensor(data.shape, dtype, data)


@dataclass
class TfliteGraph:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)

    def emit(
        self,
        kind: str,
        inputs: Sequence[Tensor],
        output: Tensor | Shape | None = None,
        relu: bool = False,
        **options: Any,
    ) -> Tensor:
        """Unless given, the output is float, and of the first input's shape."""
        if not isinstance(output, Tensor):
            output = Tensor(output or inputs[0].shape)
        self.operators.append(Operator(kind, list(inputs), output, options, relu))
        return output

    def reshape(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        for done in self.operators:
            if done.kind == "RESHAPE" and done.output is tensor:
                return self.reshape(done.inputs[0], shape)
            if done.kind == "RESHAPE" and done.inputs[0] is tensor and done.output.shape == shape:
                return done.output
        return self.emit("RESHAPE", [tensor, constant(shape, np.int32)], shape)

    def tidy(self) -> None:
        """Drops what no output needs, and folds each ReLU into the operator before it."""
        uses, kept = Counter(self.outputs), []
        for operator in reversed(self.operators):
            if uses[operator.output]:
                uses.update(operator.inputs)
                kept.append(operator)
        self.operators = kept[::-1]
        makers = {operator.output: operator for operator in kept}
        for relu in [operator for operator in kept if operator.kind == "RELU"]:
            maker = makers.get(relu.inputs[0])
            if maker and maker.kind in _TAKE_A_RELU and uses[maker.output] == 1:
                maker.output, maker.relu = relu.output, True
                self.operators.remove(relu)

    def tensors(self) -> list[Tensor]:
        """In the order of the file."""
        used = (x for operator in self.operators for x in (*operator.inputs, operator.output))
        return list(dict.fromkeys([*self.inputs, *used]))
