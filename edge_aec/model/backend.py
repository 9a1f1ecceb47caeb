"""What the rest of the package needs of an inference runtime."""

from typing import NamedTuple, Protocol

from edge_aec.features import Floats

SCORES = ("fine", "coarse", "embedding")


class Outputs(NamedTuple):
    fine: Floats  # (steps, frames, nodes)
    coarse: Floats  # (steps, nodes)
    embedding: Floats  # (steps, embedding); of width 0 unless it was asked for


class BackendSession(Protocol):
    """One source's recurrent state."""

    def __call__(self, features: Floats) -> Outputs:
        """Run the network on features of shape (steps, feature frames, bins)."""

    def reset(self) -> None: ...


class Backend(Protocol):
    """A loaded network. It holds no state, so threads can share it."""

    @property
    def runtime(self) -> str:
        """The name of the package that runs it."""

    def new_session(self, embedding: bool = False) -> BackendSession: ...


def tensor_names(states: int) -> tuple[list[str], list[str]]:
    """Return the names of the network's inputs and outputs."""
    return (
        ["features", *(f"state_{i}" for i in range(states))],
        [*SCORES, *(f"next_state_{i}" for i in range(states))],
    )
