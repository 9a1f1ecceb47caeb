"""A TFLite model with its feature parameters and rules as a C header, for a microcontroller."""

from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_aec.decoding import decoder, rules
from edge_aec.decoding.patterns import PatternName
from edge_aec.errors import ConfigError
from edge_aec.features import mel_filters
from edge_aec.model.model import Model
from edge_aec.streaming.selection import select

_PREFACE = """\
/* Written by `edge-aec export`. docs/microcontrollers.md says how to use it.
 * Licence of the weights: {licence}
 * Operators: {operators}
 */
#pragma once
#include <stdalign.h>
#include <stdint.h>
"""
_PATTERNS = (None, *get_args(PatternName))
_LENGTHS = (
    "min_duration",
    "parent_wait",
    "candidate_timeout",
    "max_gap",
    "evidence",
    "contested_evidence",
)


def header(model: Model) -> str:
    if model.custom_scorer:
        fix = "train with the recipe recipes/adapt.toml, which puts them into the network"
        raise ConfigError(f"a header cannot hold sounds that were trained without a recipe; {fix}")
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
        "OFFSET_RATIO": _float(decoder.OFFSET_RATIO),
        "EVIDENCE_DRAIN": _float(decoder.DRAIN),
        **{f"ROLE_{role.name}": code for code, role in enumerate(rules.Role)},
        **{f"PATTERN_{str(name).upper()}": code for code, name in enumerate(_PATTERNS)},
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
        _array("float", "smoothing_seconds", (_float(rule.smoothing) for rule in spec.rules)),
        *_rule_arrays(select(model).by_node),
        "alignas(16) " + _array("uint8_t", "model", model.content),
    ]
    return "\n".join(lines)


def _rule_arrays(compiled: Sequence[rules.CompiledRule]) -> Iterator[str]:
    """Write the rules as the decoder follows them with the default selection."""
    yield _array("uint8_t", "roles", (list(rules.Role).index(x.role) for x in compiled))
    yield _array("float", "thresholds", (_float(x.threshold) for x in compiled))
    yield _array("float", "ema_decay", (_float(x.ema_decay) for x in compiled))
    yield _array("uint8_t", "pulsed", (int(x.pulsed) for x in compiled))
    yield _array("uint8_t", "patterns", (_PATTERNS.index(x.pattern) for x in compiled))
    yield _array("int16_t", "reports_as", (x.reports_as for x in compiled))
    yield "/* For each node, in samples. */"
    for name in _LENGTHS:
        yield _array("uint32_t", name, (getattr(x, name) for x in compiled))
    yield "/* Node n's list is from NAME_start[n] up to NAME_start[n + 1]. A 0 ends each array. */"
    for name in ("heard_in", "exclusive", "maskers", "rivals"):
        lists = [getattr(x, name) for x in compiled]
        entries = [entry for own in lists for entry in own]
        yield _array("uint16_t", f"{name}_start", np.cumsum([0, *map(len, lists)]))
        if name in ("maskers", "rivals"):
            yield _array("float", f"{name}_share", [*(_float(share) for _, share in entries), 0])
            entries = [node for node, _ in entries]
        yield _array("int16_t", name, [*entries, 0])  # C has no empty arrays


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
