"""The product as a user gets it: in an empty environment, away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest
import soundfile

from tests.helpers import ROOT, assert_one_line
from tests.homes import recording, warble


def call(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def pip(environment, *arguments):
    result = call(environment / "bin/pip", *arguments)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    home = tmp_path_factory.mktemp(request.param)
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    if request.param == "git":
        pip(home, "install", "--no-compile", f"git+{ROOT.as_uri()}")
    else:
        pip(home, "wheel", "--no-deps", "--wheel-dir", home, ROOT)
        (wheel,) = home.glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
        assert {top for top in tops if not top.endswith(".dist-info")} == {"edge_aec"}
        pip(home, "install", "--no-compile", wheel)

    def edge_aec(*arguments, env=os.environ):
        env = {key: value for key, value in env.items() if key != "PYTHONPATH"}
        return call(home / "bin/edge-aec", *arguments, cwd=home, env=env)

    assert "No module named 'torch'" in call(home / "bin/python", "-c", "import torch").stderr
    return edge_aec


def test_real_barks_through_the_microphone(installed, usb, barks):
    usb.plug_in("USB Mic", 1, barks)
    result = installed("listen", "--device", "hw:1", "--duration", "8", env=usb.env)
    assert result.returncode == 0, result.stderr
    assert "start  Animal > Dog > Bark" in result.stdout


def test_the_demo(installed):
    assert "Door > Doorbell" in installed("listen", "--demo", "--duration", "3").stdout


def test_a_missing_extra_gives_the_install_line(installed):
    assert_one_line(
        installed("train", "r", "--data", "d", "--out", "o"), 2, "pip install '.[train]'"
    )
    assert_one_line(installed("export", "r", "--out", "m.onnx"), 2, "pip install '.[export]'")
    assert_one_line(installed("evaluate", "--data", "d"), 2, "pip install '.[eval]'")


def test_onnx_runtime_is_left_out_and_its_install_line_is_given(installed):
    result = installed("labels", "--backend", "onnx")
    assert_one_line(result, 2, "-m pip install onnxruntime`")


def test_teaching_and_the_diary_have_their_files(installed, tmp_path):
    for seed in range(3):
        soundfile.write(tmp_path / f"{seed}.wav", recording(warble(), seed), 16_000)
    assert "3 examples" in installed("teach", "Pump", tmp_path, "--out", "m.tflite").stdout
    flags = "--history", tmp_path / "h.db"
    assert installed("listen", "--demo", "--duration", "2", "--web", "0", *flags).returncode == 0
    assert "Door &gt; Doorbell" in installed("report", "--format", "html", *flags).stdout
