"""A loaded model file."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from edge_aec.errors import ModelError
from edge_aec.features import Lfbe
from edge_aec.ontology import ASSETS, Tree
from edge_aec.runtime.onnx_backend import Graph
from edge_aec.spec import ModelSpec, read_spec

BUNDLED = ASSETS / "home.onnx"
MAX_BYTES = 256 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable: any number of detectors and threads can share one."""

    spec: ModelSpec
    tree: Tree
    lfbe: Lfbe
    graph: Graph

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> "Model":
        """Read a file that `edge-aec export` wrote; by default, the bundled model."""
        if path is None:
            return _bundled()
        try:
            with Path(path).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise ModelError("larger than 256 MiB, so not an edge-aec model; check the path")
            return cls.from_bytes(content)
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}; check the model's path") from error
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        graph = Graph(content)
        spec = read_spec(graph.metadata, content)
        return cls(spec, Tree(spec.nodes, spec.tree_credit), Lfbe(spec.features), graph)


@cache
def _bundled() -> Model:
    return Model.load(BUNDLED)
