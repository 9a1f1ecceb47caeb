"""Cameras with habits of their own, and the secrets in their addresses."""

import base64
import json
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest
import soundfile

import edge_aec
from edge_aec import NetworkStream
from edge_aec.config import Config
from edge_aec.history import database
from edge_aec.ontology import slug
from edge_aec.service import identity
from edge_aec.service.state import daemon_name
from edge_aec.utils import urls
from tests.helpers import ROOT, listening, run, started, until
from tests.rig.servers import Camera, Subscriber, certificate, free_port, http_server

VIDEO = "-f lavfi -i color=s=32x32:r=5 -c:v libx264 -preset ultrafast -g 5"


class SecureCamera(Camera):
    """Also serves RTSPS and RTMP."""

    def command(self):
        command = super().command()
        self.certificate, key = certificate(self.folder)
        self.tls_port = free_port()
        self.rtmp_port = free_port()
        config = json.loads((path := self.folder / "mediamtx.yml").read_text())
        config |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
        config |= {"rtspServerCert": str(self.certificate), "rtspServerKey": str(key)}
        config |= {"rtmp": True, "rtmpAddress": f"127.0.0.1:{self.rtmp_port}"}
        path.write_text(json.dumps(config))
        return command


@pytest.fixture(scope="module")
def recording(alarm, tmp_path_factory):
    """An alarm in opposite phase."""
    path = tmp_path_factory.mktemp("camera") / "alarm.wav"
    soundfile.write(path, np.stack([alarm, -alarm], axis=1), 16_000)
    return path


@pytest.fixture(scope="module")
def camera(recording):
    server = SecureCamera(recording.parent)
    try:
        with server.start().sending(recording, "live/s3cret", f"{VIDEO} -c:a aac"):
            until(lambda: "2 tracks" in (server.folder / "mediamtx.log").read_text())
            yield server
    finally:
        server.kill()


def first_alarm(source):
    with closing(edge_aec.listen(source, duration=30)) as events:
        return next(event for event in events if event.label == "alarm")


def encoded(arguments):
    return subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", *arguments.split(), "-"])


def test_rtmp(camera):
    login = f"user=viewer&pass={camera.PASSWORD}"
    event = first_alarm(f"rtmp://127.0.0.1:{camera.rtmp_port}/live/s3cret?{login}")
    assert "s3cret" not in repr(event)


def test_rtsps_trusts_the_systems_authorities(camera, monkeypatch):
    url = camera.url("live/s3cret").replace("rtsp", "rtsps")
    url = url.replace(str(camera.port), str(camera.tls_port))
    with pytest.raises(edge_aec.AudioError, match="certificate"):
        first_alarm(url)
    monkeypatch.setenv("SSL_CERT_FILE", str(camera.certificate))
    assert first_alarm(url)


def test_https_trusts_the_systems_authorities(recording, tmp_path, monkeypatch):
    files = certificate(tmp_path)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*files)
    monkeypatch.setenv("SSL_CERT_FILE", str(files[0]))
    with http_server(lambda request: request.reply(200, recording.read_bytes()), tls) as url:
        assert first_alarm(url)


@contextmanager
def needing_video(camera):
    """Yield the port of a relay that passes no media unless both tracks were set up."""

    class Relay(socketserver.BaseRequestHandler):
        setups = 0
        is_muted = False

        def handle(self):
            with socket.create_connection(("127.0.0.1", camera.port)) as server, suppress(OSError):
                threading.Thread(target=self.answer, args=[server], daemon=True).start()
                while data := self.request.recv(65_536):
                    self.setups += data.count(b"SETUP ")
                    server.sendall(data)

        def answer(self, server):
            with suppress(OSError):
                while data := server.recv(65_536):
                    if self.setups > 1:
                        self.request.sendall(data)
                    elif not self.is_muted:
                        reply, media, _ = data.partition(b"$")
                        self.is_muted = bool(media)
                        self.request.sendall(reply)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


def test_a_camera_that_sends_audio_only_with_its_video(camera):
    with needing_video(camera) as port:
        assert first_alarm(camera.url("live/s3cret").replace(str(camera.port), str(port)))


@pytest.mark.parametrize("delay", [0.8, 4])
def test_http_flv_whose_audio_starts_late(recording, delay):
    inputs = f"-f lavfi -t 12 -i color=s=32x32:r=25 -itsoffset {delay} -i {recording}"
    body = encoded(f"{inputs} -c:a aac -f flv")
    with http_server(lambda request: request.reply(200) or request.wfile.write(body)) as url:
        assert first_alarm(url)


def test_a_gap_in_a_cameras_timestamps_is_lost_audio(recording):
    body = encoded(rf"-i {recording} -af asetpts=PTS+gte(T\,4)*2/TB -c:a aac -f flv")
    with http_server(lambda request: request.reply(200, body)) as url:
        lost = sum(block.dropped / block.rate for block in NetworkStream(url).blocks(0.16))
    assert lost == pytest.approx(2, abs=0.01)


