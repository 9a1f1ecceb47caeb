import ctypes.util
import fcntl
import os

import numpy as np
import pytest

from edge_aec import Microphone
from edge_aec.config import Config
from edge_aec.service import doctor
from tests.helpers import hiss, json_lines, run


def troubles(*flags, **options):
    result = run("doctor", "--format", "jsonl", *flags, **options)
    found = [x for x in json_lines(result.stdout) if x["verdict"] != "ok"]
    assert (result.returncode, result.stderr) == (any(x["verdict"] == "fault" for x in found), "")
    return {x["check"]: x["detail"] for x in found}


@pytest.mark.parametrize(
    ("gain", "check", "fix"),
    [(10, None, ""), (0, "level", "unmute"), (0.1, "level", "raise"), (900, "clipping", "lower")],
)
def test_levels(usb, gain, check, fix):
    usb.plug_in("USB Mic", 1, np.clip(gain * hiss(3), -1, 1))
    found = troubles("--device", "hw:1", env=usb.env)
    assert [(x, fix in y) for x, y in found.items()] == [(f"hw:1 {check}", True)] * bool(check)


def test_a_busy_card_a_bad_model_and_no_broker_are_all_reported(usb, broker):
    with usb.plug_in("USB Mic", 1, hiss(1)).open() as card:
        fcntl.flock(card, fcntl.LOCK_EX)
        found = troubles("--device", "hw:1", "--model", "x", "--mqtt", broker.url, env=usb.env)
    assert "another program" in found["hw:1"]
    assert "model's path" in found["model"]
    assert "broker runs" in found["broker"]


def test_no_portaudio_and_no_permission(tmp_path, monkeypatch):
    (tmp_path / "pcmC1D0c").touch()
    monkeypatch.setattr(doctor, "DEV_SND", tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(ctypes.util, "find_library", lambda _: None)
    findings = doctor.examine(Config(), Microphone())
    _, portaudio, permissions = (next(findings).detail for _ in range(3))
    assert "apt install libportaudio2" in portaudio
    assert "usermod -aG audio" in permissions


def test_labels_that_leave_alarms_out_are_warned_of(tmp_path):
    (config := tmp_path / "c.toml").write_text('labels = ["bark"]')
    flags = "--demo", "--config", config
    assert "warning  labels: the labels leave out" in run("doctor", *flags).stdout
    assert "the labels leave out" in run("listen", "--duration", 0.1, *flags).stderr
    rule = 'rules.a = {labels = ["brak"], command = ["true"]}'
    config.write_text(f'labels = ["default", "drip"]\n{rule}')
    report = run("doctor", *flags).stdout
    assert ("leave out" in report, "did you mean 'bark'" in report) == (False, True)
