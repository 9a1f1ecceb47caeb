"""A TFLite model and its feature parameters as one C header, for a microcontroller port."""

from collections.abc import Iterable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_aec.features import mel_filters
from edge_aec.model.model import Model

_PREFACE = """\
/* Written by `edge-aec export`. docs/microcontrollers.md says how to use it.
 * Licence of the weights: {licence}
 * Operators: {operators}
 */
#pragma once
#include <stdalign.h>
#include <stdint.h>
"""


def header(model: Model) -> str:
    spec = model.spec
    features = model.spec.features
    numbers = {
        "SAMPLE_RATE": features.sample_rate,
        "WINDOW": features.window,
        "HOP": features.hop,
        "FFT": features.fft,
        "BINS": features.bins,
        "FLOOR": _float(features.floor),
        "STEP_FEATURES": spec.step_features,
        "STEP_FRAMES": spec.step_frames,
        "DELAY_FRAMES": spec.delay_frames,
        "STATE": spec.state_shapes[0][1],
        "NODES": len(spec.nodes),
    }
    filters = mel_filters(features).T
    licence = ascii(spec.licence)[1:-1].replace("*/", "* /")
    lines = [
        _PREFACE.format(licence=licence, operators=", ".join(operators(model.content))),
        *(f"#define EDGE_AEC_{name} {value}" for name, value in numbers.items()),
        "\n/* Each mel filter's first FFT bin and its length, then all their weights in a row. */",
        _array("uint16_t", "mel_first", (filters > 0).argmax(axis=1)),
        _array("uint16_t", "mel_length", (filters > 0).sum(axis=1)),
        _array("float", "mel_weights", map(_float, filters[filters > 0])),
        "/* For each node. A root's parent is -1. */",
        _array("char *const", "labels", (f'"{label}"' for label in model.tree.labels)),
        _array("int16_t", "parents", model.tree.parents),
        _array("uint8_t", "on_by_default", (int(rule.default) for rule in spec.rules)),
        _array("float", "thresholds", (_float(rule.threshold) for rule in spec.rules)),
        _array("float", "smoothing_seconds", (_float(rule.smoothing) for rule in spec.rules)),
        "alignas(16) " + _array("uint8_t", "model", model.content),
    ]
    return "\n".join(lines)


def operators(content: bytes) -> list[str]:
    names = {code: name for name, code in vars(schema.BuiltinOperator).items()}
    model = schema.Model.GetRootAs(content)
    return [names[model.OperatorCodes(i).BuiltinCode()] for i in range(model.OperatorCodesLength())]


def _float(value: float) -> str:
    return np.format_float_scientific(np.float32(value)) + "f"


def _array(kind: str, name: str, values: Iterable[object]) -> str:
    texts = list(map(str, values))
    rows = "\n  ".join(", ".join(texts[at : at + 16]) + "," for at in range(0, len(texts), 16))
    return f"static const {kind} edge_aec_{name}[{len(texts)}] = {{\n  {rows}\n}};\n"
