"""Sources that fail and come back, and sinks that fall behind."""

import fcntl
import json
import os
import signal
import socket
import subprocess
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_aec import Event
from edge_aec.audio.source import NOTHING_YET, Block
from edge_aec.config import Config
from edge_aec.service.assembly import build_daemon
from edge_aec.service.sinks import event_queue
from edge_aec.service.sinks.base import Sink
from tests.helpers import STDIN, hiss, listening, running, until
from tests.rig.microphones import pulse_server
from tests.rig.servers import Subscriber, http_server

TOPIC = "edge-aec/home/{}/{}".format


def configure(folder, broker, text):
    (folder / "c.toml").write_text(f'name = "Home"\nmqtt.url = "{broker.url}"\n{text}')
    return "--config", folder / "c.toml"


def lane(events, is_alarm):
    return [event for event in events if ("alarm" in event["path"]) == is_alarm]


def children(process):
    found = subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True, text=True)
    return list(map(int, found.stdout.split()))


def test_a_microphone_through_every_fault(usb, broker, alarm, tmp_path):
    seen = Subscriber(broker.start())
    usb.plug_in("Camera", 3, alarm)
    sources = '[sources.hall]\ndevice = "hw:1"\n[sources.other]\ndevice = "hw:3"'

    def is_heard():
        seen.wait(TOPIC("hall", "sound/alarm"), "ON", 60)
        seen.wait(TOPIC("hall", "audio"), "online")
        assert seen.latest[TOPIC("hall", "problem")] == "OFF"

    def is_lost(words):
        seen.wait(TOPIC("hall", "audio"), "offline", 10)
        seen.wait(TOPIC("hall", "problem"), "ON")
        assert words in seen.latest[TOPIC("hall", "problem/cause")]
        assert seen.latest[TOPIC("hall", "sound/alarm")] == "OFF"

    with listening(*configure(tmp_path, broker, sources), env=usb.env) as daemon:
        daemon.logs("missing")
        is_lost("missing")
        seen.wait(TOPIC("other", "audio"), "online")
        (other,) = until(lambda: len(found := children(daemon.process)) == 1 and found)
        audio = usb.plug_in("USB Mic", 1, alarm)
        is_heard()

        (stall := audio.with_suffix(".raw.stall")).touch()
        is_lost("stalled")
        stall.unlink()
        is_heard()

        (capture,) = set(children(daemon.process)) - {other}
        os.kill(capture, signal.SIGSTOP)  # as if a PortAudio call held the whole process
        is_lost("hangs")
        is_heard()

        usb.unplug(audio)
        is_lost("stalled")
        usb.plug_in("Webcam", 1, hiss(3))
        usb.plug_in("USB Mic", 2, alarm)
        is_heard()

        assert seen.said(TOPIC("other", "audio"))[-1:] == ["online"]
        assert seen.said(TOPIC("other", "audio")).count("online") == 1
        daemon.stop()


def test_a_busy_microphone_is_taken_when_it_is_free_and_freed_by_a_kill(usb, alarm, tmp_path):
    (tmp_path / "c.toml").write_text('[sources.hall]\ndevice = "hw:1"')
    with usb.plug_in("USB Mic", 1, alarm).open() as card:
        fcntl.flock(card, fcntl.LOCK_EX)
        with listening("--config", tmp_path / "c.toml", env=usb.env) as daemon:
            daemon.logs("another program")
            fcntl.flock(card, fcntl.LOCK_UN)
            daemon.wait("start", "alarm")
        fcntl.flock(card, fcntl.LOCK_EX)  # waits for ever if a child is left behind


def test_a_stalled_sound_server_is_used_again(broker, tmp_path):
    seen = Subscriber(broker.start())
    flags = configure(tmp_path, broker, '[sources.a]\ndevice = "mic"')
    with pulse_server(tmp_path) as (server, env), listening(*flags, env=env) as daemon:
        for number, state in (signal.SIGSTOP, "online"), (signal.SIGCONT, "offline"), (0, "online"):
            seen.wait(TOPIC("a", "audio"), state)
            server.send_signal(number)
        daemon.stop()


@pytest.mark.parametrize(
    ("block", "words"), [(np.zeros(2560), "silence"), (hiss(0.16), "repeats"), (None, "no audio")]
)
def test_audio_that_cannot_be_real(broker, alarm, block, words):
    seen = Subscriber(broker.start())
    with listening(*STDIN, "--mqtt", broker.url, "--name", "Home") as daemon:
        daemon.feed(alarm)
        daemon.wait("start", "alarm")
        for _ in range(0 if block is None else 80):
            daemon.feed_as_one_block(block)
        until(lambda: words in seen.latest.get(TOPIC("main", "problem/cause"), ""))
        daemon.wait("end", "alarm")
        daemon.feed(alarm)
        seen.wait(TOPIC("main", "problem"), "OFF")
        daemon.wait("start", "alarm", times=2)
        daemon.stop()


