import os
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from hypothesis import settings

from edge_aec import Model
from edge_aec.audio.files import AudioFile
from edge_aec.audio.source import read_all
from edge_aec.lab.datasets.manifest import read_manifest
from edge_aec.synthesis import demo
from tests.helpers import ROOT, SHARED
from tests.projects import make_project
from tests.rig import microphones, servers
from tests.wheel import InstalledWheel

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(scope="session")
def scene():
    return demo.scene()


@pytest.fixture(scope="session")
def alarm(scene):
    """Two cycles of a smoke alarm that starts at once. It is reported in the last second."""
    return scene[11 * 16_000 : 19 * 16_000]


@pytest.fixture(scope="session")
def scene_file(scene, tmp_path_factory):
    path = tmp_path_factory.mktemp("audio") / "scene.wav"
    soundfile.write(path, scene, 16_000, "PCM_16")
    return path


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "corpus").is_dir():
        pytest.skip("needs the real recordings and published tables in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def corpus(shared):
    return shared / "corpus"


@pytest.fixture(scope="session")
def barks(corpus):
    """Real barks that the model was not trained on."""
    clips = [c for c in read_manifest(corpus) if c.split == "validation" and c.source == "esc50"]
    paths = [clip.path for clip in clips if "/m/05tny_" in clip.labels]
    return np.concatenate([read_all(AudioFile(path)) for path in paths[:3]])


@pytest.fixture(scope="session")
def alsa_plugin(tmp_path_factory):
    return microphones.build_plugin(tmp_path_factory.mktemp("alsa"))


@pytest.fixture
def usb(alsa_plugin, tmp_path):
    return microphones.UsbMicrophones(alsa_plugin, tmp_path)


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    return InstalledWheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """No test sees another's stored state, or the user's."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "state/edge-aec"


@pytest.fixture
def clock(tmp_path):
    """An environment whose time of day is shifted."""
    source = ROOT / "tests/service/shifted_clock.c"
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", tmp_path / "clock.so"], check=True)

    def shift(seconds):
        (tmp_path / "next").symlink_to(str(round(seconds)))
        (tmp_path / "next").replace(tmp_path / "shift")

    env = {"LD_PRELOAD": f"{tmp_path}/clock.so", "CLOCK_SHIFT": f"{tmp_path}/shift"}
    return SimpleNamespace(shift=shift, env=os.environ | env)


@pytest.fixture
def broker(tmp_path):
    """Not started yet."""
    yield (server := servers.Mosquitto(tmp_path))
    server.kill()


@pytest.fixture
def ntfy(tmp_path):
    """Not started yet."""
    yield (server := servers.Ntfy(tmp_path))
    server.kill()
