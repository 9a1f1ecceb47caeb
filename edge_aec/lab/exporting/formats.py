"""Writes a model in the format that each file's suffix names."""

from collections.abc import Sequence
from pathlib import Path

from edge_aec.errors import ConfigError
from edge_aec.lab.exporting.firmware import header
from edge_aec.lab.exporting.taught import keep_taught_sounds
from edge_aec.model.model import BackendName, Model
from edge_aec.utils.files import write_whole

HEADER = ".h"
_BACKENDS: dict[str, BackendName] = {".onnx": "onnx", ".tflite": "tflite", HEADER: "tflite"}


def backend_of(out: Path) -> BackendName:
    if out.suffix.lower() not in _BACKENDS:
        raise ConfigError(f"{out}: not a model's name; end it in .tflite, .onnx or .h")
    return _BACKENDS[out.suffix.lower()]


def write_models(outs: Sequence[Path], contents: Sequence[bytes]) -> None:
    """Write each model to its file or, if one of them is refused, none."""
    ready = [
        header(Model.from_bytes(content)).encode()
        if out.suffix.lower() == HEADER
        else keep_taught_sounds(out, content)
        for out, content in zip(outs, contents, strict=True)
    ]
    for out, content in zip(outs, ready, strict=True):
        write_whole(out, content)
