"""What the page shows and its controls, in Chromium against one running daemon."""

import json
import re

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import Keys

from tests.helpers import json_lines, run, until
from tests.service.daemons import ask, faults

SLIDER = "[threshold.value, document.getElementById('threshold-value').textContent]"


def ground(page, css):
    return page.of(css, "getComputedStyle(e).backgroundColor")[0]


def test_an_alarm_at_another_source_stays_until_it_is_dismissed(page, home, alarm):
    home.play(alarm, room="Garden")
    page.shows("#banner.alarm", "Smoke alarm in Garden")
    home.play(30, room="Garden")
    page.lacks("#banner", "alarm")
    page.refresh()
    page.shows("#notices", "Smoke alarm in Garden")
    assert re.fullmatch(r"Smoke alarm in Garden, .*\d\d:\d\d", page.text("#notices .text"))
    assert ground(page, "#notices li") == "rgb(179, 38, 30)"
    assert page.title.startswith("Smoke alarm")
    page.execute_script("scrollTo(0, 9999)")
    assert 0 < page.of("#notices li", "e.getBoundingClientRect().top")[0] < 200

    (first,) = home.view()["notices"]
    home.hears(alarm, "Garden")
    page.shows("#notices", "the latest of 2")
    home.post("dismiss", ids=[first["id"]])  # from a page that has not seen the second
    assert home.view()["notices"]
    page.click("#notices button")
    page.lacks("#notices", "Smoke alarm")


def test_faint_hiss_is_a_problem_and_leaves_a_notice(page, home):
    garden = home.rooms["Garden"]
    garden.level = 10 ** (-85 / 20)  # a quiet room, to a real microphone
    home.play(12, room="Garden")
    assert ask(home, "/healthz")[0] == 200
    garden.level = 10 ** (-95 / 20)
    home.play(12, room="Garden")
    page.shows("#banner.fault", "Cannot hear in Garden", "faint hiss")
    assert ask(home, "/healthz")[0] == 503
    began = home.view()["now"]
    until(lambda: home.view()["now"] > began + 2500, pause=0.3)
    garden.level = 1e-3
    page.shows("#notices", "Could not hear in Garden for", "faint hiss")
    page.shows("#banner", "Listening")


def test_a_snooze_shows_everywhere_and_ends(page, home, alarm):
    page.choose("alarm")
    assert page.text("#detail button").split("\n") == [
        "Reset",
        "Snooze 15 minutes",
        "Snooze 1 hour",
    ]
    page.does("#snooze", "Alarm is snoozed until")
    page.shows("#limits", "Alarm is snoozed in Hall until")
    page.shows("#banner.fault", "snoozed")
    assert "Alarm is snoozed until" in faults(home)
    until(lambda: "snoozed" in "".join(x.read_text() for x in home.state.glob("faults.json")))
    found = run("doctor", "--demo", "--config", home.config, "--format", "jsonl")
    assert "snoozed" in str([x for x in json_lines(found.stdout) if x["verdict"] == "fault"])
    assert home.hears(alarm) == []
    assert "smoke_alarm" in home.hears(alarm, "Garden")

    page.choose("smoke_alarm")
    page.shows("#why", "all of Alarm is snoozed until")
    page.does("#unmute", "Smoke alarm is reported again")
    page.shows("#limits", "Carbon monoxide alarm is snoozed")
    assert "smoke_alarm" in home.hears(alarm)

    home.post("mute", label="alarm", muted=False)
    home.post("mute", label="smoke_alarm", muted=True)
    assert home.hears(alarm) == []  # nor as a plain Alarm
    home.post("mute", label="smoke_alarm", muted=True, minutes=0.02)
    page.lacks("#limits", "snoozed")
    assert faults(home) == ""
    assert "smoke_alarm" in home.hears(alarm)


def test_an_alarms_threshold_cannot_be_raised(page, home):
    page.choose("smoke_alarm")
    usual = page.of("#threshold", SLIDER)
    page.find("#threshold").send_keys(Keys.END)
    page.shows("#detail-error", "Not changed", "snooze it")
    assert page.of("#threshold", SLIDER) == usual


def test_a_near_miss_stays_in_view_on_a_phone(page, home, knock):
    page.emulate(360, 800)
    home.post("threshold", label="knock", threshold=0.9999)
    assert "knock" not in home.hears(knock)
    home.play(30)
    page.refresh()
    page.shows('#misses [data-key="knock"]', "Knock", "Its score reached", "1.00.")
    assert page.of('#misses [data-key="knock"]', "e.getBoundingClientRect().bottom")[0] < 800
    page.click('#misses [data-key="knock"] .adjust')
    page.shows("#why", "below its threshold")
    page.does("#reset", "Saved")
    before = home.view()["misses"]
    assert "knock" in home.hears(knock)
    assert [x for x in home.view()["misses"] if x["label"] == "knock" and x not in before] == []


