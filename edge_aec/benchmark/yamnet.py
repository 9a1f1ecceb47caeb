"""YAMNet's published int8 TFLite file, as a teacher and as the peer in comparisons."""

import csv
import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_aec.errors import ConfigError
from edge_aec.features import Floats

WINDOW, HOP = 15_600, 7_680
CLASSES, EMBEDDING = 521, 1024
_EMBEDDING_TENSOR, _LOGITS_TENSOR = 115, 118


class Yamnet:
    """`classes` holds AudioSet ids, from `yamnet_classes.tsv` beside the model file."""

    def __init__(self, path: Path) -> None:
        from ai_edge_litert import schema_py_generated as schema
        from ai_edge_litert.interpreter import Interpreter
        from flatbuffers import Builder

        try:
            content = path.read_bytes()
        except OSError as error:
            raise ConfigError(f"{path}: {error.strerror}; give YAMNet's .tflite file") from error
        try:
            model = schema.ModelT.InitFromPackedBuf(content)
            graph = model.subgraphs[0]
            sizes = [graph.tensors[i].shape[-1] for i in (_EMBEDDING_TENSOR, _LOGITS_TENSOR)]
            if sizes != [EMBEDDING, CLASSES]:
                raise ValueError(sizes)
        except Exception as error:  # the flatbuffer reader raises whatever the bytes lead it to
            raise ConfigError(
                f"{path}: not YAMNet; give its int8 classification .tflite"
            ) from error
        graph.outputs = [*graph.outputs, _EMBEDDING_TENSOR, _LOGITS_TENSOR]
        builder = Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        self._interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=1)
        self._interpreter.allocate_tensors()
        self._input = graph.inputs[0]
        self.digest = hashlib.sha256(content).hexdigest()
        self.classes = _read_classes(path.with_name("yamnet_classes.tsv"))
        # Logits are kept as their int8 codes, read as uint8; this maps each to a probability.
        scale, zero = self._interpreter.get_output_details()[-1]["quantization"]
        logits = (np.arange(256, dtype=np.uint8).view(np.int8).astype(float) - zero) * scale
        self.probability: Floats = (1 / (1 + np.exp(-logits))).astype(np.float32)

    def __call__(self, samples: Floats, hop: int = HOP) -> NDArray[np.uint8]:
        """A row for each window: CLASSES logit codes, then the EMBEDDING values."""
        samples = np.pad(samples, (0, max(0, WINDOW - len(samples))))
        starts = range(0, len(samples) - WINDOW + 1, hop)
        rows = np.empty((len(starts), CLASSES + EMBEDDING), np.uint8)
        for row, start in zip(rows, starts, strict=True):
            self._interpreter.set_tensor(self._input, samples[start : start + WINDOW])
            self._interpreter.invoke()
            row[:CLASSES] = self._interpreter.get_tensor(_LOGITS_TENSOR).ravel().view(np.uint8)
            embedding = self._interpreter.get_tensor(_EMBEDDING_TENSOR).ravel()
            row[CLASSES:] = embedding.view(np.uint8) ^ 0x80  # its zero point is -128
        return rows


def _read_classes(path: Path) -> list[str]:
    """Read the AudioSet id of each of YAMNet's outputs."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row["audioset_id"] for row in csv.DictReader(file, delimiter="\t")]
    except (OSError, KeyError, UnicodeError) as error:
        fix = "put a TSV table with an audioset_id column there"
        raise ConfigError(f"{path}: cannot read YAMNet's classes; {fix}") from error
