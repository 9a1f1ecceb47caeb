"""Camera audio, from a real RTSP server and over HTTP."""

import re
import signal
import ssl
import subprocess
import time
from contextlib import ExitStack

import pytest
import soundfile

import edge_aec
from edge_aec.utils import urls
from tests.helpers import assert_one_line, listening, run, started
from tests.rig.servers import Camera, Subscriber, certificate, free_port, http_server

CODECS = {
    "aac": "-f lavfi -i color=s=32x32:r=5 -c:v mpeg4 -c:a aac -ar 44100",
    "g711": "-c:a pcm_mulaw -ar 8000",
    "opus": "-c:a libopus -ar 48000 -ac 2",
}


@pytest.fixture
def camera(tmp_path):
    yield (server := Camera(tmp_path)).start()
    server.kill()


@pytest.fixture
def recording(alarm, tmp_path):
    soundfile.write(tmp_path / "alarm.wav", alarm, 16_000)
    return tmp_path / "alarm.wav"


def test_cameras_that_stall_die_and_return(camera, broker, recording, tmp_path):
    seen = Subscriber(broker.start())
    config = tmp_path / "c.toml"
    config.write_text("".join(f'sources.{x}.input = "{camera.url(x)}"\n' for x in CODECS))

    def all_are(audio, alarm, seconds=60):
        for name in CODECS:
            seen.wait(f"edge-aec/home/{name}/sound/alarm", alarm, seconds)
            seen.wait(f"edge-aec/home/{name}/audio", audio, seconds)

    with ExitStack() as stack:
        for name, options in CODECS.items():
            stack.enter_context(camera.sending(recording, name, options))
        daemon = stack.enter_context(
            listening("--config", config, "--mqtt", broker.url, "--name", "Home")
        )
        all_are("online", "ON")
        camera.process.send_signal(signal.SIGSTOP)
        all_are("offline", "OFF", 10)
        camera.process.send_signal(signal.SIGCONT)
        all_are("online", "ON")
        camera.kill()
        all_are("offline", "OFF", 10)
        camera.start()  # and each camera comes back with another codec and rate
        for name, options in zip(CODECS, [*CODECS.values()][::-1], strict=True):
            stack.enter_context(camera.sending(recording, name, options))
        all_are("online", "ON")
        daemon.stop()
    log = (tmp_path / "mediamtx.log").read_text()
    assert "2 tracks" in log  # one camera has video, which is not asked for
    assert set(re.findall(r"is reading from .* (\d) track", log)) == {"1"}
    assert "hunter2" not in repr([seen.messages, daemon.log, daemon.out])


def test_a_wrong_password_gets_one_line_without_it(camera):
    result = run("listen", "--input", camera.url("a").replace("hunter2", "w@r/o#ng"))
    assert_one_line(result, 1, "401", f"rtsp://127.0.0.1:{camera.port}#")
    assert "viewer" not in result.stderr


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("-f adts", {}),
        ("-c:a libopus -f ogg", {}),
        ("-c:a pcm_alaw -ar 8000 -f wav", {}),
        ("-ar 8000 -f mulaw", {"encoding": "mulaw"}),
    ],
)
def test_an_http_stream_that_ends_has_failed(recording, options, settings):
    body = subprocess.check_output(
        ["ffmpeg", "-v", "error", "-i", recording, *options.split(), "-"]
    )
    events = []
    with http_server(lambda request: request.reply(200) or request.wfile.write(body)) as url:
        source = edge_aec.NetworkStream(f"{url}/audio?password=s3cret", **settings)
        with pytest.raises(edge_aec.AudioError) as failure:
            events.extend(edge_aec.listen(source))
    assert "alarm" in started(events)
    assert events[-1].kind == "end"
    assert "s3cret" not in repr([events, failure.value])


def test_a_server_that_goes_mute(recording):
    def answer(request):
        request.reply(200)
        request.wfile.write(recording.read_bytes()[:200_000])
        time.sleep(20)

    with http_server(answer) as url, pytest.raises(edge_aec.AudioError, match="stalled"):
        edge_aec.detect(url)


def test_a_certificate_is_checked_unless_that_is_waived(recording, tmp_path):
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(*certificate(tmp_path))
    with http_server(lambda request: request.reply(200, recording.read_bytes()), tls) as url:
        assert "alarm" in started(edge_aec.detect(edge_aec.NetworkStream(url, verify=False)))
        with pytest.raises(edge_aec.AudioError, match="certificate"):
            edge_aec.detect(url)


@pytest.mark.parametrize(
    "flags",
    [
        "--input rtsp://u:s3cret@127.0.0.1:{port}/user=u_password=s3cret",
        "--input http://127.0.0.1:{port}/flv?user=u&password=x@s3cret",
        "--input ftp://u:s3cret@127.0.0.1",
        "--input rtsp://u:s3cret",
        "--input rtsp:/u:s3cret@127.0.0.1",
        "--device rtsp://u:s3cret@127.0.0.1",
        "--demo --mqtt u:s3cret@127.0.0.1",
        "--demo --webhook http://u:s3cret@[",
        "rtsp://u:s3cret@127.0.0.1",
    ],
)
def test_no_mistake_shows_a_password(usb, flags):
    result = run("listen", *flags.format(port=free_port()).split(), env=usb.env)
    assert (result.returncode in (1, 2), len(result.stderr.splitlines())) == (True, 1)
    assert "s3cret" not in result.stderr


def test_a_pasted_password_is_escaped():
    url = urls.parse("RTSP://me:p@ss/w%23@cam:8554/live", ("rtsp",))
    assert (url.password, url.whole) == ("p@ss/w#", "rtsp://me:p%40ss%2Fw%23@cam:8554/live")
