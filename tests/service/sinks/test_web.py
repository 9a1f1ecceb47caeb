"""The page in headless Chromium, and its server, against a running daemon."""

import base64
import json
import os
import re
import shutil

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver
from selenium.webdriver import Keys

from tests.helpers import STDIN, assert_one_line, hiss, run, until
from tests.homes import OTHER_TUNE, chime, recording, warble
from tests.rig.servers import Subscriber
from tests.service.daemons import ask, serving

TOKEN = "sixteen characters or more"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def browser(tmp_path):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    for flag in [*flags.split(), "disable-component-update", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        chrome.find = lambda css: until(lambda: chrome.find_elements("css selector", css))[0]
        chrome.shows = lambda css, words: until(lambda: words in chrome.find(css).text)
        yield chrome
        # It goes on asking after the daemon has stopped, which fails in several ways.
        assert [x for x in chrome.get_log("browser") if "net::ERR_" not in x["message"]] == []


def test_watching_tuning_and_playing(browser, scene):
    with serving(*STDIN, "--history", "--clips", "knock") as daemon:
        browser.get(f"http://127.0.0.1:{daemon.port}")
        browser.shows("#banner", "Cannot hear")
        daemon.feed(scene[:112_000])
        browser.shows("#events", "Door > Knock")
        painted = (
            "return new Set(spectrogram.getContext('2d').getImageData(0, 0, 500, 64).data).size"
        )
        assert browser.execute_script(painted) > 100
        daemon.feed(hiss(1))
        until(browser.find('[aria-label^="Play: Door > Knock"]').is_displayed)
        assert not browser.find('[aria-label^="Play: Door > Doorbell"]').is_displayed()
        browser.find('[aria-label^="Play: Door > Knock"]').click()
        browser.shows("#toast", "Playing")

        # By keyboard alone: open the telephone, and raise its threshold as far as it goes.
        browser.find('[data-key="telephone"] .sound').send_keys(Keys.ENTER)
        browser.shows("#why", "below its threshold")
        webdriver.ActionChains(browser).send_keys(Keys.TAB, Keys.END).perform()
        browser.shows("#toast", "Saved")
        daemon.feed(scene[112_000:])
        browser.shows("#why", "0.99")
        browser.shows("#banner.alarm", "alarm")
        assert daemon.count("start", "telephone") == 0

        browser.set_window_size(360, 800)
        assert browser.execute_script(
            "const e = document.documentElement; return e.scrollWidth <= e.clientWidth"
        )
    browser.shows("#banner", "Not connected")

    with serving(*STDIN, "--history") as daemon:
        view = json.loads(ask(daemon, "/api/live")[1])
        assert {x["label"]: x["threshold"] for x in view["sounds"]}["telephone"] == 0.99
        (onset,) = (x["onset"] for x in view["events"] if x["playable"])
        assert ask(daemon, f"/api/clip?label=knock&onset={onset}")[1][:4] == b"RIFF"


def test_teaching_a_sound_called_script_and_marking_one_wrong(browser, broker):
    seen = Subscriber(broker.start())
    flags = (*STDIN, "--mqtt", broker.url, "--name", "hall")

    def play(sound, seed):
        samples = np.concatenate([hiss(4), recording(sound, seed), hiss(2.5)])
        before = json.loads(ask(daemon, "/api/live")[1])["seconds"]
        daemon.feed(samples)
        until(
            lambda: (
                json.loads(ask(daemon, "/api/live")[1])["seconds"]
                >= before + len(samples) / 16_000 - 0.01
            )
        )
        polls = "return performance.getEntriesByType('resource').length"
        browser.execute_script("performance.clearResourceTimings()")
        until(lambda: browser.execute_script(polls) >= 2)

    with serving(*flags) as daemon:
        browser.get(f"http://127.0.0.1:{daemon.port}")
        for seed, words in enumerate(["has 1 of", "has 2 of", "<script> is taught"]):
            play(warble(), seed)
            browser.find("#teach-now").click()
            browser.find("#name").clear()
            browser.find("#name").send_keys("<script>", Keys.ENTER)
            browser.shows("#toast", words)
        play(warble(), 30)
        browser.shows("#events", "<script>")
        browser.shows('[data-key="script"]', "<script>")
        assert len(browser.find_elements("css selector", "script")) == 1
        assert "ON" in seen.said("edge-aec/hall/main/sound/script")
        announced = seen.json("homeassistant/device/edge_aec_hall/main/config")[-1]
        assert announced["components"]["sound_script"]["name"] == "<script>"

        play(chime(OTHER_TUNE), 1)
        browser.find('[aria-label^="Wrong: Door > Doorbell"]').click()
        browser.switch_to.alert.accept()
        browser.shows("#toast", "no longer count as Doorbell")

    with serving(*flags) as daemon:
        daemon.feed(np.concatenate([recording(chime(OTHER_TUNE), 2), recording(warble(), 31)]))
        daemon.wait("start", "script")
        assert daemon.count("start", "doorbell") == 0
        assert ask(daemon, "/api/forget", '{"label": "script"}', **JSON)[0] == 200
        until(
            lambda: (
                "sound_script" not in seen.latest["homeassistant/device/edge_aec_hall/main/config"]
            )
        )


def test_why_a_sound_did_not_fire(scene):
    with serving(*STDIN, "--threshold", "telephone=0.9") as daemon:
        ask(daemon, "/api/mute", '{"label": "knock", "muted": true}', **JSON)
        daemon.feed(np.concatenate([scene[:112_000], scene[120_000:125_000], hiss(2.5)]))
        reasons = {"knock": "muted", "doorbell": "long enough", "telephone": "too briefly"}
        reasons |= {"bark": "below its threshold", "fan": "switched off", "human": "only together"}
        for label, words in reasons.items():
            until(
                lambda x=label, y=words: (
                    y in json.loads(ask(daemon, f"/api/live?label={x}")[1])["why"]
                ),
                3,
            )


def test_health_and_metrics(alarm, tmp_path):
    (tmp_path / "c.toml").write_text("[sources.'a\"\\b']\ninput = '-'\nrate = 16000")
    with serving("--config", tmp_path / "c.toml") as daemon:
        assert ask(daemon, "/healthz")[0] == 503
        daemon.feed(alarm)
        daemon.wait("start", "smoke_alarm")
        assert ask(daemon, "/healthz")[0] == 200
        until(lambda: b"smoke_alarm" in ask(daemon, "/metrics")[1])
        families = text_string_to_metric_families(ask(daemon, "/metrics")[1].decode())
        samples = [(x.name, x.labels, x.value) for family in families for x in family.samples]
        assert ("edge_aec_events_total", {"source": 'a"\\b', "label": "smoke_alarm"}, 1) in samples
        assert ("edge_aec_source_hearing", {"source": 'a"\\b'}, 1) in samples


def test_what_is_refused(scene):
    with serving(*STDIN) as daemon:
        assert re.search(r"at http://127\.0\.0\.1:", "".join(daemon.log))
        daemon.feed(scene)
        daemon.wait("start", "smoke_alarm")
        event = until(lambda: json.loads(ask(daemon, "/api/live")[1])["events"])[-1]
        assert ask(daemon, "/api/clip?label={label}&onset={onset}".format(**event))[0] == 400
        body = '{"label": "bark", "threshold": 0.3}'
        for headers in (
            {"Host": f"rebound.example:{daemon.port}"},
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Referer": "http://127.0.0.1:1/"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert ask(daemon, "/api/threshold", body, **JSON | headers)[0] == 403
            assert ask(daemon, "/api/live", **headers)[0] == 403
        assert ask(daemon, "/api/threshold", body, **{"Content-Type": "text/plain"})[0] == 400
        for bad in ("[", "[]", body.replace("0.3", "1"), body.replace("bark", "x"), " " * 20_000):
            assert ask(daemon, "/api/threshold", bad, **JSON)[0] == 400
        assert ask(daemon, "/../pyproject.toml")[0] == 404
        assert ask(daemon, "/api/threshold", body, **JSON)[0] == 200


def test_a_token_guards_everything():
    for address in ("0.0.0.0:8765", "[::]"):
        assert_one_line(run("listen", "--demo", "--web", address), 2, "token")
    with serving(*STDIN, env=os.environ | {"EDGE_AEC_WEB_TOKEN": TOKEN}) as daemon:
        basic = base64.b64encode(f"me:{TOKEN}".encode()).decode()
        for offered, code in (
            ("", 401),
            (f"Bearer {TOKEN[:-1]}", 401),
            ("Basic é", 401),
            (f"Bearer {TOKEN}", 200),
            (f"Basic {basic}", 200),
        ):
            assert {ask(daemon, x, Authorization=offered)[0] for x in ("/", "/metrics")} == {code}
    assert TOKEN not in "".join(daemon.log)
