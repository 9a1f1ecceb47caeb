"""The page in Chromium while its daemon stops, changes and comes back."""

import json
import resource
import shutil
import signal

from selenium.webdriver import Keys

from edge_aec.service.proofs import ProofStore
from tests.helpers import ROOT, listening, until
from tests.rig.servers import free_port
from tests.service.daemons import ask
from tests.service.sinks.web.rig import TABLET

TOKEN = "sixteen-characters-or-more"


def test_an_upgrade_a_full_disk_a_power_cut_and_other_sources(browser, new_home, alarm, knock):
    home = new_home
    home.state.mkdir(parents=True)
    shutil.copy(ROOT / "tests/stored/controls-1-muted-alarm.json", home.state / "controls.json")
    proofs = ProofStore(home.state / "proofs.json")
    proofs.note("alarm", "Kitchen", True, "heard after 6 s")
    proofs.note("alarm", "Kitchen", False, "not heard")
    home.start("--history", "--clips", "knock", rooms=["Main", "Garden"])
    browser.open(home.url)
    browser.shows("#proofs", "Kitchen", "Failed, and last passed", "not heard")
    browser.shows("#limits", "Alarm is snoozed in Main until")
    browser.does("#limits button", "Alarm is reported again")
    home.post("mute", label="knock", muted=False)
    assert {"smoke_alarm", "knock"} <= {*home.hears(alarm, "Main"), *home.hears(knock, "Main")}
    browser.does('[aria-label^="Wrong: Alarm"]', "Reports leave it out", confirm=True)

    browser.choose("telephone")
    process = home.daemon.process
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    browser.find("#threshold").send_keys(Keys.END)
    browser.shows("#detail-error", "Not saved", "is 0.99", "cannot be written")
    browser.shows("#banner.fault", "cannot be written")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    browser.shows("#banner", "Listening")

    process.send_signal(signal.SIGKILL)
    browser.shows("#banner.fault", "Not connected")
    browser.find("#threshold").send_keys(Keys.HOME)
    browser.shows("#detail-error", "Not changed. Not connected")
    assert browser.of("#threshold", "e.value") == ["0.99"]
    browser.skip_time(60)

    home.start("--history", rooms=["Main"])
    browser.shows("#notices", "Smoke alarm in Main", "stopped without warning", "not connected for")
    browser.shows("#events", "Marked as wrong")
    view = home.view()
    assert {x["label"]: x["threshold"] for x in view["sounds"]}["telephone"] == 0.99
    (onset,) = (x["onset"] for x in view["events"] if x["playable"])
    assert ask(home, f"/api/clip?label=knock&onset={onset}")[1][:4] == b"RIFF"
    home.dismiss_all()
    home.daemon.stop()

    path = home.state / "notices.json"
    stored = json.loads(path.read_text())
    path.write_text(json.dumps(stored | {"saved": stored["saved"] - 3 * 3_600_000}))
    home.start("--labels", "bark", "--webhook", f"http://127.0.0.1:{free_port()}", rooms=["Porch"])
    browser.shows("#source", "Porch")
    browser.shows("#notices", "was not running for 3 hours")
    assert "without warning" not in browser.text("#notices")
    browser.shows("#limits", "leaves out these alarms in Porch: Smoke alarm")
    browser.shows("#proofs", "Never tested")
    home.daemon.logs("the labels leave out smoke_alarm")


def test_a_tablet_over_plain_http_and_another_token(browser, new_home):
    home = new_home
    options = {"rooms": ["Hall"], "more": f'[web]\nhosts = ["{TABLET}"]'}
    home.start(token=TOKEN, **options)
    browser.open(f"http://me:{TOKEN}@{TABLET}:{home.port}/#bedside")
    browser.shows("#awake.warning", "cannot keep the screen awake over plain HTTP", "timeout")
    browser.shows("#bedside-text", "Listening")
    home.daemon.stop()
    browser.shows("#bedside-text", "Not connected")
    browser.skip_time(30)
    browser.shows("#bedside.deaf", "Not listening")
    home.start(token=TOKEN[::-1], **options)
    browser.shows("#bedside-text", "another token", "Reload this page")
    browser.open(f"http://me:{TOKEN[::-1]}@{TABLET}:{home.port}/")
    browser.shows("#banner", "Listening")


def test_a_microphone_keeps_its_controls_however_it_is_named(browser, usb, scene):
    usb.plug_in("Mic", 1, scene[:8000])
    usb.plug_in("Other", 2, scene[:8000])
    port = free_port()
    for device, state in ("hw:1", "on"), ("0", "muted"), ("hw:2", "on"):
        with listening("--device", device, "--web", port, env=usb.env) as daemon:
            daemon.logs("the page is at")
            browser.open(f"http://127.0.0.1:{port}/")
            browser.choose("knock")
            until(lambda x=state: browser.of(f'[data-key="knock"] .sound.{x}', "1"))
            if device == "hw:1":
                browser.does("#mute", "Saved")
            daemon.stop()
