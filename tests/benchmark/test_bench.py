import json
from pathlib import Path

import msgspec
import pytest

from edge_aec.benchmark import board
from edge_aec.benchmark.run import BenchReport
from edge_aec.benchmark.text import render
from edge_aec.model.model import BUNDLED
from tests.helpers import assert_one_line, run


def test_bench_beside_yamnet(shared):
    peer = shared / "peers/yamnet.tflite"
    result = run("bench", "--duration", 1, "--format", "jsonl", "--against", peer)
    assert (result.returncode, result.stderr) == (0, "")
    report = json.loads(result.stdout)
    assert [x["step_seconds"] for x in report["contenders"]] == [0.16, 0.48, 0.975]
    assert [x["wake_seconds"] for x in report["contenders"]] == [0.48, 0.48, 0.975]
    assert report["contenders"][0]["knocks_heard"] >= 15
    for figures in report["contenders"]:
        assert 0 < figures["step_ms"]["p50"] <= figures["step_ms"]["p99"]
        assert min(figures["quiet_cpu_percent"], figures["paced_cpu_percent"]) > 0
        assert figures["peak_mib"] > 20
    assert all(stage["p99"] > 0 for stage in report["stages_ms"].values())


def test_bench_prints_tables():
    result = run("bench", "--duration", 1, "--backend", "onnx")
    assert result.stdout.startswith("| In real time")
    assert "on onnxruntime" in result.stdout
    assert "| Cold start, s" in result.stdout


def test_a_stored_report_is_still_read():
    stored = (Path(__file__).parents[1] / "stored/bench-1.json").read_bytes()
    report = msgspec.json.decode(stored, type=BenchReport)
    assert report.format == 1
    assert f"| {report.contenders[0].paced_cpu_percent:.2f}" in render(report)


@pytest.mark.parametrize("peer", ["gone.tflite", BUNDLED["tflite"], BUNDLED["onnx"]])
def test_a_wrong_peer(peer):
    assert_one_line(run("bench", "--against", peer), 2, "YAMNet")


def test_what_a_pi_says_about_itself(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "ROOT", tmp_path)
    assert board.describe_board().throttling is None
    for name, text in {
        "proc/device-tree/model": "Raspberry Pi 4 Model B Rev 1.4\0",
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand\n",
        "sys/class/thermal/thermal_zone0/temp": "61835\n",
        "sys/devices/platform/soc/soc:firmware/get_throttled": "50001\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    found = board.describe_board()
    assert (found.name[-3:], found.governor, found.celsius) == ("1.4", "ondemand", 62)
    assert found.throttling == ["under-voltage now", "throttled earlier"]
