"""A real Chromium, and a daemon with rooms whose audio a test can feed faster than real time."""

import json
import os
import subprocess
import threading
from contextlib import suppress

import numpy as np
from selenium import webdriver
from selenium.common import WebDriverException

from tests.helpers import COMMAND, Daemon, unread_bytes, until
from tests.rig.servers import free_port
from tests.service.daemons import ask

TABLET = "tablet.test"  # leads to loopback, but is no secure origin


class Browser(webdriver.Chrome):
    def __init__(self, driver):
        options = webdriver.ChromeOptions()
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update no-proxy-server lang=en-GB mute-audio"
        for flag in [*flags.split(), *["no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(f"--{flag}")
        rules = f"MAP {TABLET} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        options.add_argument(f"--host-resolver-rules={rules}")
        super().__init__(options, webdriver.ChromeService(driver))

    def open(self, url):
        self.get("about:blank")
        self.get(url)

    def emulate(self, width=1200, height=900, scheme="light", motion="no-preference"):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        media = {"prefers-color-scheme": scheme, "prefers-reduced-motion": motion}
        features = [{"name": name, "value": value} for name, value in media.items()]
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def of(self, css, expression):
        """The value of an expression for each visible element `e` that matches."""
        found = "[...document.querySelectorAll(arguments[0])].filter((e) => e.checkVisibility())"
        return self.execute_script(f"return {found}.map((e) => {expression})", css)

    def text(self, css):
        return "\n".join(self.of(css, "e.innerText"))

    def shows(self, css, *words):
        try:
            until(lambda: all(x in text for text in [self.text(css)] for x in words), pause=0.1)
        except AssertionError:
            raise AssertionError(f"{css} shows {self.text(css)!r}, not {words}") from None

    def lacks(self, css, words):
        until(lambda: words not in self.text(css), pause=0.1)

    def find(self, css):
        return until(lambda: self.of(css, "e"), pause=0.1)[0]

    def click(self, css, confirm=False):
        def clicked():
            with suppress(WebDriverException):  # its row has moved, or was replaced
                element = self.find(css)
                self.execute_script("arguments[0].scrollIntoView({block: 'end'})", element)
                element.click()
                return True

        until(clicked, pause=0.1)
        if confirm:
            self.switch_to.alert.accept()

    def does(self, css, *words, confirm=False):
        """Click, and return the message that follows, which must hold these words."""
        self.execute_script("toast.textContent = ''")
        self.click(css, confirm)
        until(lambda: self.text("#toast"), 60, 0.1)
        self.shows("#toast", *words)
        return self.text("#toast")

    def choose(self, label):
        """Open a sound's controls, by keyboard: until then its row can move with the scores."""
        self.find(f'#sounds [data-key="{label}"] .sound').send_keys(webdriver.Keys.ENTER)
        self.find(f'#sounds [data-key="{label}"] #detail')
        self.lacks("#why", "…")

    def catch_up(self):
        """Wait until it shows a view that was asked for after now."""
        self.execute_script("performance.clearResourceTimings()")
        polls = "return performance.getEntriesByType('resource').length"
        until(lambda: self.execute_script(polls) >= 3, pause=0.1)

    def skip_time(self, seconds):
        self.execute_script(f"const now = Date.now; Date.now = () => now() + {1000 * seconds}")

    def contrast(self, css, ground):
        def luminance(colour):
            shares = np.array(colour[4:-1].split(","), float) / 255
            linear = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)
            return linear @ [0.2126, 0.7152, 0.0722] + 0.05

        ink = self.of(css, "getComputedStyle(e).color")[0]
        paper = self.of(ground, "getComputedStyle(e).backgroundColor")[0]
        dark, light = sorted(map(luminance, (ink, paper)))
        return light / dark


class Room:
    """A named pipe. Between sounds it trickles hiss, enough that the source does not stall."""

    def __init__(self, path):
        os.mkfifo(path)
        self.level = 1e-3  # None stops the audio
        self._pipe = open(os.open(path, os.O_RDWR), "wb")  # noqa: SIM115
        self._rng = np.random.default_rng(0)
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._trickle, daemon=True)
        self._thread.start()

    def _trickle(self):
        while not self._closed.wait(0.4):
            if self.level and not unread_bytes(self._pipe):
                self.feed(0.16)

    def feed(self, *parts):
        """Each part is samples, or seconds of hiss. Returns when the daemon has read them."""
        with self._lock:
            for part in parts:
                samples = part
                if np.isscalar(part):
                    samples = (self.level or 0) * self._rng.standard_normal(round(16_000 * part))
                self._pipe.write((samples * 32767).round().astype("<i2").tobytes())
            self._pipe.flush()

    def close(self):
        self._closed.set()
        self._thread.join()
        self._pipe.close()


class Home:
    """A daemon that can be restarted on the same port and state folder."""

    def __init__(self, folder):
        self.folder = folder
        self.state = folder / "state/home"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        self.rooms = {}
        self.daemon = None
        self.headers = {}

    def start(self, *flags, rooms=("Hall", "Garden"), more="", token=None):
        config = f'name = "home"\nstate_folder = "{self.folder}/state"\n{more}\n'
        for name in rooms:
            self.rooms[name] = self.rooms.get(name) or Room(self.folder / name)
            config += f'[sources.{name}]\ninput = "{self.folder / name}"\nrate = 16000\n'
        self.config = self.folder / "config.toml"
        self.config.write_text(config)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        arguments = "--config", self.config, "--web", self.port, "--format", "jsonl", *flags
        process = subprocess.Popen(
            [*COMMAND, "listen", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | ({"EDGE_AEC_WEB_TOKEN": token} if token else {}),
        )
        self.daemon = Daemon(process)
        self.daemon.logs("the page is at")
        until(lambda: all(x["hearing"] for x in self.view()["sources"]))

    def view(self, query=""):
        return json.loads(ask(self, f"/api/live?{query}", **self.headers)[1])

    def post(self, action, **fields):
        headers = self.headers | {"Content-Type": "application/json"}
        status, body = ask(self, f"/api/{action}", json.dumps(fields), **headers)
        assert status == 200, body

    def play(self, *parts, room="Hall"):
        """Feed audio, and wait until it is decoded and a little more besides."""
        before = self.view(f"source={room}")["seconds"]
        seconds = sum(x if np.isscalar(x) else len(x) / 16_000 for x in parts)
        self.rooms[room].feed(*parts)
        until(lambda: not unread_bytes(self.rooms[room]._pipe))
        until(lambda: self.view(f"source={room}")["seconds"] >= before + seconds, pause=0.1)

    def hears(self, samples, room="Hall"):
        """Play a sound until its events have ended, and return the labels that started."""
        self.catch_up()
        before = len(self.daemon.out)
        self.play(1, samples, 12, room=room)
        self.catch_up()
        return [x["label"] for x in self.daemon.out.json()[before:] if x["kind"] == "start"]

    def catch_up(self):
        """Wait until stdout has every start that the page's timeline has counted."""
        lines = ask(self, "/metrics", **self.headers)[1].decode().splitlines()
        count = sum(float(x.split()[-1]) for x in lines if x.startswith("edge_aec_events_total"))
        until(lambda: sum(x["kind"] == "start" for x in self.daemon.out.json()) >= count)

    def dismiss_all(self):
        self.post("dismiss", ids=[x["id"] for x in self.view()["notices"]])

    def close(self):
        if self.daemon:
            self.daemon.process.kill()
            self.daemon.process.wait()
            print(*self.daemon.log, sep="")
            assert "Traceback" not in "".join(self.daemon.log)
        for room in self.rooms.values():
            room.close()
