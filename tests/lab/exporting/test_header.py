import subprocess

import numpy as np
import pytest

from edge_aec import Model
from edge_aec.decoding.rules import CompiledRule, Role
from edge_aec.streaming.selection import select

NUMBERS = {
    "threshold": "thresholds",
    "ema_decay": "ema_decay",
    "pulsed": "pulsed",
    "reports_as": "reports_as",
    "min_duration": "min_duration",
    "parent_wait": "parent_wait",
    "candidate_timeout": "candidate_timeout",
    "max_gap": "max_gap",
    "evidence": "evidence",
    "contested_evidence": "contested_evidence",
}
LISTS = "heard_in", "exclusive", "maskers", "rivals"


def test_a_wheel_exports_the_bundled_model_with_every_rule(wheel, model, tmp_path):
    outs = "--out", "model.h", "--out", "model.onnx"
    assert wheel.run("export", "bundled", *outs, cwd=tmp_path).returncode == 0
    assert (tmp_path / "model.onnx").read_bytes() == Model.load(backend="onnx").content
    # A header has no taught sounds.
    assert {*CompiledRule.__slots__} == {*NUMBERS, *LISTS, "role", "pattern", "taught"}
    shown = [
        "edge_aec_roles[n] == EDGE_AEC_ROLE_ON",
        "edge_aec_roles[n] == EDGE_AEC_ROLE_OFF",
        *(f"edge_aec_patterns[n] == EDGE_AEC_PATTERN_{x}" for x in ("T3", "T4", "CHIRP")),
        *(f"edge_aec_{name}[n]" for name in NUMBERS.values()),
    ]
    body = [f"SHOW({value});" for value in shown]
    for name in LISTS:
        share = f"SHOW(edge_aec_{name}_share[i]);" if name in ("maskers", "rivals") else ""
        body.append(
            f"for (int i = edge_aec_{name}_start[n]; i < edge_aec_{name}_start[n + 1]; i++)"
            f"{{ SHOW(edge_aec_{name}[i]); {share} }} SHOW(-1);"
        )
    (tmp_path / "main.c").write_text(f"""
        #include <stdio.h>
        #include "model.h"
        #define SHOW(x) printf("%f ", (double)(x))
        int main(void) {{ for (int n = 0; n < EDGE_AEC_NODES; n++) {{ {" ".join(body)} }} }}
    """)
    subprocess.run(["gcc", "-std=c11", "-pedantic-errors", "main.c"], cwd=tmp_path, check=True)
    expected = []
    for rule in select(model).by_node:
        expected += [rule.role is Role.ON, rule.role is Role.OFF]
        expected += [rule.pattern == name for name in ("t3", "t4", "chirp")]
        expected += [getattr(rule, name) for name in NUMBERS]
        for name in LISTS:
            expected += [*np.ravel(getattr(rule, name)), -1]
    printed = subprocess.check_output([tmp_path / "a.out"]).split()
    assert list(map(float, printed)) == pytest.approx(list(map(float, expected)), abs=1e-5)
