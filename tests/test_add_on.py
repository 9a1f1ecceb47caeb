"""The add-on's start script, with a mock Supervisor and a real broker and PulseAudio."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest
import soundfile
import yaml

from edge_aec import __version__
from tests.helpers import ROOT, Daemon, assert_one_line, until
from tests.rig.microphones import pulse_server
from tests.rig.servers import Subscriber, free_port, http_server
from tests.service.daemons import alarms, ask

MANIFEST = yaml.safe_load((ROOT / "config.yaml").read_text())
START = "firmware_configs/home-assistant/add-on/start.py"
HALL = "edge-aec/my_home/my_home"


class AddOn:
    def __init__(self, folder, broker):
        self.folder = folder
        self.port = free_port()
        self.supervisor = None
        mosquitto = {"host": "127.0.0.1", "port": broker.port, "ssl": False, "username": "u"}
        self.answers = {"/services/mqtt": mosquitto | {"password": "p"}}
        self.answers["/addons/self/info"] = {"slug": "1f3a_edge_aec"}

    def answer(self, request):
        data = request.headers["Authorization"] == "Bearer t" and self.answers.get(request.path)
        request.reply(200 if data else 400, json.dumps({"data": data}).encode())

    def command(self, options):
        options = MANIFEST["options"] | {"name": 'My "home"'} | options
        (self.folder / "options.json").write_text(json.dumps(options))
        return [sys.executable, ROOT / START, self.folder, self.supervisor, str(self.port)]

    @contextmanager
    def running(self, env=None, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(self.command(options), env=env, **pipes) as process:
            try:
                yield Daemon(process)
            finally:
                process.kill()


@pytest.fixture
def add_on(tmp_path, broker, monkeypatch):
    monkeypatch.setenv("SUPERVISOR_TOKEN", "t")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    add_on = AddOn(tmp_path, broker)
    with http_server(add_on.answer) as add_on.supervisor:
        yield add_on


def test_the_manifest_fits_the_package():
    assert MANIFEST["version"] == __version__
    assert START in (ROOT / "Dockerfile").read_text()
    assert f"0.0.0.0:{MANIFEST['ingress_port']}" in (ROOT / START).read_text()
    described = yaml.safe_load((ROOT / "translations/en.yaml").read_text())["configuration"]
    assert described.keys() == MANIFEST["schema"].keys()
    page = (ROOT / "docs/home-assistant.md").read_text()
    assert [option for option in described if f"`{option}`" not in page] == []
    # The Supervisor takes each of these for an add-on.
    others = ROOT.glob("[!.]*/**/config.*")
    assert [file for file in others if file.suffix in (".json", ".yaml", ".yml")] == []


def test_it_hears_a_microphone_and_never_a_loudspeaker(add_on, broker, alarm, tmp_path):
    def pactl(words):
        return subprocess.check_output(["pactl", *words.split()], env=env, text=True).strip()

    def play():
        subprocess.run(["paplay", "--device", "room", tmp_path / "alarm.wav"], env=env, check=True)

    def is_refused():
        return "loudspeaker" in seen.latest.get(f"{HALL}/problem/cause", "")

    soundfile.write(tmp_path / "alarm.wav", alarm, 16_000)
    seen = Subscriber(broker.start())
    with pulse_server(tmp_path) as (_, env):
        (tmp_path / "pulse-alsa.conf").write_text("pcm.!default { type pulse }")
        pactl("load-module module-switch-on-connect ignore_virtual=no")
        with add_on.running(env) as daemon:
            until(is_refused)
            microphone = pactl("load-module module-remap-source master=room.monitor")
            seen.wait(f"{HALL}/audio", "online")
            play()
            seen.wait(f"{HALL}/sound/smoke_alarm", "ON")
            until(lambda: alarms(tmp_path / "history.sqlite"))

            pactl(f"unload-module {microphone}")  # PulseAudio moves the stream to the monitor
            until(is_refused)
            seen.wait(f"{HALL}/sound/smoke_alarm", "OFF")
            heard = seen.said(f"{HALL}/heard")
            play()
            assert seen.said(f"{HALL}/heard") == heard
            assert (ask(add_on, "/livez")[0], ask(add_on, "/watchdog")[0]) == (503, 200)
            daemon.stop()
    assert daemon.out == []
    assert "smoke" not in "".join(daemon.log).lower()
    device = seen.json("homeassistant/device/edge_aec_my_home/my_home/config")[0]["device"]
    assert device["configuration_url"] == "homeassistant://app/1f3a_edge_aec"


def test_cameras_and_a_supervisor_that_forgets_the_broker(add_on, broker):
    def sounds(source):
        topic = f"homeassistant/device/edge_aec_my_home/{source}/config"
        return until(lambda: seen.json(topic))[0]["components"]["heard"]["event_types"]

    url = f"rtsp://viewer:hunter2@127.0.0.1:{free_port()}/stream"
    cameras = [{"name": "My home", "url": url, "labels": ["knock"], "verify": False}]
    cameras += [{"name": 'My "home"', "url": url}]
    broker.start()
    for _ in range(2):
        with add_on.running(microphone=False, cameras=cameras, labels=["bark"]) as daemon:
            daemon.logs("connected")
            seen = Subscriber(broker)
            assert sounds("my_home") == ["door", "knock"]
            assert sounds("my_home_2") == ["animal", "dog", "bark"]
            daemon.stop()
        assert "hunter2" not in "".join(daemon.log)
        add_on.answers.clear()


def test_another_broker_and_mistakes(add_on, broker):
    add_on.answers.clear()
    for options, words in (
        ({}, "no MQTT broker"),
        ({"microphone": False}, "nothing to listen to"),
        ({"frigate_cameras": ["door"]}, "frigate_url"),
        ({"broker": broker.url, "history": False, "clips": ["bark"]}, "history"),
    ):
        result = subprocess.run(add_on.command(options), capture_output=True, text=True)
        assert_one_line(result, 2, words)
    seen = Subscriber(broker.start())
    cameras = [{"name": "Door", "url": f"rtsp://127.0.0.1:{free_port()}/"}]
    with add_on.running(microphone=False, cameras=cameras, broker=broker.url):
        seen.wait("edge-aec/my_home/status", "online")
