"""Alerts through Apprise, to a real ntfy server."""

import json
import re
import subprocess
import sys
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edge_aec.config import RuleConfig, read_secret
from edge_aec.service.sinks.alerts import sink
from edge_aec.service.sinks.alerts.notifier import Notifier
from edge_aec.service.sinks.delivery import UnreachableError
from tests.helpers import STDIN, assert_one_line, hiss, listening, run, until
from tests.homes import smoke_alarm
from tests.rig.servers import http_server
from tests.service.daemons import doctor, sound
from tests.service.test_delivery import START, body_of, started

TALK = "Good morning. Did you sleep well? I thought we might walk to the market after breakfast."


def talk(seconds):
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", f"flite=text='{TALK}':voice=slt"]
    speech = subprocess.check_output([*command, "-ar", "16000", "-f", "f32le", "-"])
    return 0.3 * np.resize(np.frombuffer(speech, "<f4"), seconds * 16_000) + hiss(seconds)


def test_an_alarm_after_talk_reaches_ntfy_and_so_does_an_unplugged_microphone(ntfy, usb, tmp_path):
    audio = usb.plug_in("USB Mic", 1, np.concatenate([talk(10), smoke_alarm(), hiss(60)]))
    (tmp_path / "c.toml").write_text("deaf_seconds = 1")
    flags = "--device", "hw:1", "--name", "Hall", "--config", tmp_path / "c.toml"
    with listening(*flags, "--notify", ntfy.start().url, env=usb.env) as daemon:
        daemon.wait("start", "smoke_alarm")
        began = time.monotonic()
        message = ntfy.wait("Smoke alarm")
        print(f"the alert took {time.monotonic() - began:.2f} s")
        assert time.monotonic() - began < 2
        assert re.fullmatch(r"Smoke alarm in Hall, \d\d:\d\d( on .*)?", message["message"])
        assert (message["title"], message["priority"]) == ("Smoke alarm", 5)
        assert "icon" not in message
        assert daemon.count("start", "speech")
        assert [x for x in ntfy.messages() if "istening" not in x["message"]] == [message]
        before = len(ntfy.messages())
        usb.unplug(audio)
        until(lambda: "Not listening in Hall since" in str(ntfy.messages()[before:]), pause=0.1)
        usb.plug_in("USB Mic", 1, hiss(60))
        until(lambda: "Listening again in Hall after" in ntfy.messages()[-1]["message"], 60, 0.1)
        daemon.stop()
    assert not re.search(f"{ntfy.TOPIC}|{ntfy.port}", "".join(daemon.log + daemon.out))


def test_an_alarm_outlasts_an_outage_and_a_kill_and_arrives_once(ntfy, state):
    flags = *STDIN, "--name", "Hall", "--notify", ntfy.url
    with listening(*flags) as daemon:
        sound(daemon, smoke_alarm())
        daemon.logs("no connection")
    stored = [path.read_text() for path in state.glob("*/*.json")]
    assert ntfy.TOPIC not in "".join(daemon.log + stored)
    ntfy.start()
    with listening(*flags) as daemon:
        ntfy.wait("Smoke alarm in Hall")
        daemon.stop()
    assert [x["priority"] for x in ntfy.messages()] == [5]
    assert json.loads((state / "hall/outbox.json").read_text())["owed"] == []


def test_a_file_of_addresses_as_people_save_it(ntfy, scene_file, tmp_path):
    text = f"\ufeff# mine\r\n\r\n {ntfy.start().url} \r\n{ntfy.url}\r\n"
    (tmp_path / "notify").write_bytes(text.encode())
    flags = "--name", "<b>Hall</b> *1*", "--notify-file", tmp_path / "notify"
    assert run("listen", "--input", scene_file, *flags).returncode == 0
    said = [(x["message"], x.get("priority")) for x in ntfy.messages()]
    assert said.count(("Doorbell in <b>Hall</b> *1*", None)) == 1
    assert "Telephone" not in str(said)