def test_one_channel_of_a_camera(alarm, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", np.stack([0 * alarm, alarm], axis=1), 16_000)
    with http_server(lambda request: request.reply(200, path.read_bytes())) as url:
        assert edge_aec.detect(NetworkStream(url, channel=1)) == []
        assert "alarm" in started(edge_aec.detect(NetworkStream(url, channel=2)))


@pytest.mark.parametrize(
    ("typed", "password"),
    [(x, x) for x in ("x?y=z/1", "Pass%41word", "p%40ss", "100%", "a+b@c#d")]
    + [("p%40ss", "p@ss"), ("Pass%41word", "PassAword")],
)
def test_passwords_as_people_paste_them(recording, typed, password):
    def answer(request):
        login = base64.b64encode(f"me:{password}".encode()).decode()
        if request.headers["Authorization"] == f"Basic {login}":
            return request.reply(200, recording.read_bytes())
        request.send_response(401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        return request.end_headers()

    with http_server(answer) as url:
        assert first_alarm(url.replace("://", f"://me:{typed}@") + "/audio")


def test_a_password_in_the_query_arrives_as_typed(recording):
    def answer(request):
        is_right = request.path == "/flv?user=me&password=p@ss"
        request.reply(200 if is_right else 403, recording.read_bytes())

    with http_server(answer) as url:
        assert first_alarm(f"{url}/flv?user=me&password=p@ss")


@pytest.mark.parametrize("text", ["rtsp://admin:12?y=z@cam/live", "rtsp://cam/a?password=p#ss"])
def test_an_address_with_two_readings_is_refused(text):
    with pytest.raises(edge_aec.ConfigError, match=r"as %(40|23)"):
        urls.parse(text, ("rtsp",))


def test_names_hide_the_path_and_keep_cameras_apart():
    paths = "s3cret", "s3cret2", "s3cret?channel=1", "s3cret?channel=2"
    names = {NetworkStream(f"rtsp://me:pw@cam:7447/{path}").name for path in paths}
    assert len(names) == len(paths)
    assert all(x.startswith("rtsp://cam:7447#") and "s3cret" not in x for x in names)
    assert len({NetworkStream(f"http://cam/flv?password={x}&n=1").name for x in "ab"}) == 1
    assert "s3cret" not in urls.scrub("unrecognized arguments: rtsp://cam/s3cret")


def test_what_was_stored_under_a_cameras_path_carries_over(camera, broker, state):
    """Release 0.3.0 named this source by its path, and the daemon by a digest of that name."""
    old = f"rtsp://127.0.0.1:{camera.port}/live/s3cret"
    node = slug(daemon_name(Config(), old))
    (state / node).mkdir(parents=True)
    (state / node / "controls.json").write_text('{"sources": {"main": {"muted": ["knock"]}}}')
    left_open = json.loads((ROOT / "tests/stored/open-1.json").read_text())
    left_open["events"] = [event | {"source": old} for event in left_open["events"]]
    (state / node / "open.json").write_text(json.dumps(left_open))
    onset = round(1000 * time.time()) - 60_000
    with closing(database.open_to_write(state / "history.sqlite")) as history, history:
        history.execute("INSERT INTO sounds VALUES (1, ?, 'bark', 'dog', 'Bark')", [old])
        history.execute("INSERT INTO events VALUES (1, ?, 500, 0.9, NULL, NULL)", [onset])
        history.execute("INSERT INTO listening VALUES (?, ?, ?, 'bark')", [old, onset, onset + 900])
    seen = Subscriber(broker.start())
    url = camera.url("live/s3cret")
    with listening("--input", url, "--mqtt", broker.url, "--history") as daemon:
        seen.wait(f"edge-aec/{node}/main/mute/knock", "ON")
        seen.wait(f"edge-aec/{node}/main/sound/alarm", "ON")
        daemon.stop()
    with database.reading(state / "history.sqlite") as history:
        query = "SELECT source FROM sounds JOIN events ON id = sound WHERE label = 'bark'"
        assert history.execute(query).fetchall() == [(NetworkStream(url).name,)]
        assert "s3cret" not in repr([*history.iterdump(), seen.messages, daemon.log, daemon.out])


def test_cameras_that_differ_only_in_their_query_get_daemons_of_their_own():
    config = Config(webhooks=["http://127.0.0.1/"])
    cameras = [NetworkStream(f"rtsp://cam/live?channel={number}") for number in (1, 2)]
    for stream in cameras:
        identity.claim(config, stream)
    first, second = (identity.name_of(config, stream) for stream in cameras)
    assert second != first == daemon_name(config, "rtsp://cam/live")


def test_doctor_judges_what_the_detector_gets(recording):
    assert "level" in (lines := run("doctor", "--input", recording).stdout)
    assert "silence" not in lines
    assert "very quiet" not in lines
