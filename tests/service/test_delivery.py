"""Alarms go first, and are kept until a recipient has them."""

import json
import random
import signal
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from socketserver import BaseRequestHandler, ThreadingTCPServer

import numpy as np
import pytest

from edge_aec import Event
from edge_aec.config import MqttConfig
from edge_aec.service import outbox as outboxes
from edge_aec.service.outbox import Outbox
from edge_aec.service.sinks import delivery
from edge_aec.service.sinks.mqtt import client, replay
from edge_aec.service.sinks.webhook import WebhookSink
from edge_aec.utils.retry import RetryPolicy
from tests.helpers import STDIN, assert_well_formed, hiss, listening, run, until
from tests.rig.servers import Subscriber, http_server
from tests.service.daemons import doctor, faults, serving, sound

EVENTS = "edge-aec/hall/main/events"
START = Event("start", "alarm", None, ("alarm",), 1, 0, None, 1, "a", 1, "2027-01-02T09:00:00Z")


def hall(broker):
    return "--name", "hall", "--mqtt", broker.url


def body_of(request):
    return json.loads(request.rfile.read(int(request.headers["Content-Length"])))


@contextmanager
def started(sink):
    sink.thread.start()
    yield sink
    sink.close()
    sink.thread.join()


def test_fifty_kills_while_the_broker_comes_and_goes(broker, alarm, tmp_path):
    """The broker keeps the subscriber's session, so whatever it takes does arrive."""
    broker.settings += (
        f"\npersistence true\npersistence_location {tmp_path}/\nmax_queued_messages 0"
    )
    seen = Subscriber(broker.start(), session="witness")
    rng = random.Random(14)
    audio = np.concatenate([alarm, hiss(12)])
    printed = []

    def play(daemon):
        with suppress(OSError, ValueError):  # it was killed
            while True:
                for part in np.array_split(audio, 10):
                    daemon.feed(part)
                    time.sleep(0.01)
                time.sleep(0.4)  # so that it is a burst of live audio, and no recording

    def toggle():
        if broker.process.poll() is None:
            broker.process.terminate()
            broker.process.wait()
        else:
            broker.start()

    for _ in range(50):
        with suppress(BrokenPipeError), listening(*STDIN, *hall(broker)) as daemon:
            (player := threading.Thread(target=play, args=[daemon])).start()
            if rng.random() < 0.9:  # the others are killed as they start
                daemon.wait("start", "alarm")
            time.sleep(rng.uniform(0, 0.15))
            if rng.random() < 0.4:
                toggle()
            time.sleep(rng.uniform(0, 0.15))
            daemon.process.kill()
            player.join()
            daemon.out.reader.join()
            printed += [json.loads(line) for line in daemon.out if line.endswith("\n")]
    if broker.process.poll() is not None:
        broker.start()
    wanted = {json.dumps(x) for x in printed if "alarm" in x["path"]}
    assert len(wanted) > 80
    with listening(*STDIN, *hall(broker)) as daemon:
        until(lambda: wanted <= set(seen.said(EVENTS)), 90)
        daemon.stop()
    until(lambda: seen.latest["edge-aec/hall/main/sound/alarm"] == "OFF")
    seen.client.disconnect()


def test_an_alarm_that_came_too_fast_to_be_dated_outlasts_a_restart(broker, alarm, state):
    with listening(*STDIN, *hall(broker)) as daemon:
        daemon.feed(hiss(61))
        sound(daemon, alarm)
        daemon.stop()
    owed = Outbox(state / "hall/outbox.json", ["mqtt"]).restored
    assert [(x.kind, x.time) for x in owed if x.label == "alarm"] == [
        ("start", None),
        ("end", None),
    ]


def test_an_alarm_outlasts_a_restart_and_waits_for_a_subscriber(broker, alarm, state):
    with listening(*STDIN, *hall(broker)) as first:
        sound(first, alarm)
        first.stop()
    broker.start()
    with listening("--input", "/dev/stdin", "--rate", 16_000, *hall(broker)) as second:
        second.logs("connected")
        seen = Subscriber(broker)
        until(lambda: len(seen.said(EVENTS)) >= len(first.out))
        assert seen.json(EVENTS) == first.out.json()
        seen.client.publish("homeassistant/status", "online")
        until(lambda: not json.loads((state / "hall/outbox.json").read_text())["owed"])
        second.stop()