def test_the_controls_work_by_keyboard_and_say_why(page, home, doorbell):
    page.find('#sounds [data-key="telephone"] .sound').send_keys(Keys.ENTER)
    page.shows("#why", "below its threshold")
    webdriver.ActionChains(page).send_keys(Keys.TAB, Keys.END).perform()
    page.shows("#toast", "Saved. The threshold of Telephone is 0.99")
    page.shows("#why", "0.99")
    page.does("#reset", "Saved")
    until(lambda: page.of("#threshold", SLIDER) != [["0.99", "0.99"]])  # though it had the focus

    page.choose("door")
    page.does("#mute", "Door is muted")
    page.choose("doorbell")
    page.does("#unmute", "Doorbell is reported again")
    home.play(doorbell, 2)
    painted = "new Set(e.getContext('2d').getImageData(0, 0, 500, 64).data).size"
    until(lambda: page.of("#spectrogram", painted)[0] > 100)
    reasons = {"knock": "it is muted", "doorbell": "long enough", "human": "only together"}
    reasons |= {"fan": "switched off", "co_alarm": "rhythm", "fire_alarm": "as Smoke alarm"}
    for label, words in reasons.items():
        until(lambda x=label, y=words: y in home.view(f"label={x}")["why"])
    home.post("mute", label="door", muted=False)


def test_a_muted_bark_is_not_reported_as_a_dog(page, home, barks):
    before = home.hears(barks).count("dog")
    page.choose("bark")
    page.does("#mute", "Bark is muted")
    after = home.hears(barks)
    home.post("mute", label="bark", muted=False)
    assert "bark" not in after
    assert after.count("dog") < before


def test_one_clip_plays_at_a_time_and_yesterday_is_dated(page, home, knock, doorbell):
    home.hears(np.concatenate([doorbell, knock]))
    page.execute_script("player.loop = true")
    for name in ("Knock", "Doorbell"):
        page.click(f'[aria-label^="Play: Door > {name}"]')
        page.find(f'[aria-label^="Stop: Door > {name}"]')
        until(lambda: page.execute_script("return player.currentTime > 0"))
        assert page.text("#events").count("Stop") == 1
    page.click('[aria-label^="Stop"]')
    page.lacks("#events", "Stop")
    assert page.execute_script("return player.paused")

    page.skip_time(86_400)
    until(lambda: all(re.search("[A-Z][a-z]+", x) for x in page.of("#events time", "e.innerText")))


def test_a_phone_cuts_no_name_off(page):
    page.emulate(320, 700)
    page.click("#all")
    page.shows("#sounds", "Civil defense siren")
    assert not any(page.of("html, .name", "e.scrollWidth > e.clientWidth"))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_an_error_is_readable_and_in_the_pages_own_words(page, scheme):
    page.emulate(scheme=scheme)
    page.click("#teach-now")
    page.find("#name").send_keys("smoke alarm", Keys.ENTER)
    page.shows("#teach-error", "Smoke alarm is built in", "make it a kind of Smoke alarm.")
    assert page.contrast("#teach-error", "#teach") >= 4.5


def test_a_wrong_address_shows_a_sentence(page, home):
    page.open(f"{home.url}nowhere")
    assert page.text("body").strip() == "There is no such page."
    body = ask(home, "/api/threshold", '{"threshold": []}', **{"Content-Type": "application/json"})
    assert json.loads(body[1])["error"] == "The request was not understood; reload the page."


def test_the_bedside_flashes_for_the_door_and_for_an_alarm(page, home, doorbell, alarm):
    page.click("#to-bedside")
    page.shows("#awake", "The screen stays awake")
    page.shows("#bedside-text", "Listening")
    assert ground(page, "#bedside") == "rgb(0, 0, 0)"
    home.hears(doorbell)
    page.shows("#bedside.door.flash", "Doorbell in Hall")
    home.hears(alarm, "Garden")
    page.refresh()
    page.shows("#bedside.alarm.flash", "Smoke alarm in Garden")
    assert page.of("#bedside", "[e.offsetWidth, e.offsetHeight]") == [[1200, 900]]

    grounds = page.execute_script("""
        const [flash] = bedside.getAnimations();
        return Array.from({length: 300}, (_, i) => {
          flash.currentTime = 10 * i;
          return getComputedStyle(bedside).backgroundColor;
        });""")
    changes = np.count_nonzero(np.array(grounds[1:]) != grounds[:-1])
    assert 1 <= changes / 2 < 3 * 3  # flashes in those three seconds

    page.emulate(motion="reduce")
    until(lambda: page.of("#bedside", "e.getAnimations().length") == [0])
    assert ground(page, "#bedside") == "rgb(255, 255, 255)"
    assert page.contrast("#bedside-title", "#bedside") >= 4.5
    page.click("#bedside-dismiss")
    page.lacks("#bedside", "Smoke alarm")
    page.click("#bedside-leave")
    page.shows("#events", "Doorbell")
