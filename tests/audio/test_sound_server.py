"""`pulse:NAME` against a real PulseAudio. scripts/vm tries PipeWire, with a sound card."""

import signal
import subprocess

import pytest

from tests.helpers import assert_one_line, json_lines, listening, run, running
from tests.rig.microphones import plug_into_server, pulse_server


def play(path, env):
    return subprocess.Popen(["paplay", "--device", "room", path], env=env)


def test_a_monitor_is_never_heard_in_the_place_of_the_microphone(tmp_path, scene_file):
    """Left to itself, PulseAudio moves a recording to the monitor when its source goes."""
    with pulse_server(tmp_path) as (_, env):
        module = plug_into_server("usb.mic", env)
        flags = "--device", "pulse:usb.mic", "--history", tmp_path / "history.sqlite"
        with listening(*flags, env=env) as daemon:
            daemon.logs("listening to")
            subprocess.run(["pactl", "unload-module", module], env=env, check=True)
            daemon.logs("microphones of the sound server: none")
            plug_into_server("usb.mic", env)
            daemon.logs("none\nedge-aec: listening to")
            with play(scene_file, env) as player:
                daemon.wait("start", "doorbell")
                player.kill()
            daemon.stop()


def test_microphones_are_listed_and_named(tmp_path):
    with pulse_server(tmp_path) as (_, env):
        plug_into_server("usb.mic.2", env)
        plug_into_server("usb.other", env)
        listed = json_lines(run("devices", "--format", "jsonl", env=env).stdout)
        names = [x["name"] for x in listed if x["index"] is None]
        assert names == ["pulse:usb.mic.2", "pulse:usb.other"]
        for word, fault in ("usb.mic", "missing"), ("room.monitor", "missing"), ("usb", "several"):
            assert_one_line(run("listen", "--device", f"pulse:{word}", env=env), 1, fault, *names)
        assert run("listen", "--device", "pulse:Other", "--duration", 1, env=env).returncode == 0


@pytest.mark.parametrize(
    ("fault", "words"), [(signal.SIGSTOP, "has stalled"), (signal.SIGKILL, "is missing")]
)
def test_a_server_that_fails(tmp_path, fault, words):
    with pulse_server(tmp_path) as (server, env):
        plug_into_server("mic", env)
        with running("listen", "--device", "pulse:mic", env=env) as process:
            assert "listening to pulse:mic at 44100 Hz" in process.stderr.readline()
            server.send_signal(fault)
            assert process.wait() == 1
            assert words in process.stderr.read()
        assert_one_line(run("listen", "--device", "pulse:mic", env=env), 1, "pactl info")
