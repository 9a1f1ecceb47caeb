"""From a checkpoint to model files."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import onnx
from msgspec.structs import replace

from edge_aec.errors import ConfigError
from edge_aec.features import Floats
from edge_aec.lab.exporting.decisions import decide_rules
from edge_aec.lab.exporting.description import describe
from edge_aec.lab.exporting.formats import backend_of, write_models
from edge_aec.lab.exporting.graph import trace
from edge_aec.lab.exporting.parity import check_parity
from edge_aec.lab.exporting.quantize import quantize
from edge_aec.lab.exporting.recipe import ExportRecipe
from edge_aec.lab.exporting.taught import keep_taught_sounds
from edge_aec.lab.exporting.tflite.flatbuffer import write
from edge_aec.lab.exporting.tflite.quantize import quantize as quantize_tflite
from edge_aec.lab.exporting.tflite.translate import translate
from edge_aec.lab.nn.checkpoint import Checkpoint
from edge_aec.model.model import Model
from edge_aec.model.spec import METADATA_KEY, ModelSpec, write_checksum
from edge_aec.utils.toml import read_toml

Writer = Callable[[ModelSpec], bytes]
log = logging.getLogger(__name__)


def export(
    checkpoint_path: Path,
    outs: Sequence[Path],
    recipe_path: Path | None = None,
    data: Sequence[Path] = (),
    teacher: Path | None = None,
) -> None:
    """Write a checkpoint as int8 model files.

    Nothing is written unless every int8 model passes its parity check, and every sound that was
    taught to a file in `outs` can be carried over.
    All files get the same thresholds, which are tuned on the first.
    """
    formats = [_FORMATS[backend_of(out)] for out in outs]
    recipe = read_toml(recipe_path, ExportRecipe) if recipe_path else ExportRecipe()
    if data and not (recipe.budgets or recipe.fit):
        raise ConfigError("--data sets thresholds to meet budgets; add [budgets] to the --recipe")
    if teacher and not (data and recipe.fit):
        raise ConfigError("--teacher checks the clips of [fit]; give --data and such a --recipe")
    checkpoint = Checkpoint.load(checkpoint_path)
    paper = checkpoint.description.network.paper
    if paper and paper.gates != "sigmoid":
        raise ConfigError(f"{paper.gates} gates name a sound even in silence; train sigmoid ones")
    if not len(checkpoint.scenes):
        raise ConfigError(f"{checkpoint_path}: it holds only weights; give a training run")
    network = checkpoint.network
    spec = describe(checkpoint, recipe)
    stream = checkpoint.scenes.float().numpy().reshape(-1, spec.step_features, spec.features.bins)
    graph = trace(network, spec.features.bins)
    writers = {make: make(graph, stream[: len(stream) // 2]) for make in dict.fromkeys(formats)}
    models = [Model.from_bytes(writer(spec)) for writer in writers.values()]
    for model in models:
        error = check_parity(network, model, stream, recipe.parity)
        message = "%s int8 against float: mean error %.4f, 99th percentile %.4f"
        log.info(message, model.backend, error.mean, error.p99)
    if data:
        for out, make in zip(outs, formats, strict=True):
            keep_taught_sounds(out, writers[make](spec))  # any refusal comes before the long part
        spec = replace(spec, rules=decide_rules(models[0], data, recipe, teacher))
    elif recipe.budgets or recipe.fit:
        log.warning("no --data, so the thresholds are the recipe's and are not tuned")
    write_models(outs, [writers[make](spec) for make in formats])


def float_model(checkpoint_path: Path, recipe: ExportRecipe | None = None) -> Model:
    """Load a training run as a model that is not quantised."""
    checkpoint = Checkpoint.load(checkpoint_path)
    spec = describe(checkpoint, recipe or ExportRecipe())
    return Model.from_bytes(_serialise(trace(checkpoint.network, spec.features.bins), spec))


def _onnx(graph: onnx.ModelProto, calibration: Floats) -> Writer:
    quantised = quantize(graph, calibration)
    return lambda spec: _serialise(quantised, spec)


def _tflite(graph: onnx.ModelProto, calibration: Floats) -> Writer:
    tflite_graph = quantize_tflite(translate(graph), calibration)
    states = (tflite_graph.inputs[1].shape,)
    return lambda spec: write_checksum(
        write(tflite_graph, _json(replace(spec, state_shapes=states)))
    )


_FORMATS = {"onnx": _onnx, "tflite": _tflite}


def _serialise(graph: onnx.ModelProto, spec: ModelSpec) -> bytes:
    onnx.helper.set_model_props(graph, {METADATA_KEY: _json(spec)})
    return write_checksum(graph.SerializeToString())


def _json(spec: ModelSpec) -> str:
    return msgspec.json.encode(spec).decode()
