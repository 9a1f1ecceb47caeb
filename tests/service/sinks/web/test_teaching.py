"""Teaching and marking from the page, in Chromium against one running daemon."""

import csv
import io
from contextlib import closing

import pytest
from selenium.webdriver.support.select import Select

from edge_aec import Model
from edge_aec.fewshot.enrolment import sounds_of
from tests.helpers import run, until
from tests.homes import TUNE, chime, recording, warble
from tests.rig.servers import Mosquitto, Subscriber
from tests.service.sinks.web.rig import Home


@pytest.fixture(scope="module")
def home(tmp_path_factory, chromium):
    folder = tmp_path_factory.mktemp("home")
    broker = Mosquitto(folder)
    try:
        with closing(Home(folder)) as home:
            home.seen = Subscriber(broker.start())
            home.start("--history", "--mqtt", broker.url)
            yield home
    finally:
        broker.kill()


def stored(home):
    return sounds_of(Model.load(home.folder / "state/taught.tflite"))


def add_take(page, home, sound, seed, *words, name=None, parent=None):
    home.play(8, recording(sound, seed))
    page.catch_up()
    page.click("#teach-now")
    if name:
        page.find("#name").send_keys(name)
    if parent:
        Select(page.find("#parent")).select_by_value(parent)
    return page.does("#teach .primary", *words)


def teach_quickly(home, name, sound):
    for seed in range(3):
        home.play(8, recording(sound, seed))
        home.post("teach", name=name, until=home.view()["seconds"])


def test_a_mark_says_what_was_checked_leaves_the_diary_and_is_undone(page, home, knock):
    """It comes first: later, the rooms are fed too far ahead of real time for the history."""

    def report(*flags):
        return run("report", "--config", home.config, "--source", "Hall", *flags).stdout

    def knocks():
        rows = list(csv.DictReader(io.StringIO(report("--labels", "knock", "--format", "csv"))))
        days = sum(int(x["events"]) for x in rows if x["record"] == "day")
        return days, sum(x["record"] == "wrong" for x in rows)

    assert home.hears(knock).count("knock") == 1
    page.click('[aria-label^="Wrong: Door > Knock"]')
    assert "at every source" in page.switch_to.alert.text
    page.switch_to.alert.accept()
    page.shows("#toast", "Reports leave it out", "at every source", "like it may still be")
    assert "Tried again, that recording is not reported" in page.text("#toast")
    assert "knock" not in home.hears(knock, "Garden")
    assert knocks() == (0, 1)
    page.shows("#taught", "Knock 1 marked as wrong")

    page.does('[aria-label^="Undo: Door > Knock"]', "undone", "count it again")
    assert "knock" not in stored(home)
    assert "knock" in home.hears(knock, "Garden")
    assert "1 event in 1 episode," in report("--labels", "knock")


def test_a_bad_take_is_played_and_removed_and_the_good_ones_stay(page, home):
    lesson = '#taught [data-key="script"]'
    add_take(page, home, warble(), 0, "has 1 of the 3", name="<script>", parent="appliance")
    add_take(page, home, chime(TUNE), 1, "has 2 of the 3")
    add_take(page, home, warble(), 2)
    add_take(page, home, warble(), 3, "Take 2", "unlike", "remove it")
    page.shows(lesson, "4 takes", "unlike")
    page.execute_script("player.loop = true")
    page.click(f'{lesson} [aria-label^="Play: Take 2"]')
    until(lambda: page.execute_script("return player.currentTime > 0"))
    page.does(f'{lesson} [aria-label^="Remove: Take 2"]', "taught, from 3 takes", confirm=True)
    assert [x.name[:6] for x in stored(home)["script"].examples] == ["Take 1", "Take 3", "Take 4"]

    assert home.hears(recording(warble(), 30)).count("script") == 1
    page.shows("#events", "Appliance > <script>")
    assert len(page.find_elements("css selector", "script")) == 1
    until(lambda: "ON" in home.seen.said("edge-aec/home/hall/sound/script"))
    device = "homeassistant/device/edge_aec_home/hall/config"
    assert home.seen.json(device)[-1]["components"]["sound_script"]["name"] == "<script>"

    page.does(f'{lesson} [aria-label^="Remove: Take 1"]', "has 2 of the 3", "keeps", confirm=True)
    assert len(stored(home)["script"].examples) == 3
    add_take(page, home, warble(), 4, "taught, from 3 takes")
    assert [x.name[:6] for x in stored(home)["script"].examples] == ["Take 3", "Take 4", "Take 5"]

    # A second sound starts afresh, once the page has seen that the first has no obstacle left.
    until(lambda: "keeps" not in page.of(lesson, "e.textContent")[0])
    page.click("#teach-now")
    assert page.of("#name, #parent", "e.value") == ["", ""]
    page.find("#name").send_keys("<script>")
    assert page.of("#parent", "e.value") == ["appliance"]
    page.find("#name").send_keys(" two")
    assert page.of("#parent", "e.value") == [""]
    page.click("#cancel")
    page.does(f"{lesson} .forget", "forgotten", confirm=True)
    until(lambda: "sound_script" not in home.seen.latest[device])


def test_a_sound_that_was_muted_and_forgotten_fires_when_taught_again(page, home):
    teach_quickly(home, "Buzzer", warble())
    page.choose("buzzer")
    page.does("#mute", "Buzzer is muted")
    assert "buzzer" not in home.hears(recording(warble(), 30))
    page.of('#taught [data-key="buzzer"] details', "e.open = true")
    page.does('#taught [data-key="buzzer"] .forget', "forgotten", confirm=True)
    teach_quickly(home, "Buzzer", warble())
    assert "buzzer" in home.hears(recording(warble(), 30))
    home.post("forget", label="buzzer")


def test_a_mark_that_does_not_help_says_so_and_undo_leaves_the_takes(page, home, knock):
    teach_quickly(home, "Buzzer", warble())
    home.post("threshold", label="buzzer", threshold=1e-15)  # so that anything is mistaken for it
    home.play(knock, 1)
    wrong = '[aria-label^="Wrong: Buzzer"]'
    page.does(wrong, "counts against Buzzer", "that recording is still reported", confirm=True)
    home.post("threshold", label="buzzer")
    assert len(stored(home)["buzzer"].counter_examples) == 1
    page.does('[aria-label^="Undo: Buzzer"]', "no longer counts")
    sound = stored(home)["buzzer"]
    assert (len(sound.examples), sound.counter_examples) == (3, ())
    home.post("forget", label="buzzer")


def test_a_false_alarm_is_marked_but_nothing_is_learnt(page, home, alarm):
    home.hears(alarm)
    wrong = '[aria-label^="Wrong: Alarm > Smoke alarm"]'
    page.does(wrong, "Reports leave it out", "Nothing is learnt", confirm=True)
    assert "smoke_alarm" in home.hears(alarm)
