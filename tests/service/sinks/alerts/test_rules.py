"""Rules in a running daemon, with their commands and webhooks, and the heartbeat."""

import json
import os
import sys

import pytest

from edge_aec.config import Config, RuleConfig, read_config
from edge_aec.service.sinks.alerts import command
from edge_aec.service.sinks.alerts.alert import trial_alert
from edge_aec.service.sinks.alerts.sounds import with_rule_sounds
from edge_aec.service.sinks.delivery import RefusedError
from edge_aec.service.sources import selection_of
from edge_aec.streaming.selection import select
from tests.helpers import STDIN, assert_one_line, hiss, json_lines, listening, run, until
from tests.homes import smoke_alarm
from tests.rig.servers import http_server
from tests.service.daemons import doctor, sound
from tests.service.test_delivery import body_of
from tests.test_docs import blocks

RECORDER = """\
import json, os, sys
own = {key: value for key, value in os.environ.items() if key.startswith("EDGE_AEC_")}
with open(sys.argv[0] + ".log", "a") as log:
    print(json.dumps({"in": json.load(sys.stdin), "env": own, "words": sys.argv[1:]}), file=log)
print("noise")
"""


def test_a_command_gets_the_alert_as_data(scene_file, tmp_path):
    (lamp := tmp_path / "lamp").write_text(f"#!{sys.executable}\n{RECORDER}")
    lamp.chmod(0o700)
    place = "$(touch x); `touch x`"
    (tmp_path / "c.toml").write_text(f"""
        sources."{place}".input = "{scene_file}"
        sources.Attic.input = "{scene_file}"
        [rules.Lamp]
        labels = ["doorbell"]
        sources = ["{place}"]
        command = ["./lamp", "$HOME *"]""")
    env = os.environ | {"EDGE_AEC_MQTT_PASSWORD": "p"}
    result = run("listen", "--config", tmp_path / "c.toml", "--format", "jsonl", env=env)
    assert result.returncode == 0, result.stderr
    assert json_lines(result.stdout)
    log = tmp_path / "lamp.log"
    (call,) = json_lines(until(lambda: log.exists() and log.read_text()))
    assert call["words"] == ["$HOME *"]
    assert (call["in"]["kind"], call["in"]["path"]) == ("start", ["door", "doorbell"])
    assert call["env"] == {
        "EDGE_AEC_KIND": "start",
        "EDGE_AEC_LABEL": "doorbell",
        "EDGE_AEC_SOURCE": place,
        "EDGE_AEC_TEXT": f"Doorbell in {place}",
    }


@pytest.mark.parametrize(
    ("words", "fault"),
    [(["false"], "code 1"), (["./gone"], "No such file"), (["sleep", "99"], "killed")],
)
def test_a_command_that_fails_is_a_fault(monkeypatch, words, fault):
    if words[0] == "sleep":
        monkeypatch.setattr(command, "LONGEST_SECONDS", 0.1)
    with pytest.raises(RefusedError, match=fault):
        command.Command(words).send(trial_alert(0), 10)


def test_a_webhook_gets_its_filter_headers_and_faults_and_the_heartbeat_stops(tmp_path, state):
    posted = []
    beats = []
    noise = iter(hiss(120).reshape(600, -1))

    def answer(request):
        if request.command == "GET":
            beats.append(request.path)
        else:
            posted.append((body_of(request), request.headers))
        request.reply(200, b"")

    def kinds():
        return [body["kind"] for body, _ in posted]

    with http_server(answer) as url:
        (tmp_path / "headers").write_text("Authorization: Bearer s3cret\r\n\r\n")
        (tmp_path / "c.toml").write_text(f"""
            name = "Hall"
            heartbeat = "{url}/s3cret"
            heartbeat_seconds = 1
            deaf_seconds = 3
            [rules.Hook]
            webhook = "{url}"
            headers = {{ X-Room = "hall" }}
            headers_file = "headers"
            ends = true
            faults = true""")
        flags = "--config", tmp_path / "c.toml"
        with listening(*STDIN, *flags) as daemon:
            sound(daemon, smoke_alarm())
            until(lambda: daemon.feed(next(noise)) or beats, pause=0.2)
            until(lambda: kinds()[-1:] == ["deaf"])
            count = len(beats)
            assert doctor(*flags) == ""
            assert len(beats) == count
            until(lambda: daemon.feed(next(noise)) or kinds()[-1] == "hearing", pause=0.2)
            assert len(beats) > count
            daemon.stop()
    sounds = [(x["kind"], x["label"], x["urgent"]) for x, _ in posted if "label" in x]
    assert sounds == [("start", "smoke_alarm", True), ("end", "smoke_alarm", False)]
    assert "no audio arrives" in posted[-2][0]["problem"]
    assert {(x["Authorization"], x["X-Room"]) for _, x in posted} == {("Bearer s3cret", "hall")}
    assert "s3cret" not in "".join(daemon.log)
    assert json.loads((state / "hall/outbox.json").read_text())["owed"] == []


def test_a_rule_switches_its_sound_on_at_its_sources_and_changes_no_other(model):
    config = Config(rules={"a": RuleConfig(labels=["thunder"], sources=["kitchen"])})

    def roles(source):
        rules = select(model, **with_rule_sounds(selection_of(config), config, source, model))
        return {x: y.role for x, y in zip(model.tree.labels, rules.by_node, strict=True)}

    assert dict(roles("Kitchen").items() - roles("Hall").items()).keys() == {"thunder"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("labels = ['brak']\ncommand = ['true']", "rules.a brak 'bark'"),
        ("sources = ['Hal']\ncommand = ['true']", "rules.a 'Hal' 'Hall'"),
        ("hours = '10pm-7am'", "rules.a 22:00-07:00"),
        ("command = 'lamp on'", "rules.a command array"),
        ("lasting = 3", "rules.a 'lasting_seconds'"),
        ("labels = ['bark']", "rules.a nobody"),
        ("headers.A = 'b'", "rules.a webhook"),
        ("webhook = 'http://127.0.0.1:1'\nheaders.A = \"b\\nC: d\"", "rules.a header"),
    ],
)
def test_a_mistake_in_a_rule_is_named(tmp_path, text, words):
    (tmp_path / "c.toml").write_text(f"sources.Hall.input = '-'\n[rules.a]\n{text}")
    result = run("listen", "--config", tmp_path / "c.toml", input="", text=True)
    assert_one_line(result, 2, *words.split())


def test_the_example_in_the_manual_loads(tmp_path, model):
    (tmp_path / "c.toml").write_text(*blocks("docs/alerts.md", "toml"))
    config = read_config([tmp_path / "c.toml"])
    selection = with_rule_sounds(selection_of(config), config, "Hall", model)
    rules = select(model, **selection).by_node
    assert rules[model.tree.index("running_water")].role == rules[model.tree.index("bark")].role
    assert os.path.normpath(config.rules["Bed shaker"].command[0]) == str(tmp_path / "shake")
