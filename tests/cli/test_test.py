"""`edge-aec test`, beside a daemon that holds the source."""

import itertools
import json
import queue
import re
import stat
import threading
from contextlib import contextmanager, suppress

import numpy as np

from tests.helpers import STDIN, assert_one_line, hiss, listening, run, running, until
from tests.homes import recording, smoke_alarm, warble
from tests.rig.servers import Subscriber, http_server
from tests.rig.terminal import terminal
from tests.service.test_delivery import body_of


@contextmanager
def room(daemon):
    """Feed a daemon quiet, at five times real speed. Yields a function that plays a sound."""
    sounds = queue.SimpleQueue()
    stop = threading.Event()

    def feed():
        with suppress(OSError, ValueError):
            for quiet in itertools.cycle(hiss(60).reshape(120, -1)):
                daemon.feed(quiet if sounds.empty() else sounds.get())
                if stop.wait(0.1):
                    return

    (thread := threading.Thread(target=feed, daemon=True)).start()
    daemon.logs("listening to")
    try:
        yield sounds.put
    finally:
        stop.set()
        thread.join()


def test_an_alarm_and_every_output_are_proved(ntfy, broker, tmp_path, monkeypatch):
    state = tmp_path / ("too long for a socket " * 5)
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    seen = Subscriber(broker.start())
    posted = []

    def answer(request):
        posted.append(body_of(request) if request.command == "POST" else {})
        request.reply(200, b"")

    with http_server(answer) as url:
        (tmp_path / "c.toml").write_text(f"""
            name = "Hall"
            notify = "{ntfy.start().url}"
            webhooks = ["{url}"]
            heartbeat = "{url}"
            mqtt.url = "{broker.url}"
            rules.Lamp.command = ["tee", "{tmp_path}/lamp"]""")
        flags = *STDIN, "--config", tmp_path / "c.toml"
        with listening(*flags) as daemon, room(daemon) as play:
            assert "warning  alarms: none has been proved" in run("doctor", *flags).stdout
            socket = state / "edge-aec/hall/control"
            assert [stat.S_IMODE(x.stat().st_mode) for x in (socket.parent, socket)] == [
                0o700,
                0o600,
            ]
            with terminal("test") as test:
                test.expect_exact("Sound Smoke alarm now")
                assert len(re.findall("ok .* it took a test message", test.before)) == 5
                assert json.loads((tmp_path / "lamp").read_text())["kind"] == "test"
                test.expect("dBFS")
                play(smoke_alarm())
                test.expect(r"ok +Smoke alarm: heard in Hall as Smoke alarm after \d+\.\d s")
                test.expect(r"T3 pattern; score .* against a threshold of .* \d\d dB above")
                assert test.exit_code() == 0
            report = run("doctor", *flags).stdout
    assert ntfy.wait("Test from edge-aec")["priority"] == 5
    assert ntfy.wait("Smoke alarm in Hall")["message"].endswith("(during a test)")
    assert [x["path"] for x in posted if x.get("kind") == "test"] == [["test"]]
    assert any("probe" in topic for topic, _ in seen.messages)
    assert len(re.findall(r"ok .*: last proved 20\d\d", report)) == 6
    assert "the daemon hears it" in report
    assert ntfy.TOPIC not in report + socket.with_name("proofs.json").read_text()


def test_an_alarm_that_is_missed_is_taught_and_then_heard(tmp_path, state):
    flags = *STDIN, "--name", "Hall", "--history"
    with listening(*flags) as daemon, room(daemon) as play:
        with terminal("test", "--alarm", "Buzzer", "--seconds", 3) as test:
            test.expect_exact("Nobody would be told")
            test.expect(r"FAILED +Buzzer: not heard in Hall; .* against a threshold of")
            test.answer("Teach it this alarm")
            test.answer("carbon monoxide")
            for take in range(3):
                test.answer(f"Take {take + 1} of 3")
                test.expect("dBFS")
                play(recording(warble(), take))
            test.expect_exact("My Buzzer is taught")
            test.answer("Test it again?")
            test.expect_exact("Sound Buzzer now")
            test.expect("dBFS")
            play(np.concatenate([recording(warble(), x) for x in (0, 1)]))
            test.expect(r"ok +Buzzer: heard in Hall as My Buzzer")
            assert test.exit_code() == 0
        daemon.wait("start", "smoke_alarm")
        assert (state / "taught.tflite").exists()
        assert_one_line(run("test", "--forget", "Buzer"), 1, "Buzer")
        assert run("test", "--forget", "buzzer").returncode == 0
        assert json.loads((state / "hall/proofs.json").read_text())["proofs"] == []


def test_failures_give_exit_code_1_and_an_interrupted_test_stores_nothing(ntfy, state):
    flags = *STDIN, "--name", "Hall", "--notify", ntfy.url
    with listening(*flags) as daemon, room(daemon):
        with terminal("test", "--only", "alarms") as test:
            test.expect("dBFS")
            test.sendintr()
            assert test.exit_code() == 130
        assert not (state / "hall/proofs.json").exists()
        result = run("test", "--seconds", 1, input="", text=True)
        assert (result.returncode, result.stdout.count("FAILED")) == (1, 2)
        assert "no connection" in result.stdout
        assert run("doctor", *flags).stdout.count("never proved") == 2


def test_without_a_daemon_it_opens_the_microphone_itself(usb):
    usb.plug_in("USB Mic", 1, smoke_alarm(12))
    with running("test", "--device", "hw:1", env=usb.env) as test:
        until(lambda: test.poll() is not None, 90)
        assert (test.returncode, "as Smoke alarm" in test.stdout.read()) == (0, True)
    result = run("test", "--device", "hw:7", env=usb.env)
    assert (result.returncode, "missing" in result.stdout) == (1, True)
