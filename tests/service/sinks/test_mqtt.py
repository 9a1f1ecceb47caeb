"""The daemon and a real Mosquitto."""

import json
import os
import subprocess
import threading
import time
from datetime import UTC, datetime

import pytest

from edge_aec.audio.pipe import Pipe
from edge_aec.config import Config, MqttConfig
from edge_aec.service.assembly import build_daemon
from edge_aec.service.sinks.base import StdoutSink
from edge_aec.service.sinks.mqtt import client
from tests.helpers import STDIN, assert_one_line, assert_well_formed, hiss, listening, run, until
from tests.rig.servers import Subscriber, certificate
from tests.service.daemons import start_unseen

MAIN = "edge-aec/hall/main"
STATUS = "edge-aec/hall/status"
DEVICE = "homeassistant/device/edge_aec_hall/{}/config"


def hall(broker, *more):
    return listening(*STDIN, "--mqtt", broker.url, "--name", "Hall", *more)


def labels(events, kind="start"):
    return [event["label"] for event in events if event["kind"] == kind]


def test_a_file_is_delivered_whole_before_the_end(broker, scene_file):
    seen = Subscriber(broker.start())
    result = run(
        "listen", "--input", scene_file, "--mqtt", broker.url, "--name", "Hall", "--format", "jsonl"
    )
    assert result.returncode == 0
    seen.wait(STATUS, "offline")
    assert sorted(seen.said(f"{MAIN}/events")) == sorted(result.stdout.splitlines()) != []
    assert_well_formed(seen.json(f"{MAIN}/events"))
    assert seen.said(f"{MAIN}/sound/doorbell")[-2:] == ["ON", "OFF"]


def test_an_alarm_waits_for_a_broker_that_is_down_at_the_start(broker, alarm):
    with hall(broker) as daemon:
        daemon.logs("Connection refused")
        daemon.feed(alarm)
        daemon.feed(hiss(12))
        daemon.wait("end", "alarm")
        heard_by = datetime.now(UTC)
        printed = daemon.out.json()
        seen = start_unseen(broker, daemon)
        until(lambda: seen.json(f"{MAIN}/events") == printed)
        assert datetime.fromisoformat(seen.json(f"{MAIN}/heard")[0]["time"]) < heard_by

        # Home Assistant comes back later still, and is told again, once.
        count = len(seen.said(f"{MAIN}/heard"))
        for announcements in (2, 3):
            seen.client.publish("homeassistant/status", "online")
            until(lambda n=announcements: len(seen.said(DEVICE.format("main"))) == n)
        assert seen.said(f"{MAIN}/heard") == seen.said(f"{MAIN}/heard")[:count] * 2
        daemon.stop()
        assert sum("Connection refused" in line for line in daemon.log) == 1


def test_everything_comes_back_after_a_restart_of_the_broker(broker, alarm):
    before = Subscriber(broker.start())
    with hall(broker) as daemon:
        daemon.feed(alarm)
        before.wait(f"{MAIN}/sound/smoke_alarm", "ON")
        broker.kill()
        after = start_unseen(broker, daemon)
        until(
            lambda: (
                daemon.feed(alarm[:16_000]) or after.latest.get(f"{MAIN}/sound/smoke_alarm") == "ON"
            ),
            pause=0.5,
        )
        after.wait(STATUS, "online")
        assert before.latest.keys() - after.latest.keys() <= {f"{MAIN}/events", f"{MAIN}/heard"}
        daemon.stop()


