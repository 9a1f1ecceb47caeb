"""Real servers on loopback: Mosquitto, MediaMTX, ntfy and Home Assistant, and a small HTTP one."""

import json
import socket
import subprocess
import threading
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import paho.mqtt.client as paho
import pytest

from tests.helpers import ROOT, Lines, until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def installed(program):
    if not (path := ROOT / ".rig" / program).exists():
        pytest.skip(f"needs {path.name}, which scripts/test installs if there is a micromamba")
    return path


class Server:
    """Can be started again on the same port."""

    process = None

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command(), cwd=self.folder, **quiet)
        until(self._answers, pause=0.005)
        return self

    def _answers(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Mosquitto(Server):
    """It forgets everything when it is killed."""

    settings = "allow_anonymous true"

    @property
    def url(self):
        return f"mqtt://127.0.0.1:{self.port}"

    def command(self):
        config = self.folder / "mosquitto.conf"
        config.write_text(f"user root\nlistener {self.port} 127.0.0.1\n{self.settings}\n")
        return ["/usr/sbin/mosquitto", "-c", config]


class Subscriber:
    """Hears every topic. With a `session`, it comes back and gets what the broker kept for it."""

    def __init__(self, broker, session=""):
        self.messages = []
        self.latest = {}
        subscribed = threading.Event()
        self.client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            session,
            clean_session=not session,
            reconnect_on_failure=bool(session),
        )
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.on_message = self._note
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.connect("127.0.0.1", broker.port)
        self.client.subscribe("#", 1)
        self.client.loop_start()
        assert subscribed.wait(10)

    def _note(self, _client, _data, message):
        self.latest[message.topic] = message.payload.decode()
        self.messages.append((message.topic, message.payload.decode()))

    def said(self, topic):
        return [text for name, text in self.messages if name == topic]

    def json(self, topic):
        return [json.loads(text) for text in self.said(topic) if text]

    def wait(self, topic, text, seconds=30):
        until(lambda: self.latest.get(topic) == text, seconds)


class Camera(Server):
    """An RTSP server with a password, fed by FFmpeg."""

    PASSWORD = "hunter2!x"

    def url(self, path):
        return f"rtsp://viewer:{self.PASSWORD}@127.0.0.1:{self.port}/{path}"

    def command(self):
        user = {"user": "viewer", "pass": self.PASSWORD}
        user["permissions"] = [{"action": "publish"}, {"action": "read"}]
        config = {"rtspAddress": f"127.0.0.1:{self.port}", "rtspTransports": ["tcp"]}
        config |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)
        config |= {"logDestinations": ["file"], "logFile": "mediamtx.log"}
        config |= {"authInternalUsers": [user], "paths": {"all_others": {}}}
        (self.folder / "mediamtx.yml").write_text(json.dumps(config))
        return [installed("mediamtx/bin/mediamtx"), "mediamtx.yml"]

    @contextmanager
    def sending(self, recording, path, options):
        command = [
            "ffmpeg",
            "-nostdin",
            "-v",
            "quiet",
            "-re",
            "-stream_loop",
            "-1",
            "-i",
            recording,
        ]
        command += [*options.split(), "-f", "rtsp", "-rtsp_transport", "tcp", self.url(path)]
        with subprocess.Popen(command) as sender:
            try:
                yield sender
            finally:
                sender.kill()


class Ntfy(Server):
    """It keeps its messages in memory."""

    TOPIC = "s3cret-topic"

    @property
    def url(self):
        return f"ntfy://127.0.0.1:{self.port}/{self.TOPIC}"

    def command(self):
        (self.folder / "ntfy.yml").write_text("visitor-request-limit-burst: 100000\n")
        address = f"127.0.0.1:{self.port}"
        return [installed("ntfy/bin/ntfy"), "serve", "-c", "ntfy.yml", "--listen-http", address]

    def messages(self):
        address = f"http://127.0.0.1:{self.port}/{self.TOPIC}/json?poll=1"
        with urllib.request.urlopen(address, timeout=10) as answer:
            return [json.loads(line) for line in answer]

    def wait(self, words, seconds=40):
        """Return the first message with these words."""
        return until(lambda: [x for x in self.messages() if words in x["message"]], seconds, 0.1)[0]


class HomeAssistant:
    """Its Core with the MQTT and phone integrations, and the automations in `folder`."""

    def __init__(self, folder, broker):
        self._folder = folder
        self._broker = broker
        self.process = None
        self._python = installed("home-assistant/bin/python")
        self.log = folder / "log.txt"

    def start(self):
        script = Path(__file__).with_name("home_assistant.py")
        command = [
            self._python,
            "-P",
            script,
            self._folder,
            str(self._broker.port),
            str(free_port()),
        ]
        with self.log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self.process = subprocess.Popen(command, text=True, **pipes)
        self.lines = Lines(self.process.stdout)

    def stop(self):
        if self.process:
            self.process.stdin.close()
            self.process.wait(60)

    def call(self, domain, service, **data):
        before = len(self._said("done"))
        print(json.dumps([domain, service, data]), file=self.process.stdin, flush=True)
        until(lambda: len(self._said("done")) > before, 120)

    def devices(self):
        """Each one's `id`, `link` and `entities`, by name. An entity is True if it is enabled."""
        self.call("rig", "list_devices")
        return self._said("devices")[-1]

    def _said(self, key):
        return [line[key] for line in self.lines.json() if key in line]

    def changes(self, entity):
        return [line for line in self.lines.json() if line.get("entity") == entity]

    def wait(self, entity, state, seconds=60):
        until(lambda: [x["state"] for x in self.changes(entity)[-1:]] == [state], seconds)


@contextmanager
def http_server(answer, tls=None):
    """Yields its address. `answer` is given each request's handler."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(OSError):  # the client has gone
                answer(self)

        do_POST = do_GET

        def reply(self, code, body=None):
            self.send_response(code)
            if body is not None:
                self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body or b"")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def certificate(folder):
    """A self-signed one for 127.0.0.1, and its key."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -out cert.pem -keyout key.pem"
    names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {names}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
