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
        """Append an operator and return its output, by default float and shaped as the input."""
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

    def remove_dead_ops(self) -> None:
        """Drop the operators that no output needs."""
        uses = Counter(self.outputs)
        kept = []
        for operator in reversed(self.operators):
            if uses[operator.output]:
                uses.update(operator.inputs)
                kept.append(operator)
        self.operators = kept[::-1]

    def fuse_relus(self) -> None:
        """Fold each ReLU into the operator before it, where nothing else reads that one."""
        uses = Counter(
            [*self.outputs, *(x for operator in self.operators for x in operator.inputs)]
        )
        producers = {operator.output: operator for operator in self.operators}
        for relu in [operator for operator in self.operators if operator.kind == "RELU"]:
            producer = producers.get(relu.inputs[0])
            if producer and producer.kind in _TAKE_A_RELU and uses[producer.output] == 1:
                producer.output = relu.output
                producer.relu = True
                self.operators.remove(relu)

    def tensors(self) -> list[Tensor]:
        """List the tensors in the order of the file."""
        used = (x for operator in self.operators for x in (*operator.inputs, operator.output))
        return list(dict.fromkeys([*self.inputs, *used]))
