import json
import shutil

import pytest

from tests.helpers import assert_one_line, json_lines, run


def test_sources_share_a_model_and_choose_their_own_sounds(scene_file, tmp_path):
    shutil.copy(scene_file, tmp_path / "a.wav")
    (tmp_path / "one.toml").write_text('labels = ["Knock"]\n[sources.hall]\ninput = "a.wav"')
    (tmp_path / "two.toml").write_text(
        '[sources.porch]\ninput = "a.wav"\nlabels = ["doorbell"]\nthresholds = {speech = 0.001}\n'
        '[sources.gone]\ninput = "gone.wav"'
    )
    flags = "--config", tmp_path / "one.toml", "--config", tmp_path / "two.toml"
    assert_one_line(result := run("listen", *flags, "--format", "jsonl"), 1, "gone: No such file")
    found = {(x["source"], x["label"]) for x in json_lines(result.stdout) if len(x["path"]) > 1}
    assert found == {("hall", "knock"), ("porch", "doorbell"), ("porch", "speech")}
    assert "Doorbell" not in (text := run("detect", scene_file, *flags).stdout)
    assert "Knock" in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[sources.hall]\ndevise = 'hw:1'", "sources.hall devise 'device'"),
        ("[mqt]", "mqt 'mqtt'"),
        ("device = 'hw:1'", "device another"),
        ("[sources.a]\nthresholds.brak = 0.3", "sources.a brak 'bark'"),
        ("[sources.a]\n[thresholds]\nbark = 1.0", "bark between"),
        ("[sources.a]\n[thresholds]\nbark = 'low'", "bark between"),
        ("labels = []", "labels"),
        ("mqtt.url = 'host'", "mqtt://user:password@host"),
        ("sensitivity = 0", "sensitivity"),
        ("[sources.a]\ninput = '-'\ndevice = 1", "sources.a device input"),
        ("sources.a.input = '-'\nsources.b.input = '-'", "both stdin"),
        ("[sources.'A b']\n[sources.a-b]", "alike"),
        ("mqtt.url = 'mqtt://127.0.0.1:1'\nmqtt.password_file = 'gone'", "password no user"),
        ("mqtt.prefix = 'a/#'", "prefix"),
        ("format = 2", "upgrade"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    (tmp_path / "c.toml").write_text(text)
    assert_one_line(run("listen", "--config", tmp_path / "c.toml"), 2, *words.split())


def test_damaged_controls_are_set_aside_and_newer_ones_left(state, scene_file, broker):
    (controls := state / "hall/controls.json").parent.mkdir(parents=True)
    flags = "listen", "--input", scene_file, "--name", "hall", "--mqtt", broker.start().url
    controls.write_text(json.dumps({"format": 1, "sources": {"main": {"muted": ["knock", "x"]}}}))
    assert "Knock" not in run(*flags).stdout
    controls.write_text('{"format": 2}')
    assert "upgrade" in (result := run(*flags)).stderr
    assert ("Knock" in result.stdout, controls.read_text()) == (True, '{"format": 2}')
    controls.write_text('{"form')
    assert "Knock" in run(*flags).stdout
    assert controls.with_suffix(".damaged").read_text() == '{"form'
