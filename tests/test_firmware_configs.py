import re
import subprocess
import sys

import pytest

from edge_aec.config import read_config
from edge_aec.service.install import dsnoop
from tests.helpers import ROOT, run

CONFIGS = ROOT / "firmware_configs"


@pytest.mark.parametrize("profile", sorted((CONFIGS / "profiles").iterdir()), ids=lambda x: x.stem)
def test_each_profile_listens(usb, scene, profile):
    usb.plug_in("USB Mic", 1, scene)
    result = run("listen", "--config", profile, "--device", "hw:1", "--duration", 2, env=usb.env)
    assert result.returncode == 0, result.stderr
    assert "start  Door" in result.stdout


@pytest.mark.parametrize("name", ["usb", "i2s"])
def test_alsa_set_ups_over_a_virtual_card(usb, scene, name):
    audio = usb.plug_in("USB Mic", 1, scene)
    text = (CONFIGS / f"alsa/{name}.conf").read_text()
    usb.configure(re.sub(r"type hw\s+card \w+", f'type usb_mic; audio "{audio}"', text))
    result = run("listen", "--device", f"{name}_mic", "--duration", 2, env=usb.env)
    assert result.returncode == 0, result.stderr
    assert "start  Door" in result.stdout


def test_alsa_reads_the_shared_set_up(usb, alarm):
    """A syntax error would hide every device. dsnoop needs a real card, as in scripts/vm."""
    usb.plug_in("USB Mic", 1, alarm)
    usb.configure(shipped := (CONFIGS / "alsa/shared.conf").read_text())
    assert shipped.partition("\n")[2] == dsnoop.alsa_text("hw:CARD=Device").partition("\n")[2]
    assert "USB Mic" in run("devices", env=usb.env).stdout


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    text = (CONFIGS / "systemd/edge-aec.service").read_text()
    (unit := tmp_path / "edge-aec.service").write_text(
        text.replace("/opt/edge-aec/bin/edge-aec", sys.executable)
    )
    for check in ("verify --recursive-errors=no", "security --offline=true --threshold=25"):
        result = subprocess.run(["systemd-analyze", *check.split(), unit], capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")
    assert read_config([CONFIGS / "systemd/config.toml"]).sources["Hall"].device == "hw:CARD=Device"
