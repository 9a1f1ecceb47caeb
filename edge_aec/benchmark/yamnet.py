"""YAMNet's published int8 TFLite file, as a teacher and as the baseline in comparisons."""

import csv
import hashlib
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import ConfigError, ModelError
from edge_aec.features import Floats
from edge_aec.model import tflite_backend

WINDOW = 15_600
HOP = 7_680
CLASSES = 521
EMBEDDING = 1024
_EMBEDDING_TENSOR = 115
_LOGITS_TENSOR = 118


class Yamnet:
    """Runs YAMNet on one thread.

    `classify` runs the file as it was published and needs only a TFLite runtime, so it is what
    benchmarks time. Calling the object gives logits and embeddings. That runs a copy of the graph
    with two more outputs, which is made on first use and needs LiteRT.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._content = path.read_bytes()
            self._published = tflite_backend.interpreter(self._content)
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}; give YAMNet's .tflite file") from error
        except ModelError as error:
            raise self._wrong_file() from error
        waveform = self._published.get_input_details()[0]
        scores = self._published.get_output_details()[0]
        if waveform["shape"].tolist() != [WINDOW] or scores["shape"].tolist() != [1, CLASSES]:
            raise self._wrong_file()
        self._input = waveform["index"]
        self._output = scores["index"]

    def classify(self, window: Floats) -> Floats:
        """Return the published scores, (1, CLASSES), for WINDOW samples."""
        self._published.set_tensor(self._input, window)
        self._published.invoke()
        return self._published.get_tensor(self._output)

    def __call__(self, samples: Floats, hop: int = HOP) -> NDArray[np.uint8]:
        """Return a row for each window: CLASSES logit codes, then the EMBEDDING values."""
        interpreter = self._with_inner_outputs
        samples = np.pad(samples, (0, max(0, WINDOW - len(samples))))
        starts = range(0, len(samples) - WINDOW + 1, hop)
        rows = np.empty((len(starts), CLASSES + EMBEDDING), np.uint8)
        for row, start in zip(rows, starts, strict=True):
            interpreter.set_tensor(self._input, samples[start : start + WINDOW])
            interpreter.invoke()
            row[:CLASSES] = interpreter.get_tensor(_LOGITS_TENSOR).ravel().view(np.uint8)
            embedding = interpreter.get_tensor(_EMBEDDING_TENSOR).ravel()
            row[CLASSES:] = embedding.view(np.uint8) ^ 0x80  # its zero point is -128
        return rows

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    @cached_property
    def classes(self) -> list[str]:
        """Read each output's AudioSet id from `yamnet_classes.tsv` beside the model file."""
        path = self.path.with_name("yamnet_classes.tsv")
        try:
            with path.open(encoding="utf-8-sig", newline="") as file:
                return [row["audioset_id"] for row in csv.DictReader(file, delimiter="\t")]
        except (OSError, KeyError, UnicodeError) as error:
            fix = "put a TSV table with an audioset_id column there"
            raise ConfigError(f"{path}: cannot read YAMNet's classes; {fix}") from error

    @cached_property
    def probability(self) -> Floats:
        """Map each logit code, an int8 value read as uint8, to its probability."""
        scale, zero = self._with_inner_outputs.get_output_details()[-1]["quantization"]
        logits = (np.arange(256, dtype=np.uint8).view(np.int8).astype(float) - zero) * scale
        return (1 / (1 + np.exp(-logits))).astype(np.float32)

    @cached_property
    def _with_inner_outputs(self) -> Any:
        """Build an interpreter whose graph also gives out the embedding and the logits."""
        from ai_edge_litert import schema_py_generated as schema
        from flatbuffers import Builder

        model = schema.ModelT.InitFromPackedBuf(self._content)
        graph = model.subgraphs[0]
        inner = [_EMBEDDING_TENSOR, _LOGITS_TENSOR]
        sizes = [graph.tensors[i].shape[-1] for i in inner if i < len(graph.tensors)]
        if sizes != [EMBEDDING, CLASSES]:
            raise self._wrong_file()
        graph.outputs = [*graph.outputs, *inner]
        builder = Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return tflite_backend.interpreter(bytes(builder.Output()))

    def _wrong_file(self) -> ConfigError:
        return ConfigError(f"{self.path}: not YAMNet; give its int8 classification .tflite")
