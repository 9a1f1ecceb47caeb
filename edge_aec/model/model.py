"""A loaded model file."""

import os
import shlex
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from edge_aec.errors import ConfigError, ModelError
from edge_aec.features import Lfbe
from edge_aec.fewshot.format import detach
from edge_aec.model import tflite_backend
from edge_aec.model.backend import Backend, BackendSession
from edge_aec.model.spec import ModelSpec, read_spec
from edge_aec.ontology import ASSETS, Tree
from edge_aec.utils.files import write_whole

if TYPE_CHECKING:
    from edge_aec.fewshot.scorer import PrototypeScorer

BackendName = Literal["tflite", "onnx"]
BUNDLED = {"tflite": ASSETS / "home.tflite", "onnx": ASSETS / "home.onnx"}
MAX_BYTES = 256 << 20
# The bundled files that were taught before `on_bundled` was stored. This never has to grow.
_UNMARKED = {
    f"crc32:{checksum}"
    for checksum in ("78992f8f", "a9048e3c", "449b99a3", "fedfa414", "0d78123f", "4f4bbee9")
}


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A loaded model. It is immutable, so any number of detectors and threads can share it."""

    spec: ModelSpec
    tree: Tree
    lfbe: Lfbe
    network: Backend
    content: bytes  # the file
    exported: bytes  # the same, without what it was taught
    custom_scorer: "PrototypeScorer | None"

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        backend: BackendName | None = None,
        carry_over: bool = True,
    ) -> "Model":
        """Read a file that `edge-aec export` wrote; by default, the bundled model.

        `backend` chooses among the bundled files. TFLite is the cheaper, so it comes first.
        With `carry_over`, sounds that were taught to an earlier bundled model move to this one.
        """
        if backend not in (None, *BUNDLED):
            raise ConfigError(f"no backend is called {backend!r}; use tflite or onnx")
        if path is None:
            return _bundled(backend or ("tflite" if tflite_backend.installed() else "onnx"))
        if not isinstance(path, str | os.PathLike):
            kind = type(path).__name__
            raise ConfigError(f"cannot load a {kind}; pass a path, or use Model.from_bytes")
        try:
            with open(path, "rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise ModelError("larger than 256 MiB, so not an edge-aec model; check the path")
            model = cls.from_bytes(content)
            if backend not in (None, model.backend):
                raise ModelError(f"a {model.backend} model, not {backend}; leave out the backend")
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}; check the model's path") from error
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from error
        if carry_over and model.is_outdated:
            from edge_aec.fewshot import carry_over as carrying

            return carrying.carry_over(model)
        return model

    @classmethod
    def from_bytes(cls, content: bytes) -> "Model":
        """Load the content of a model file."""
        exported, custom = detach(content)
        network, built_in = _open(exported)
        spec = custom.extend(built_in) if custom else built_in
        tree = Tree(spec.nodes, spec.tree_credit)
        custom_scorer = None
        if custom:
            from edge_aec.fewshot.scorer import PrototypeScorer

            custom_scorer = PrototypeScorer(custom, tree, [node.label for node in built_in.nodes])
        return cls(spec, tree, Lfbe(spec.features), network, content, exported, custom_scorer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file, whole or not at all."""
        if Path(path).suffix.lower() != f".{self.backend}":
            raise ConfigError(f"{path}: a model keeps its format; end the name in .{self.backend}")
        try:
            write_whole(Path(path), self.content)
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror}; check the path and the disk") from error

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        return _unpickled, (self.content,)

    @property
    def labels(self) -> dict[str, str]:
        """Each sound's label and its name for people, with parents before their children."""
        return {node.label: node.name for node in self.tree.nodes}

    def new_session(self) -> BackendSession:
        """Start a recurrent state that scores every node of the tree, taught sounds included."""
        if self.custom_scorer:
            return self.custom_scorer.new_session(self.network)
        return self.network.new_session()

    @property
    def backend(self) -> BackendName:
        return _backend_name(self.content)

    @property
    def has_bundled_network(self) -> bool:
        """Whether this is the bundled model of any release, apart from what it was taught."""
        is_marked = bool(self.custom_scorer and self.custom_scorer.classes.on_bundled)
        return is_marked or self.spec.checksum in _UNMARKED or self._has_current_network

    @property
    def is_outdated(self) -> bool:
        """Whether its sounds were taught to the bundled model of another release.

        Trained sounds keep no audio, so a model that has some stays on its network.
        """
        can_move = self.custom_scorer is not None and not self.custom_scorer.classes.trained
        return can_move and self.has_bundled_network and not self._has_current_network

    @property
    def _has_current_network(self) -> bool:
        return self.exported == BUNDLED[self.backend].read_bytes()


def _open(content: bytes) -> tuple[Backend, ModelSpec]:
    if _backend_name(content) == "tflite":
        # The checksum comes first: the interpreter can crash on a damaged file.
        spec = read_spec(tflite_backend.metadata(content), content)
        return tflite_backend.TfliteBackend(content, spec), spec
    try:
        from edge_aec.model import onnx_backend
    except ModuleNotFoundError as error:
        install = f"{shlex.quote(sys.executable)} -m pip install onnxruntime"
        fix = f"use a .tflite model, or on a 64-bit system run `{install}`"
        raise ModelError(f"not TFLite, and ONNX Runtime is missing; {fix}") from error
    network = onnx_backend.OnnxBackend(content)
    return network, network.spec


def _backend_name(content: bytes) -> BackendName:
    return "tflite" if content[4:8] == b"TFL3" else "onnx"


@lru_cache(maxsize=2)
def _unpickled(content: bytes) -> Model:
    """Load a model once in a pool's process, though it is sent with every task."""
    return Model.from_bytes(content)


@cache
def _bundled(backend: BackendName) -> Model:
    return Model.load(BUNDLED[backend])