def test_a_hundred_flaps(broker, model, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(client, "LONGEST_PAUSE", 0.05)
    os.mkfifo(fifo := tmp_path / "audio")
    config = Config(name="Hall", mqtt=MqttConfig(broker.url))
    stop = threading.Event()
    printed = []
    with build_daemon(
        config, model, StdoutSink(printed.extend), Pipe(str(fifo), 16_000, live=True)
    ) as daemon:
        (runner := threading.Thread(target=daemon.run, args=[stop], daemon=True)).start()
        sink = daemon.sinks[1]
        counts = []
        with fifo.open("wb", 0) as audio:
            for flap, part in enumerate((scene * 32767).astype("<i2").reshape(100, -1), 1):
                broker.start()
                until(lambda n=flap: sink._connections == n, pause=0.002)
                audio.write(part.tobytes())
                counts.append((threading.active_count(), len(os.listdir("/proc/self/fd"))))
                broker.kill()
            seen = Subscriber(broker.start())
            seen.wait(STATUS, "online")
        runner.join()
    assert max(counts[10:]) <= (counts[9][0], counts[9][1] + 2)
    assert_well_formed(printed)
    assert {"doorbell", "knock", "smoke_alarm"} <= {event.label for event in printed}
    seen.wait(STATUS, "offline")
    assert {text for topic, text in seen.latest.items() if "/sound/" in topic} == {"OFF"}


def test_a_kill_mid_event_leaves_nothing_on_and_the_next_run_ends_it(broker, alarm):
    seen = Subscriber(broker.start())
    with hall(broker) as daemon:
        daemon.feed(alarm)
        seen.wait(f"{MAIN}/sound/smoke_alarm", "ON")
        until(lambda: "smoke_alarm" in labels(seen.json(f"{MAIN}/events")))
        daemon.wait("start", "smoke_alarm")
        daemon.process.kill()
    seen.wait(STATUS, "offline")
    Subscriber(broker).wait(f"{MAIN}/sound/smoke_alarm", "OFF")
    for _ in range(2):
        with hall(broker) as daemon:
            seen.wait(STATUS, "online")
            daemon.stop()
        seen.wait(STATUS, "offline")
    assert_well_formed(map(json.loads, dict.fromkeys(seen.said(f"{MAIN}/events"))))  # but repeats
    assert seen.latest[f"{MAIN}/sound/smoke_alarm"] == "OFF"


def test_controls_act_at_once_and_outlast_a_restart(broker, scene):
    seen = Subscriber(broker.start())
    seen.client.publish(f"{MAIN}/mute/telephone/set", "ON", retain=True)  # stale, so ignored

    def command(path, text):
        seen.client.publish(f"{MAIN}/{path}/set", text)
        seen.wait(f"{MAIN}/{path}", text)

    def heard(daemon):
        before = len(daemon.out)
        alarms = daemon.count("end", "alarm")
        daemon.feed(scene)
        daemon.feed(hiss(10))
        daemon.wait("end", "alarm", times=alarms + 1)
        return set(labels(daemon.out.json()[before:]))

    with hall(broker) as daemon:
        seen.wait(STATUS, "online")
        for path, text in [
            ("sensitivity", "nan"),
            ("sensitivity", "x"),
            ("mute/y", "ON"),
            ("z", ""),
        ]:
            seen.client.publish(f"{MAIN}/{path}/set", text)
        command("mute/knock", "ON")
        command("sensitivity", "0.55")
        assert {"knock", "doorbell", "telephone"} & heard(daemon) == {"doorbell", "telephone"}
        command("alarms_only", "ON")
        assert {"doorbell", "telephone", "smoke_alarm"} & heard(daemon) == {"smoke_alarm"}
        command("alarms_only", "OFF")
        daemon.stop()
        assert sum("/set: " in line for line in daemon.log) == 4
    broker.kill()
    seen = Subscriber(broker.start())
    with hall(broker) as daemon:
        seen.wait(f"{MAIN}/sensitivity", "0.55")
        assert "knock" not in heard(daemon)
    with hall(broker, "--sensitivity", 0.4):
        seen.wait(f"{MAIN}/sensitivity", "0.4")


def test_the_switch_of_an_alarm_is_a_snooze_that_goes_off_by_itself(broker, state):
    (controls := state / "hall/controls.json").parent.mkdir(parents=True)
    seen = Subscriber(broker.start())
    with hall(broker) as daemon:
        seen.wait(f"{MAIN}/snoozed_until", "None")
        seen.client.publish(f"{MAIN}/mute/alarm/set", "ON")
        seen.wait(f"{MAIN}/mute/smoke_alarm", "ON")
        seen.wait(f"{MAIN}/fault", "ON")
        end = datetime.fromisoformat(seen.latest[f"{MAIN}/snoozed_until"])
        assert 0 < end.timestamp() - time.time() <= 15 * 60
        parts = seen.json(DEVICE.format("main"))[-1]["components"]
        assert (parts["mute_alarm"]["name"], parts["mute_bark"]["name"]) == (
            "Snooze Alarm",
            "Mute Bark",
        )
        daemon.stop()
    controls.write_text(json.dumps({"sources": {"main": {"snoozed": {"alarm": time.time() + 4}}}}))
    with hall(broker):
        seen.wait(f"{MAIN}/mute/smoke_alarm", "OFF")
        seen.wait(f"{MAIN}/snoozed_until", "None")
        seen.wait(f"{MAIN}/fault", "OFF")


def test_a_source_that_is_no_longer_configured_is_removed(broker, tmp_path):
    seen = Subscriber(broker.start())
    config = tmp_path / "c.toml"
    for name in ("Küche/#+", "Porch"):
        config.write_text(f'name = "Hall"\n[sources."{name}"]\ninput = "-"', "utf-8")
        with listening("--config", config, "--mqtt", broker.url):
            seen.wait(STATUS, "online")
            until(lambda: name != "Porch" or "" in seen.latest.values())  # noqa: B023
        seen.wait(STATUS, "offline")
    old, new = (seen.said(x) for x in seen.latest if x.startswith("homeassistant/device"))
    assert (json.loads(old[0])["device"]["name"], old[-1]) == ("Küche/#+", "")
    assert json.loads(new[-1])["device"]["name"] == "Porch"


def test_two_daemons_of_one_name_are_refused(broker):
    with hall(broker.start()) as daemon:
        daemon.logs("connected")
        second = run("listen", "--demo", "--mqtt", broker.url, "--name", "hall")
        assert_one_line(second, 2, "running already")


@pytest.mark.parametrize(
    ("password", "trusted", "words"),
    [("s3cret#", True, "connected"), ("s3cret", True, "refused"), ("s3cret#", False, "ca_file")],
)
def test_tls_and_passwords(broker, tmp_path, password, trusted, words):
    cert, key = certificate(tmp_path)
    subprocess.run(
        ["mosquitto_passwd", "-c", "-b", tmp_path / "users", "pi", "s3cret#"], check=True
    )
    broker.settings = f"certfile {cert}\nkeyfile {key}\npassword_file {tmp_path}/users"
    (tmp_path / "password").write_bytes(f"{password}\r\n".encode("utf-8-sig"))
    flags = ["--mqtt", f"mqtts://pi@127.0.0.1:{broker.start().port}"]
    flags += ["--mqtt-ca-file", cert] * trusted
    with listening(*STDIN, *flags, "--mqtt-password-file", tmp_path / "password") as daemon:
        daemon.logs(words)
        time.sleep(0.1)
        daemon.stop()
    doctor = run("doctor", "--demo", *flags, env=os.environ | {"EDGE_AEC_MQTT_PASSWORD": password})
    assert doctor.returncode == (words != "connected")
    assert words.replace("connected", "lets us in") in doctor.stdout
    assert "s3cret" not in "".join(daemon.log) + doctor.stdout + doctor.stderr
