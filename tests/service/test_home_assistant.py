"""From a virtual microphone, through Mosquitto, to the real Home Assistant Core."""

import json
import shutil
import subprocess

import pytest
import soundfile

from tests.helpers import ROOT, listening, until
from tests.rig.microphones import pulse_server
from tests.rig.servers import HomeAssistant

BARK = "binary_sensor.hall_bark"
PROBLEM = "binary_sensor.hall_microphone_problem"
SNOOZE = "sensor.hall_alarms_snoozed_until"
FAULT = "binary_sensor.hall_daemon_problem"


@pytest.fixture
def home(tmp_path, broker):
    folder = tmp_path / "home"
    light = {"entity_id": "light.hall"}
    shutil.copytree(
        ROOT / "firmware_configs/home-assistant/blueprints", folder / "blueprints/automation"
    )
    alarm = {"sounds": ["event.hall_sound"], "sensors": ["binary_sensor.hall_smoke_alarm"]}
    inputs = {"alarm": alarm, "doorbell": {"sensors": ["binary_sensor.hall_doorbell"]}}
    automations = [
        {"use_blueprint": {"path": f"flash_on_{name}.yaml", "input": given | {"lights": light}}}
        for name, given in inputs.items()
    ]
    (folder / "configuration.yaml").write_text(json.dumps({"automation": automations}))
    home = HomeAssistant(folder, broker.start())
    home.start()
    yield home
    home.stop()
    assert [line for line in home.log.read_text().splitlines() if "fast_zlib" not in line] == []


def test_a_day_in_the_hall(home, broker, barks, scene, alarm, tmp_path, state):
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
            assert home.actions() == []
            play(scene[:56_000])
            until(lambda: home.actions() == ["toggle"] * 6)

            home.call("switch", "turn_on", entity_id="switch.hall_mute_speech")
            home.call("number", "set_value", entity_id="number.hall_sensitivity", value=0.6)
            home.wait("number.hall_sensitivity", "0.6")
            home.call("switch", "turn_on", entity_id="switch.hall_snooze_alarm")
            home.wait(FAULT, "on")
            until(lambda: home.changes(SNOOZE)[-1]["state"].startswith("20"))
            home.call("switch", "turn_off", entity_id="switch.hall_snooze_alarm")
            home.wait(SNOOZE, "unknown")

            # An alarm that sounds while Home Assistant is down still flashes the lights,
            # although the daemon is killed before it is back.
            home.stop()
            play(alarm)
            daemon.wait("end", "smoke_alarm")

        with listening(*flags, env=env) as daemon:
            home.start()
            home.wait(BARK, "off", 120)
            until(lambda: "turn_on" in home.actions())
            daemon.process.kill()
            home.wait(BARK, "unavailable")

        (state / "hall/open.json").write_bytes(bytes(99))
        with listening(*flags, "--labels", "bark,speech", env=env) as daemon:
            home.wait(BARK, "off")
            home.wait(FAULT, "on")
            until(lambda: "open.damaged" in str(home.changes(FAULT)[-1]["more"].get("cause")))
            (state / "hall/open.damaged").unlink()
            home.wait(FAULT, "off")
            home.wait("binary_sensor.hall_doorbell", None)
            home.wait("switch.hall_mute_speech", "on")
            home.wait("number.hall_sensitivity", "0.6")
            pulse.kill()
            home.wait(BARK, "unavailable")
            home.wait(PROBLEM, "on")
            daemon.stop()
