"""Frigate's events, against a mock that answers as the API of Frigate 0.18 does."""

import json
import re
import ssl
import time
from dataclasses import replace

import pytest
import soundfile

from edge_aec.config import FrigateConfig, read_config
from edge_aec.errors import ConfigError, EdgeAecError
from edge_aec.service.sinks.alerts.alert import trial_alert
from edge_aec.service.sinks.alerts.frigate import Frigate
from tests.helpers import assert_one_line, listening, run, until
from tests.rig.servers import Camera, certificate, http_server


class MockFrigate:
    def __init__(self, password=None):
        self.password = password
        self.session = "first"
        self.events = []

    def answer(self, request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        cookie = f"frigate_token={self.session}"
        if request.path == "/api/login":
            request.send_response(200 if body == {"user": "me", "password": self.password} else 401)
            request.send_header("Set-Cookie", f"{cookie}; HttpOnly; Path=/; SameSite=lax")
            request.end_headers()
        elif self.password and request.headers["Cookie"] != cookie:
            request.reply(401)
        elif found := re.fullmatch(r"/api/events/front_door/(\w+)/create", request.path):
            self.events.append(body | {"label": found[1]})
            request.reply(200, b'{"success": true}')
        else:
            request.reply(404)


def test_a_restreamed_doorbell_becomes_an_event(scene, tmp_path):
    soundfile.write(tmp_path / "door.wav", scene[:112_000], 16_000)
    frigate = MockFrigate()
    restream = Camera(tmp_path).start()
    try:
        with (
            http_server(frigate.answer) as url,
            restream.sending(tmp_path / "door.wav", "front_door", "-c:a aac"),
        ):
            (config := tmp_path / "c.toml").write_text(
                f"frigate.url = '{url}'\n"
                f"sources.Porch = {{ input = '{restream.url('front_door')}', "
                "frigate_camera = 'front_door' }\n"
                "rules.Record = { labels = ['doorbell'], frigate = true, ends = true }"
            )
            with listening("--config", config) as daemon:
                daemon.wait("end", "doorbell")
                daemon.stop()
    finally:
        restream.kill()
    (event,) = until(lambda: frigate.events)
    start = next(x for x in daemon.out.json() if x["label"] == "doorbell")
    assert type(lead := event.pop("pre_capture")) is int
    assert lead >= 5
    wanted = {"label": "doorbell", "score": start["score"], "duration": 30}
    assert event == wanted | {"include_recording": True}


def test_logging_in_and_what_is_refused(tmp_path):
    def send(url, camera="front_door", verify=False):
        Frigate(FrigateConfig(url, verify=verify), {"": camera}).send(test, 10)

    test = trial_alert(round(1000 * time.time()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(tmp_path))
    frigate = MockFrigate("p@ss")
    with http_server(frigate.answer, tls) as bare:
        url = bare.replace("://", "://me:p@ss@")
        recipient = Frigate(FrigateConfig(url, verify=False), {"": "front_door"})
        for frigate.session in ("first", "renewed"):
            recipient.send(test, 10)
        hours_ago = trial_alert(round(1000 * (time.time() - 7200)))
        recipient.send(replace(hours_ago, reason="start", label="smoke_alarm"), 10)
        assert [event["label"] for event in frigate.events] == ["test", "test"]
        for arguments, words in (
            ([bare], "give a user and password"),
            ([url.replace("p@ss", "wrong")], "check the user and the password"),
            ([url, "garage"], "a camera called garage"),
            ([url, "front_door", True], "CERTIFICATE_VERIFY_FAILED"),
        ):
            with pytest.raises(EdgeAecError, match=words) as error:
                send(*arguments)
            assert "p@ss" not in str(error.value)


def test_cameras_become_sources(tmp_path):
    def sources(more):
        path.write_text(
            f"frigate = {{ url = 'http://nvr:5000', cameras = ['door', 'yard'] }}\n{more}"
        )
        return {
            x: (y.input, y.frigate_camera, y.labels) for x, y in read_config([path]).sources.items()
        }

    path = tmp_path / "c.toml"
    assert sources("sources.Porch = { frigate_camera = 'door', labels = ['knock'] }") == {
        "Porch": ("rtsp://nvr:8554/door", "door", ["knock"]),
        "yard": ("rtsp://nvr:8554/yard", "yard", None),
    }
    assert sources("sources.Hall = {}")["Hall"] == (None, None, None)
    with pytest.raises(ConfigError, match="rename the source"):
        sources("sources.yard.device = 'hw:1'")
    for text, words in (
        ("", "give its `url`"),
        ("frigate.url = 'http://127.0.0.1:1'", "none of its sources has a camera"),
        ("frigate = { url = 'http://127.0.0.1:1', cameras = ['../x'] }", "cameras"),
    ):
        path.write_text(f"rules.Record.frigate = true\n{text}")
        assert_one_line(run("listen", "--demo", "--config", path), 2, words)