def test_home_assistant_is_told_again_however_late_it_starts(broker, alarm):
    """After the daemon has been killed, and although the broker took the alarm."""
    seen = Subscriber(broker.start())
    heard = "edge-aec/hall/main/heard"
    with listening(*STDIN, *hall(broker)) as daemon:
        sound(daemon, alarm)
        until(lambda: seen.json(EVENTS) == daemon.out.json())
        daemon.stop()
    told = seen.said(heard)
    seen.wait("edge-aec/hall/status", "offline")
    with listening(*STDIN, *hall(broker)):
        seen.wait("edge-aec/hall/status", "online")
        seen.client.publish("homeassistant/status", "online")
        until(lambda: seen.said(heard) == told * 2)


@pytest.mark.parametrize(
    ("before", "seconds", "after", "is_repeated"),
    [
        ([], 720, [], True),
        ([], 4000, [], False),
        ([False], 90_000, [], True),
        ([True], 60, [False], True),
        ([True], 720, [False], False),
        ([], 720, [False], False),
    ],
)
def test_which_alarms_home_assistant_missed(monkeypatch, before, seconds, after, is_repeated):
    missed = replay.MissedAlarms(Outbox())
    for online in before:
        missed.home_assistant_is(online)
    missed.note(START)
    later = time.monotonic() + seconds
    monkeypatch.setattr(replay, "time", type("Later", (), {"monotonic": lambda: later}))
    for online in after:
        missed.home_assistant_is(online)
    assert missed.home_assistant_is(True) == [START] * is_repeated


@pytest.mark.parametrize(
    ("allowed", "refused"), [("homeassistant", "edge-aec/hall"), ("edge-aec", "homeassistant/dev")]
)
def test_a_topic_that_the_broker_refuses_is_named(broker, alarm, tmp_path, allowed, refused):
    (acl := tmp_path / "acl").write_text(f"topic read #\ntopic readwrite {allowed}/#\n")
    broker.settings += f"\nacl_file {acl}"
    seen = Subscriber(broker.start())
    assert f"refuses {refused}" in doctor(*hall(broker))
    with serving(*STDIN, *hall(broker)) as daemon:
        sound(daemon, alarm)
        daemon.logs(f"refuses {refused}")
        assert f"refuses {refused}" in faults(daemon)
        acl.write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        # A refused alarm does not hold later ones back, so they may come in another order.
        alarms = [line for line in daemon.out.json() if "alarm" in line["path"]]
        assert len(alarms) == 4
        until(lambda: all(line in seen.json(EVENTS) for line in alarms))
        until(lambda: "homeassistant/device/edge_aec_hall/main/config" in seen.latest)
        until(lambda: not faults(daemon))


def test_a_file_whose_events_are_refused_exits_with_1(broker, scene_file, tmp_path):
    (tmp_path / "acl").write_text("topic read #\n")
    broker.settings += f"\nacl_file {tmp_path}/acl"
    assert run("listen", "--input", scene_file, *hall(broker.start())).returncode == 1


def test_a_broker_without_mqtt_5_is_proved_by_reading_back(broker, tmp_path, monkeypatch):
    def pump(source, target):
        with suppress(OSError):
            while chunk := source.recv(4096):
                target.sendall(chunk)

    class OnlyVersion4(BaseRequestHandler):
        def handle(self):
            if b"MQTT\x05" in (login := self.request.recv(4096)):
                self.request.sendall(b"\x20\x02\x00\x01")
                return
            with socket.create_connection(("127.0.0.1", broker.port)) as real:
                real.sendall(login)
                threading.Thread(target=pump, args=[real, self.request], daemon=True).start()
                pump(self.request, real)

    (tmp_path / "acl").write_text("topic read #\ntopic readwrite yes\n")
    broker.settings += f"\nacl_file {tmp_path}/acl"
    broker.start()
    with ThreadingTCPServer(("127.0.0.1", 0), OnlyVersion4) as old:
        threading.Thread(target=old.serve_forever, args=[0.05], daemon=True).start()
        connection = client.BrokerConnection(
            MqttConfig(f"mqtt://127.0.0.1:{old.server_address[1]}")
        )
        try:
            connection.open("test")
            receipts = connection.publish(*(client.MqttMessage(x, "1") for x in ("yes", "no")))
        finally:
            connection.close()
            old.shutdown()
    assert receipts == [client.Receipt.TAKEN, client.Receipt.REFUSED]


