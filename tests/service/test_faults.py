"""Whatever optional part fails, the daemon listens, and says so everywhere."""

import json
import os
import resource
import shutil
import signal
import socket
import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from edge_aec import Event
from edge_aec.audio.source import Block
from edge_aec.config import Config
from edge_aec.service.assembly import build_daemon
from edge_aec.service.faults import Faults
from edge_aec.service.outbox import Outbox
from edge_aec.service.overrides import OverrideStore
from edge_aec.service.sinks import base
from edge_aec.service.sinks.base import Sink, StdoutSink
from tests.helpers import ROOT, STDIN, hiss, listening, until
from tests.rig.servers import Subscriber, free_port
from tests.service.daemons import alarms, ask, doctor, faults, serving, sound

FAULT = "edge-aec/hall/main/fault"
FILES = (
    "history.sqlite",
    "taught.tflite",
    "hall/controls.json",
    "hall/open.json",
    "hall/outbox.json",
)


def hall(broker):
    return "--name", "hall", "--mqtt", broker.url, "--history"


def shown(seen, words):
    until(lambda: words in seen.latest.get(f"{FAULT}/cause", ""))
    seen.wait(FAULT, "ON")


def test_every_file_is_damaged_twice(state, broker, alarm, tmp_path):
    seen = Subscriber(broker.start())
    (state / "hall").mkdir(parents=True)
    (tmp_path / "c.toml").write_text('labels = ["alarm", "my_bell"]\nthresholds.my_bell = 0.4')
    flags = *hall(broker), "--config", tmp_path / "c.toml"
    contents = {".damaged": bytes(8192), ".2.damaged": np.random.default_rng(0).bytes(8192)}
    for suffix, content in contents.items():
        for name in FILES:
            (state / name).write_bytes(content)
        assert all(name in found for found in [doctor(*hall(broker))] for name in FILES)
        with serving(*STDIN, *flags) as daemon:
            sound(daemon, alarm)
            until(lambda: alarms(state / "history.sqlite") == 1)
            found = doctor()
            for name in ((state / x).with_suffix(suffix).name for x in FILES):
                daemon.logs(name)
                shown(seen, name)
                assert name in faults(daemon)
                assert name in found
    with serving(*STDIN, *hall(broker)) as daemon:
        for suffix, content in contents.items():
            assert faults(daemon)
            for path in ((state / name).with_suffix(suffix) for name in FILES):
                assert path.read_bytes() == content
                path.unlink()
        until(lambda: not faults(daemon))
        seen.wait(FAULT, "OFF")


def test_an_empty_model_a_torn_history_and_folders_for_files(state, broker, alarm):
    (state / "hall/controls.json").mkdir(parents=True)
    os.mkfifo(state / "hall/outbox.json")
    (state / "taught.tflite").touch()
    with closing(sqlite3.connect(history := state / "history.sqlite")) as connection:
        connection.executescript((ROOT / "tests/stored/history-1.sql").read_text())
    with history.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    with serving(*STDIN, *hall(broker)) as daemon:
        sound(daemon, alarm)
        for name in ("controls", "outbox", "taught", "history"):
            until(lambda x=name: f"{x}.damaged" in faults(daemon))
    assert alarms(history) == 1


@pytest.mark.parametrize(
    "change", [{"time": "soon"}, {"onset": 1e300}, {"path": 7}, {"kind": "middle"}]
)
def test_an_outbox_that_is_json_but_wrong_is_set_aside(tmp_path, change):
    stored = json.loads((ROOT / "tests/stored/outbox-1.json").read_text())
    stored["owed"][0]["event"] |= change
    (path := tmp_path / "outbox.json").write_text(json.dumps(stored))
    assert Outbox(path, ["mqtt"], found := Faults()).restored == []
    assert "outbox.damaged" in found.current()["outbox"]


def test_a_file_that_was_out_of_reach_at_the_start_is_not_overwritten(tmp_path):
    store = OverrideStore(tmp_path / "hall/controls.json")
    (tmp_path / "hall").mkdir()
    shutil.copy(old := ROOT / "tests/stored/controls-1.json", tmp_path / "hall/controls.json")
    store.change("main", lambda _: {"alarms_only": True})
    assert (tmp_path / "hall/controls.damaged").read_bytes() == old.read_bytes()
    assert OverrideStore(tmp_path / "hall/controls.json").of("main").alarms_only


def test_a_damaged_model_of_the_users_own_is_left_where_it_is(tmp_path, alarm):
    (path := tmp_path / "mine.tflite").write_bytes(bytes(99))
    with serving(*STDIN, "--model", path) as daemon:
        sound(daemon, alarm)
        assert "bundled model listens" in faults(daemon)
    assert path.read_bytes() == bytes(99)


