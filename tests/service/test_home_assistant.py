"""From a virtual microphone, through Mosquitto, to the real Home Assistant Core."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile

from tests.helpers import ROOT, STDIN, assert_one_line, hiss, listening, run, until
from tests.rig.microphones import pulse_server
from tests.rig.servers import HomeAssistant, Subscriber, free_port, http_server

BARK = "binary_sensor.hall_bark"
PROBLEM = "binary_sensor.hall_microphone_problem"
SNOOZE = "sensor.hall_alarms_snoozed_until"
FAULT = "binary_sensor.hall_daemon_problem"
LAMP = "light.lamp"


@pytest.fixture
def pushes():
    """What Home Assistant has sent to the phone's push service, whose address is `url`."""

    def answer(request):
        pushes.append(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        request.send_response(201)
        request.send_header("Content-Type", "application/json")
        request.end_headers()
        request.wfile.write(b"{}")

    pushes = Pushes()
    with http_server(answer) as pushes.url:
        yield pushes


class Pushes(list):
    def about(self, words):
        return [push for push in self if words in push["message"]]


@pytest.fixture
def home(tmp_path, broker, pushes):
    """With a phone and a dimmed lamp that is off, and both blueprints given only those."""
    folder = tmp_path / "home"
    shutil.copytree(
        ROOT / "firmware_configs/home-assistant/blueprints", folder / "blueprints/automation"
    )
    home = HomeAssistant(folder, broker.start())
    home.seen = Subscriber(broker)
    lamp = {"name": "Lamp", "schema": "json", "command_topic": "lamp", "brightness": True}
    home.seen.client.publish("homeassistant/light/lamp/config", json.dumps(lamp), retain=True)
    home.start()
    try:
        home.call("rig", "add_phone", url=pushes.url)
        until(lambda: home.changes(LAMP))
        home.call("light", "turn_on", entity_id=LAMP, brightness=40)
        home.call("light", "turn_off", entity_id=LAMP)
        automate(home, folder)
        yield home
    finally:
        home.stop()
    assert [line for line in home.log.read_text().splitlines() if "fast_zlib" not in line] == []


def automate(home, folder, **more):
    """Make an automation of each blueprint."""
    inputs = {"notify_phone": {"phone": home.devices()["Phone"]["id"], "patience": 0}}
    inputs["flash_lights"] = {"lights": [LAMP]}
    automations = [
        {"alias": name, "use_blueprint": {"path": f"{name}.yaml", "input": given | more}}
        for name, given in inputs.items()
    ]
    (folder / "configuration.yaml").write_text(json.dumps({"automation": automations}))
    home.call("automation", "reload")


def flashes(home):
    return sum(command.get("brightness") == 255 for command in home.seen.json("lamp"))


def last_commands(home):
    """What the lamp was told as the flashing ended."""
    until(lambda: home.changes("automation.flash_lights")[-1]["more"]["current"] == 0)
    return home.seen.json("lamp")[-2:]


def test_a_day_in_the_hall(home, pushes, broker, barks, scene, alarm, tmp_path, state):
    def play(samples):
        soundfile.write(tmp_path / "sound.wav", samples, 16_000)
        subprocess.run(["paplay", "--device", "room", tmp_path / "sound.wav"], env=env, check=True)

    flags = "--device", "mic", "--mqtt", broker.url, "--name", "Hall"
    with pulse_server(tmp_path) as (pulse, env):
        with listening(*flags, env=env) as daemon:
            home.wait(BARK, "off", 120)
            play(barks[80_000:160_000])
            until(lambda: "on" in [change["state"] for change in home.changes(BARK)])
            home.wait(BARK, "off")
            assert "bark" in [x["more"].get("event_type") for x in home.changes("event.hall_sound")]
            assert float(home.changes("sensor.hall_level")[-1]["state"]) < 0
            assert (flashes(home), pushes.about("in Hall,")) == (0, [])
            play(scene[:56_000])
            (doorbell,) = until(lambda: pushes.about("Doorbell in Hall, "))
            assert "push" not in doorbell["data"]
            until(lambda: flashes(home))
            assert last_commands(home) == [{"state": "ON", "brightness": 40}, {"state": "OFF"}]
            assert flashes(home) == 3

            home.call("switch", "turn_on", entity_id="switch.hall_alarms_only")
            home.call("number", "set_value", entity_id="number.hall_sensitivity", value=0.6)
            home.wait("number.hall_sensitivity", "0.6")
            home.call("switch", "turn_on", entity_id="switch.hall_snooze_alarm")
            home.wait(FAULT, "on")
            until(lambda: home.changes(SNOOZE)[-1]["state"].startswith("20"))
            home.call("switch", "turn_off", entity_id="switch.hall_snooze_alarm")
            home.wait(SNOOZE, "unknown")

            # An alarm that sounds while Home Assistant is down still flashes and notifies,
            # although the daemon is killed before it is back.
            home.stop()
            play(alarm)
            daemon.wait("end", "smoke_alarm")

        with listening(*flags, env=env) as daemon:
            home.start()
            home.wait(BARK, "off", 120)
            (smoke,) = until(lambda: pushes.about("Smoke alarm in Hall, "))
            assert smoke["data"]["push"]["sound"]["critical"] == 1
            assert smoke["data"]["channel"] == "alarm_stream"
            pushes.clear()
            daemon.process.kill()
            home.wait(BARK, "unavailable")
            (deaf,) = until(lambda: pushes.about("Nothing can be heard in Hall: edge-aec or its"))
            assert deaf["data"]["channel"] == "alarm_stream"
            assert last_commands(home)[-1] == {"state": "OFF"}
            assert flashes(home) == 13

        (state / "hall/open.json").write_bytes(bytes(99))
        with listening(*flags, "--labels", "bark,speech", env=env) as daemon:
            home.wait(BARK, "off")
            home.wait(FAULT, "on")
            until(lambda: "open.damaged" in str(home.changes(FAULT)[-1]["more"].get("cause")))
            (state / "hall/open.damaged").unlink()
            home.wait(FAULT, "off")
            home.wait("binary_sensor.hall_doorbell", None)
            home.wait("switch.hall_alarms_only", "on")
            home.wait("number.hall_sensitivity", "0.6")
            pulse.kill()
            home.wait(BARK, "unavailable")
            home.wait(PROBLEM, "on")
            until(lambda: pushes.about("Nothing can be heard in Hall: mic"))
            daemon.stop()


def test_devices_new_old_chosen_and_removed(home, pushes, broker, scene, alarm, tmp_path):
    def flags(name):
        return "--mqtt", broker.url, "--name", name

    def entities(name):
        return home.devices().get(name, {}).get("entities", {})

    (config := tmp_path / "c.toml").write_text("web.link = 'http://pi.local:8765'")
    with listening(*STDIN, *flags("New"), "--config", config, "--web", free_port()) as new:
        topic = "homeassistant/device/edge_aec_new/main/config"
        announced = until(lambda: home.seen.said(topic))[0]
        total = len(json.loads(announced)["components"])
        until(lambda: len(entities("New")) == total)
        assert sum(entities("New").values()) == 20 < total
        assert home.devices()["New"]["link"] == "http://pi.local:8765"
        for sensor, kind in ("smoke", "smoke"), ("carbon_monoxide", "carbon_monoxide"):
            assert (
                home.changes(f"binary_sensor.new_{sensor}_alarm")[-1]["more"]["device_class"]
                == kind
            )

        # Release 0.3.0 announced the same entities, all enabled.
        earlier = announced.replace('"enabled_by_default": false', '"enabled_by_default": true')
        earlier = re.sub(r"(?<=[/.])new(?=[/.])", "old", earlier).replace('"New"', '"Old"')
        home.seen.client.publish(topic.replace("new", "old"), earlier, retain=True)
        until(lambda: len(entities("Old")) == total)
        before = entities("Old")
        with listening(*STDIN, *flags("Old")) as old:
            home.wait("switch.old_mute_speech", "off")
            assert entities("Old") == before == dict.fromkeys(before, True)

            automate(home, tmp_path / "home", microphones=[home.devices()["Old"]["id"]])
            new.feed(scene[:112_000])
            until(lambda: "doorbell" in str(home.seen.said("edge-aec/new/main/heard")))
            home.call("automation", "trigger", entity_id="automation.notify_phone")
            assert pushes.about("Test from edge-aec")
            assert flashes(home) == 0
            for _ in range(2):  # the second ring is too soon to be news
                old.feed(np.concatenate([scene[:64_000], hiss(12)]))
            until(lambda: str(home.seen.said("edge-aec/old/main/heard")).count('"Doorbell"') == 2)
            until(lambda: flashes(home))
            assert last_commands(home)[-1] == {"state": "OFF"}
            assert [x["message"][:15] for x in pushes.about("Doorbell")] == ["Doorbell in Old"]

            # Lights flash for as long as an alarm's sensor is on.
            least = flashes(home) + 10
            old.feed(np.tile(alarm, 2))
            until(lambda: old.feed(alarm[:64_000]) or flashes(home) > least, 60, pause=1)
            old.feed(hiss(12))
            assert last_commands(home)[-1] == {"state": "OFF"}

            assert_one_line(run("unpublish", *flags("New")), 2, "stop it first")
            new.stop()
            assert "devices: 1" in run("unpublish", *flags("New")).stdout
            until(lambda: "New" not in home.devices())
            assert entities("Old") == before
            assert_one_line(run("unpublish", *flags("New")), 2, "it has: old")
            left = Subscriber(broker)
            left.client.publish("end", "end")
            left.wait("end", "end")
            assert [topic for topic in left.latest if "new" in topic] == []