def test_a_missing_file_of_addresses_is_a_fault_and_listening_goes_on(scene_file, tmp_path):
    result = run("listen", "--input", scene_file, "--notify-file", tmp_path / "gone")
    assert "Doorbell" in result.stdout
    assert "gone: No such file" in result.stderr
    assert "gone: No such file" in doctor("--notify-file", tmp_path / "gone")


@pytest.mark.parametrize("address", ["s3cret", "nosuch://s3cret", "pover://s3cret", "ntfy://"])
def test_a_bad_address_is_refused_and_not_shown(address):
    result = run("listen", *STDIN, "--notify", address, input="", text=True)
    assert_one_line(result, 2, "notification address")
    assert "s3cret" not in result.stderr + run("listen", "--notfy", "ntfy://s3cret").stderr


@pytest.mark.parametrize(
    ("address", "field", "urgent"),
    [
        ("ntfy://127.0.0.1/a?priority=low", "priority", "max"),
        ("pover://u@t", "priority", 2),
        ("gotify://127.0.0.1/t", "priority", 10),
        ("bark://127.0.0.1/k", "level", "critical"),
        (f"join://{'a' * 32}", "priority", 2),
        ("lametric://key@127.0.0.1", "priority", "critical"),
        (f"prowl://{'a' * 40}", "priority", 2),
        ("psafer://key", "priority", 2),
        ("signalgrid://key/channel", "critical", True),
    ],
)
def test_apprise_reads_each_urgent_priority(address, field, urgent):
    """Nothing is sent."""
    made = Notifier(address)
    assert str(getattr(made._urgent, field)) == str(urgent) != str(getattr(made._usual, field))


def test_text_stays_text_for_html_and_a_refusal_is_named_though_optional():
    posted = []

    def answer(request):
        posted.append(body_of(request))
        request.reply(200 if len(posted) == 1 else 403, b"")

    alert = replace(sink.trial_alert(0), wording="<b>&")
    with http_server(answer) as url:
        made = Notifier(f"{url.replace('http', 'json')}/s3cret?format=html&optional=yes")
        made.send(alert, 10)
        with pytest.raises(UnreachableError, match=r"JSON #\w+: it answers 403; check"):
            made.send(alert, 10)
    assert (posted[0]["message"], posted[0]["type"]) == ("&lt;b&gt;&amp;", "failure")


def test_after_an_outage_every_alarm_is_sent_first_and_only_the_newest_knock(model, monkeypatch):
    monkeypatch.setattr(sink, "STALE_SECONDS", 0)
    monkeypatch.setattr("edge_aec.service.sinks.event_queue.OVERTAKE_SECONDS", 0)
    sent = []
    made = sink.AlertSink(SimpleNamespace(name="a", key="a", send=lambda x, _: sent.append(x)))
    made.follow(RuleConfig(), SimpleNamespace(name="a", model=model), "Hall", 30)
    for number, label in enumerate(["knock", "alarm", "knock", "alarm", "knock"]):
        event = replace(START, label=label, path=model.tree.paths[label], id=number)
        event = replace(event, onset=100 * number, emitted_at=100 * number)
        made.accept([event])
        made.accept([replace(event, kind="end", offset=event.onset)])
    with started(made):
        until(lambda: not made.undelivered)
    assert [x.id for x in sent] == [1, 3, 4]


def test_apprise_is_imported_only_when_it_is_needed(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "edge_aec", "listen", "--demo"]
    flags = ["--duration", "0.1", "--history", tmp_path / "h.db"]
    imported = subprocess.run([*command, *flags], capture_output=True, text=True).stderr
    assert "edge_aec.service.daemon" in imported
    assert not re.search(r"\b(apprise|requests|tomlkit)\b", imported)


def test_a_secret_that_cannot_be_read_comes_from_systemd(tmp_path, monkeypatch):
    (tmp_path / "closed_to_us_notify").write_text("copy\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert read_secret("/closed/to/us/notify") == "copy"