def test_a_state_folder_that_cannot_be_made_and_then_can(state, broker, alarm):
    seen = Subscriber(broker.start())
    state.parent.touch()
    assert "cannot be written" in doctor(*hall(broker))
    with serving(*STDIN, *hall(broker)) as daemon:
        daemon.feed(alarm)
        seen.wait("edge-aec/hall/main/sound/smoke_alarm", "ON")
        shown(seen, "Not a directory")
        assert "will not outlast a restart" in faults(daemon)
        state.parent.unlink()
        sound(daemon, alarm[:0])
        until(lambda: not faults(daemon))
    assert alarms(state / "history.sqlite") == 1


def test_a_full_disk_is_a_fault_and_what_waited_is_written_later(state, broker, alarm):
    def limit(size):
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    seen = Subscriber(broker.start())
    with serving(*STDIN, *hall(broker)) as daemon:
        seen.wait("edge-aec/hall/status", "online")
        limit(1)
        seen.client.publish("edge-aec/hall/main/mute/knock/set", "ON")
        daemon.feed(alarm)
        seen.wait("edge-aec/hall/main/sound/smoke_alarm", "ON")
        sound(daemon, alarm[:0])
        for name in ("controls.json", "outbox.json", "history.sqlite"):
            shown(seen, name)
        limit(resource.RLIM_INFINITY)
        until(lambda: "controls.json" not in faults(daemon))
    assert "knock" in (state / "hall/controls.json").read_text()
    assert alarms(state / "history.sqlite") == 1


def test_the_page_waits_for_its_port(broker, alarm):
    seen = Subscriber(broker.start())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "in use" in doctor("--web", port)
        with listening(*STDIN, *hall(broker), "--web", port) as daemon:
            sound(daemon, alarm)
            shown(seen, "in use")
            until(lambda: "in use" in doctor())  # from the running daemon's record
            taken.close()
            daemon.logs("the page is at")
            daemon.port = port
            until(lambda: b"smoke_alarm" in ask(daemon, "/api/live")[1])
            seen.wait(FAULT, "OFF")
            daemon.stop()


def test_secrets_that_cannot_be_read_are_waited_for(broker, alarm, tmp_path):
    (tmp_path / "c.toml").write_text(
        f'mqtt.url = "mqtt://pi@127.0.0.1:{broker.start().port}"\nmqtt.password_file = "password"\n'
        f'web.address = "{free_port()}"\nweb.token_file = "token"'
    )
    with listening(*STDIN, "--config", tmp_path / "c.toml") as daemon:
        sound(daemon, alarm)
        for name, words in ("password", "connected"), ("token", "the page is at"):
            daemon.logs(f"{name}: No such file")
            (tmp_path / "new").write_text("sixteen characters or more")
            shutil.move(tmp_path / "new", tmp_path / name)
            daemon.logs(words)
        daemon.stop()


def test_only_the_sources_count_for_livez(broker):
    seconds = iter(hiss(1100).reshape(-1, 16_000))  # the same audio again would be a fault
    with serving(*STDIN, *hall(broker)) as daemon:
        until(lambda: "Connection refused" in faults(daemon))
        until(lambda: daemon.feed(next(seconds)) or ask(daemon, "/livez")[0] == 200)


def test_a_sink_that_crashes_is_a_fault_and_is_run_again(model, alarm):
    written = []

    def write(events):
        if not written:
            written.append("crash")
            raise KeyError("s3cret")
        written.extend(events)

    class Twice:
        name = "twice"
        live = True

        def blocks(self, _seconds):
            yield Block(alarm[:, None], 16_000)
            assert "s3cret" not in until(daemon.faults.current)["stdout"]
            yield Block(hiss(12)[:, None], 16_000)
            until(lambda: not daemon.faults.current())

    with build_daemon(Config(), model, StdoutSink(write), Twice()) as daemon:
        assert daemon.run(threading.Event()) == 0
    assert (written[-1].kind, written[-1].label) == ("end", "alarm")


def test_a_sink_that_hangs_is_a_fault(monkeypatch):
    monkeypatch.setattr(base, "_LATE_SECONDS", 0)
    sink = Sink("stuck")
    sink.accept([Event("start", "bark", None, ("bark",), 1, 0, None, 1, "a", 1)])
    sink.check_backlog()
    assert "have waited" in sink.fault
    sink.queue.take_all()
    sink.check_backlog()
    assert sink.fault is None


def test_ctrl_c_with_the_page_and_a_resampler_prints_nothing_more():
    port = free_port()
    with listening("--input", "-", "--rate", 48_000, "--web", port) as daemon:
        daemon.feed(hiss(3))
        daemon.logs("listening to")
        daemon.logs("the page is at")
        with socket.create_connection(("127.0.0.1", port)):
            daemon.process.send_signal(signal.SIGINT)
            assert daemon.process.wait() == 0
        daemon.log.reader.join()
    assert len(daemon.log) == 2