def test_an_alarm_overtakes_what_waits_for_a_slow_webhook(scene):
    posted = []
    release = threading.Event()

    def answer(request):
        posted.append(body_of(request))
        if len(posted) == 1:
            release.wait(30)
            time.sleep(1)  # slow enough to count as behind
        request.reply(200, b"")

    with http_server(answer) as url, listening(*STDIN, "--webhook", url) as daemon:
        sound(daemon, scene)
        release.set()
        until(lambda: len(posted) == len(daemon.out))
        daemon.stop()
    is_alarm = ["alarm" in x["path"] for x in posted[1:]]
    assert is_alarm == sorted(is_alarm, reverse=True) != sorted(is_alarm)
    assert_well_formed(posted)


@pytest.mark.parametrize(
    ("code", "location", "arrives"),
    [
        (308, "/new", True),
        (307, "{}/new", True),
        (301, "new", True),
        (302, "/new", False),
        (308, "/old", False),
        (308, "http://[", False),
        (308, "another name", False),
        (404, "", False),
    ],
)
def test_a_webhook_gets_the_alarm_or_the_exit_code_says_so(scene_file, code, location, arrives):
    posted = []

    def answer(request):
        body = body_of(request)
        if request.path == "/new":
            posted.append(body)
            request.reply(200, b"")
            return
        elsewhere = f"{url}/new".replace("127.0.0.1", "localhost")
        request.send_response(code)
        request.send_header("Location", location.format(url).replace("another name", elsewhere))
        request.end_headers()

    with http_server(answer) as url:
        result = run("listen", "--input", scene_file, "--webhook", f"{url}/old")
    assert "crashed" not in result.stderr
    assert (result.returncode == 0, any("alarm" in x["path"] for x in posted)) == (arrives, arrives)


def test_an_alarm_that_was_refused_reaches_the_corrected_address(alarm):
    posted = []

    def answer(request):
        body = body_of(request)
        if request.path == "/right":
            posted.append(body)
        request.reply(200 if request.path == "/right" else 404, b"")

    with http_server(answer) as url:
        with serving(*STDIN, "--webhook", f"{url}/wrong") as first:
            sound(first, alarm)
            until(lambda: "answers 404" in faults(first))
        with listening(*STDIN, "--webhook", f"{url}/right"):
            until(lambda: posted == first.out.json())


def test_a_webhook_that_answers_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(delivery, "TIMEOUT", RetryPolicy(0.3, 30))
    posted = []
    done = threading.Event()

    def answer(request):
        posted.append(body_of(request))
        while len(posted) == 1 and not done.wait(0.05):
            request.wfile.write(b"H")
        request.reply(200, b"")

    with http_server(answer) as url, started(WebhookSink(url)) as sink:
        sink.accept([START])
        until(lambda: len(posted) > 1 and not sink.undelivered)
        done.set()


def test_a_line_that_crashes_a_sink_blocks_no_other_and_is_kept():
    class Picky(delivery.RequestSink):
        def request(self, event, _timeout):
            sent.append(1 / (event.id - bad))

    sent = []
    bad = 1
    with started(Picky("picky", "picky")) as sink:
        sink.accept([START, replace(START, id=2)])
        until(lambda: sent)
        assert "ZeroDivisionError" in sink.fault
        bad = 0
        until(lambda: len(sent) == 2 and not sink.fault)


def test_the_outbox_writes_only_for_alarms(tmp_path, monkeypatch):
    writes = []
    monkeypatch.setattr("edge_aec.service.state_file.write_whole", lambda *x: writes.append(x))
    monkeypatch.setattr(outboxes, "_GATHER_SECONDS", 60)
    starts = [replace(START, id=number) for number in range(100)]
    with started(Outbox(tmp_path / "outbox.json", ["mqtt"])) as outbox:
        outbox.accept([replace(START, label="bark", path=("bark",))])
        outbox.accept(starts)
        until(lambda: writes)
        for start in starts:
            outbox.settle("mqtt", start)
    assert [len(json.loads(content)["owed"]) for _, content in writes] == [100, 0]