def test_the_same_sound_after_a_stall_is_not_called_repeating(model, alarm, monkeypatch):
    monkeypatch.setattr("edge_aec.service.source_worker.STALL_SECONDS", -1)  # a stall at once
    sound = [Block(part[:, None], 16_000) for part in np.split(alarm, 4)]
    problems = []

    class PlayedTwice:
        name = "pipe"
        live = True

        def blocks(self, _seconds):
            for block in [*sound, NOTHING_YET, *sound]:
                yield block
                problems.append(worker.status.problem)

    with build_daemon(Config(), model, Sink("unread"), PlayedTwice()) as daemon:
        (worker,) = daemon.workers
        worker.run(threading.Event(), None, True)
    assert problems == [*[None] * 4, "no audio arrives; check what feeds it", *[None] * 4]


def test_a_webhook_gets_everything_whatever_the_others_do(scene):
    posted = []
    answers = iter([500])
    printed = threading.Event()
    release = threading.Event()

    def answer(request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        if request.path == "/hangs":
            release.wait(30)
            return
        if not printed.is_set():
            request.reply(next(answers, 503), b"")
            return
        assert request.headers["Authorization"] == "Basic dTpzM2NyZXQ="
        posted.append(json.loads(body))  # before the reply lets the next one in
        request.reply(200, b"")

    with http_server(answer) as url:
        hooks = (
            "--webhook",
            f"{url}/hangs",
            "--webhook",
            url.replace("//", "//u:s3cret@") + "/t0ken",
        )
        with listening(*STDIN, *hooks) as daemon:
            daemon.feed(scene)
            daemon.feed(hiss(10))
            daemon.wait("end", "alarm")
            daemon.logs("it answers 503")
            printed.set()
            until(lambda: len(posted) == len(daemon.out))
            for is_alarm in (True, False):
                assert lane(posted, is_alarm) == lane(daemon.out.json(), is_alarm)
            release.set()
            daemon.stop()
    assert "it answers 500" in (log := "".join(daemon.log))
    assert "s3cret" not in log
    assert "t0ken" not in log


def test_an_unread_stdout_holds_nothing_up(broker, scene):
    seen = Subscriber(broker.start())
    (unread, pipe) = os.pipe()
    os.write(pipe, bytes(fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ)))
    flags = "listen", *STDIN, "--mqtt", broker.url, "--name", "Home"
    with running(*flags, stdout=pipe, stdin=subprocess.PIPE) as process:
        process.stdin.buffer.write((scene * 32767).astype("<i2").tobytes())
        until(lambda: "ON" in seen.said(TOPIC("main", "sound/smoke_alarm")))
    os.close(unread)
    os.close(pipe)


def test_systemd_is_told(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "s"))
        systemd.settimeout(30)
        (tmp_path / "c.toml").write_text('[sources.a]\ninput = "-"')
        with listening(
            "--config", tmp_path / "c.toml", env=os.environ | {"NOTIFY_SOCKET": address}
        ):
            assert [systemd.recv(99) for _ in "abc"] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


@given(st.lists(st.sampled_from(["alarm", "bark", "cat", "take", "take"]), max_size=200))
def test_a_full_queue_drops_only_whole_events_and_alarms_last(moves):
    queue = event_queue.EventQueue()
    opened = {}
    taken = []
    alarms = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(event_queue, "LIMIT", 6)
        for number, move in enumerate([*moves, "last"], 1):
            if move == "take":
                taken += filter(None, [queue.take()])
            for label in [*opened] if move == "last" else [] if move == "take" else [move]:
                kind = "end" if label in opened else "start"
                own = opened.pop(label) if kind == "end" else opened.setdefault(label, number)
                queue.add([Event(kind, label, None, (label,), 1, 0, None, 0, "a", own)])
                if label == "alarm":
                    alarms += 1
            assert len(queue) <= 6
    taken += queue.take_all()
    for number in {event.id for event in taken}:
        assert [event.kind for event in taken if event.id == number] == ["start", "end"]
    assert alarms > 2 or sum(event.label == "alarm" for event in taken) == alarms


def test_a_stalled_consumer_costs_no_memory_and_no_time_stamp(model, scene, monkeypatch):
    """bench/soak.py does this for a week."""

    class Loop:
        name = "loop"
        live = True

        def blocks(self, _seconds):
            yield from [Block(scene[:, None], 16_000)] * 40

    monkeypatch.setattr(event_queue, "LIMIT", 30)
    monkeypatch.setattr("edge_aec.service.source_worker.SignalMonitor.stuck", False)
    stalled = Sink("stalled")  # its thread is never started
    with build_daemon(Config(), model, stalled, Loop()) as daemon:
        daemon.workers[0].run(threading.Event(), None, True)
    assert stalled.queue.dropped > 100
    kept = stalled.queue.take_all()
    assert (len(kept), {x.path[0] for x in kept}) == (30, {"alarm"})
    assert kept[-1].emitted_at == 800
