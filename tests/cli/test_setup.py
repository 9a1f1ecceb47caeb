"""`edge-aec setup` on a terminal, from an empty home folder."""

import re
import stat
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from edge_aec.config import NO_CREDENTIAL, credential_name, read_config, read_secret
from edge_aec.errors import ConfigError
from edge_aec.service.install import layout, unit
from edge_aec.service.install.draft import ConfigDraft
from edge_aec.service.install.manager import ServiceManager, choose_layout
from tests.helpers import ROOT, assert_one_line, hiss, run, until
from tests.homes import TUNE, chime, recording, smoke_alarm
from tests.rig import systemctl
from tests.rig.microphones import plug_into_server, pulse_server
from tests.rig.terminal import terminal

# The command, with the system's folders inside the rig.
REROOTED = """
import os, pathlib, sys
from edge_aec.cli.main import main
from edge_aec.service.install import layout
layout.ETC = pathlib.Path(os.environ["RIG"], "etc")
layout.SYSTEM_STATE = pathlib.Path(os.environ["RIG"], "var/lib/edge-aec")
layout.HOMES = ()
os.geteuid = lambda: int(os.environ["RIG_USER"])
sys.exit(main())
"""
COMMAND = [sys.executable, "-c", REROOTED]


@pytest.fixture
def pi(usb, ntfy, tmp_path):
    (rig := tmp_path / "rig").mkdir()
    (home := tmp_path / "100% my home").mkdir()
    for name in "systemctl", "loginctl":
        (rig / name).write_text(f'#!/bin/sh\nexec {sys.executable} {systemctl.__file__} "$@"\n')
        (rig / name).chmod(0o700)
    dropped = "XDG_", "SUDO_", "PULSE_"
    env = {key: value for key, value in usb.env.items() if not key.startswith(dropped)}
    env |= {"HOME": str(home), "RIG": str(rig), "RIG_USER": "1000", "PATH": f"{rig}:{env['PATH']}"}

    def scripted(*arguments):
        command = [*COMMAND, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, env=env, timeout=180, **pipes)

    ntfy.start()
    yield SimpleNamespace(
        rig=rig,
        home=home,
        env=env,
        folder=home / ".config/edge-aec",
        run=scripted,
        terminal=lambda *arguments: terminal(*arguments, command=COMMAND, env=env),
    )
    systemctl.stop(rig)


def files(folder):
    return {
        x.relative_to(folder).as_posix(): x.read_bytes() for x in folder.rglob("*") if x.is_file()
    }


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_from_an_empty_home_to_a_running_daemon(pi, usb, ntfy):
    """The microphone loops an alarm, so that one comes whenever it is asked for."""
    usb.plug_in("USB Mic", 1, np.concatenate([hiss(12), smoke_alarm(12)]))
    with pi.terminal("setup") as setup:
        setup.answer("Which microphone? [0]", "nonsense")
        setup.expect("missing")
        setup.answer("Which microphone?")
        setup.expect(r"\[#+ *\] +-\d+ dBFS")
        setup.answer("Which room", "Hall")
        setup.answer("Address")
        setup.expect("Nobody would be told")
        setup.answer("Address", "ntfy://127.0.0.1:1/wrong")
        setup.expect("no connection")
        setup.answer("Address", ntfy.url)
        setup.answer("Did it arrive")
        setup.answer("Address")
        setup.answer("Write these files?")
        setup.expect("Install and start")
        assert files(pi.home) == {}
        setup.sendline()
        setup.answer("Test an alarm now?")
        assert re.search(r"ok +ntfy #\w+: it took a test message", setup.before)
        setup.answer("What do you call it?")
        setup.expect("ok +Smoke alarm: heard in Hall as Smoke alarm")
        setup.answer("Test another?")
        setup.answer("Teach it your doorbell?", "no")
        setup.expect("edge-aec is listening")
        assert setup.exit_code() == 0
    assert systemctl.is_alive(pi.rig)
    assert sum("Test from edge-aec" in x["message"] for x in ntfy.messages()) == 2
    ntfy.wait("Smoke alarm in Hall")
    assert (mode(pi.folder), mode(pi.folder / "notify")) == (0o700, 0o600)
    assert [x for x, y in files(pi.home).items() if ntfy.TOPIC.encode() in y] == [
        ".config/edge-aec/notify"
    ]
    assert ntfy.TOPIC not in (pi.rig / "journal").read_text()
    calls = (pi.rig / "calls").read_text()
    assert "--user enable edge-aec.service" in calls
    assert "enable-linger 1000" in calls
    unit.verify((pi.home / ".config/systemd/user/edge-aec.service").read_text())
    assert "Smoke alarm: last proved" in pi.run("doctor").stdout

    config = pi.folder / "config.toml"
    config.write_text(f"# mine\nsensitivity = 0.6 # too\n{config.read_text()}")
    before = files(pi.home / ".config"), (pi.rig / "pid").read_text()
    assert pi.run("setup", "--yes", "--notify", ntfy.url).returncode == 0
    assert (files(pi.home / ".config"), (pi.rig / "pid").read_text()) == before
    assert pi.run("setup", "--yes", "--notify", f"{ntfy.url}2").returncode == 0
    assert (pi.folder / "notify").read_text() == f"{ntfy.url}\n{ntfy.url}2\n"
    assert config.read_bytes() == before[0]["edge-aec/config.toml"]
    assert (pi.rig / "pid").read_text() != before[1]


def test_ctrl_c_at_each_step_leaves_nothing_half_written(pi, usb, ntfy):
    usb.plug_in("USB Mic", 1, hiss(60))
    early = [
        ("Which microphone?", ""),
        ("dBFS", None),
        ("Which room", ""),
        ("Address", ntfy.url),
        ("Did it arrive", ""),
        ("Address", ""),
        ("Write these files?", ""),
        ("Install and start", ""),
    ]
    late = [
        ("Test an alarm now?", ""),
        ("What do you call it?", ""),
        ("Sound Smoke alarm now", None),
    ]
    doorbell = [("Test an alarm now?", "n"), ("Teach it your", ""), ("Take 1", ""), ("dBFS", None)]

    def interrupt(steps, *options):
        with pi.terminal("setup", *options) as setup:
            for question, answer in steps[:-1]:
                setup.expect_exact(question)
                if answer is not None:
                    setup.sendline(answer)
            setup.expect_exact(steps[-1][0])
            setup.sendintr()
            assert setup.exit_code() == 130

    for count in range(len(early)):
        interrupt(early[: count + 1])
        assert list(pi.home.iterdir()) == []
    assert "restart" not in (pi.rig / "calls").read_text()

    with pi.terminal("setup", "--yes", "--notify", ntfy.url) as setup:
        until(lambda: "daemon-reload" in (pi.rig / "calls").read_text(), 90, 0.005)
        setup.sendintr()  # while it installs
        assert setup.exit_code() == 130
    assert systemctl.is_alive(pi.rig)
    installed = files(pi.home / ".config")
    assert len(installed) == 3

    for steps in late[:1], late[:2], late, doorbell[:2], doorbell[:3], doorbell:
        interrupt([("Address", ""), *steps])
    assert files(pi.home / ".config") == installed
    assert systemctl.is_alive(pi.rig)
    assert not [name for name in files(pi.home) if "partial" in name or "taught" in name]


def test_root_gets_a_system_service_whose_secrets_come_from_systemd(pi, usb, ntfy, broker):
    usb.plug_in("USB Mic", 1, hiss(60))
    passwords = pi.rig / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "me", "p@ss w0rd"], check=True)
    broker.settings = f"password_file {passwords}"
    url = broker.start().url.replace("://", "://me:p%40ss%20w0rd@")
    pi.env["RIG_USER"] = "0"
    result = pi.run("setup", "--yes", "--room", "Hall", "--notify", ntfy.url, "--mqtt", url)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("\nok ") == 2
    folder = pi.rig / "etc/edge-aec"
    modes = {path.name: mode(path) for path in (folder, *folder.iterdir())}
    assert modes == {
        "edge-aec": 0o755,
        "config.toml": 0o644,
        "notify": 0o600,
        "mqtt-password": 0o600,
    }
    assert "w0rd" not in (folder / "config.toml").read_text() + result.stdout
    assert list(pi.home.iterdir()) == []
    assert pi.run("test", "--only", "outputs").returncode == 0
    systemctl.stop(pi.rig)
    assert_one_line(pi.run("test"), 2, "not running")
    pi.env["RIG_USER"] = "1000"
    assert_one_line(pi.run("test"), 2, "sudo")
    assert_one_line(pi.run("setup", "--yes"), 2, "sudo")
    assert "sudo" in pi.run("doctor").stderr


def test_the_doorbell_is_taught_without_a_service(pi, usb, ntfy):
    rings = [recording(chime(TUNE), seed)[: 4 * 16_000] for seed in range(12)]
    usb.plug_in("USB Mic", 1, np.concatenate(rings))
    flags = "--service", "none", "--notify", ntfy.url, "--doorbell", "Front door", "--seconds", 4
    result = pi.run("setup", "--yes", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    taught = pi.home / ".local/state/edge-aec/taught.tflite"
    assert "Doorbell > Front door" in run("teach", "--list", "--model", taught).stdout
    assert not (pi.rig / "calls").exists()


def test_what_fails_is_named_and_what_was_not_proved_is_not_written(pi, usb, ntfy):
    assert_one_line(pi.run("setup"), 2, "--yes")
    usb.plug_in("Muted", 2, np.zeros(16_000, "f4"))
    assert_one_line(pi.run("setup", "--yes", "--notify", ntfy.url), 1, "unmute")
    usb.plug_in("USB Mic", 1, hiss(60))
    flags = "setup", "--yes", "--device", "hw:1", "--notify"
    assert_one_line(pi.run(*flags, "ntfy://127.0.0.1:1/wrong"), 1, "no connection")
    assert list(pi.home.iterdir()) == []
    (pi.rig / "refused").write_text("enable-linger")
    result = pi.run(*flags, ntfy.url)
    assert (result.returncode, "sudo loginctl enable-linger" in result.stdout) == (1, True)
    assert list(read_config([pi.folder / "config.toml"]).sources) == ["Home"]


def test_a_running_sound_server_is_offered(pi, ntfy, tmp_path):
    with pulse_server(tmp_path) as (_, env):
        pi.env["PULSE_SERVER"] = env["PULSE_SERVER"]
        flags = "setup", "--yes", "--share", "pulseaudio", "--notify", ntfy.url
        assert_one_line(pi.run(*flags), 1, "has no microphone")
        plug_into_server("usb.mic", env)
        noise = ["pacat", "--device", "room", "--volume", "16000", "/dev/urandom"]
        with subprocess.Popen(noise, env=env) as player:
            try:
                with pi.terminal("setup", "--notify", ntfy.url) as setup:
                    setup.answer("Listen through PipeWire or PulseAudio")
                    for question in "Which microphone? [0]", "Which room", "Did it arrive":
                        setup.answer(question)
                    setup.answer("Write these files?")
                    setup.answer("Install and start")
                    setup.answer("Test an alarm now?", "no")
                    setup.answer("Teach it your doorbell?", "no")
                    assert setup.exit_code() == 0
            finally:
                player.kill()
        assert read_config([pi.folder / "config.toml"]).sources["Home"].device == "pulse:usb.mic"
        assert_one_line(pi.run(*flags, "--service", "system"), 2, "sudo")
        assert_one_line(pi.run("setup", "--yes", "--share", "dsnoop"), 2, "root")
        pi.env["RIG_USER"] = "0"
        assert_one_line(pi.run(*flags, "--service", "system"), 2, "cannot reach your PipeWire")


def test_dsnoop_takes_over_the_configured_card(pi, ntfy):
    (config := pi.rig / "etc/edge-aec/config.toml").parent.mkdir(parents=True)
    text = f'notify = "{ntfy.url}"\nstate_folder = "state"\n'
    text += '[sources.Hall]\ndevice = "hw:CARD=Mic,DEV=1"\n'
    config.write_text(text)
    pi.env["RIG_USER"] = "0"
    for _ in range(2):
        assert pi.run("setup", "--yes", "--share", "dsnoop", "--service", "none").returncode == 0
        assert 'card "Mic"; device 1' in (pi.rig / "etc/alsa/conf.d/60-edge-aec.conf").read_text()
        assert config.read_text() == text.replace("hw:CARD=Mic,DEV=1", "shared_mic")


def test_a_system_service_is_not_given_a_model_in_a_home_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "ETC", tmp_path)
    system = layout.system_layout()
    system.folder.mkdir()
    system.config.write_text('model = "/home/pi/mine.tflite"')
    with pytest.raises(ConfigError, match="copy it to /opt"):
        ServiceManager(system).changes(ConfigDraft(system))


def test_the_stand_in_for_a_missing_secret_is_not_taken_for_it(tmp_path, monkeypatch):
    path = str(tmp_path / "password")
    assert f"SetCredential={credential_name(path)}:{NO_CREDENTIAL}" in unit.credentials_text([path])
    (tmp_path / credential_name(path)).write_text(NO_CREDENTIAL)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    with pytest.raises(ConfigError, match="No such file"):
        read_secret(path)


def test_sudo_with_a_program_in_a_home_folder_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "ETC", tmp_path)
    monkeypatch.setattr(layout, "HOMES", [ROOT])
    monkeypatch.setattr("os.geteuid", lambda: 0)
    monkeypatch.delenv("SUDO_USER", raising=False)
    assert not choose_layout(None).is_system
    monkeypatch.setenv("SUDO_USER", "pi")
    with pytest.raises(ConfigError, match="without sudo"):
        choose_layout(None)


def test_the_shipped_unit_is_the_one_that_setup_writes_and_a_bad_one_is_refused():
    config = layout.system_layout().config
    text = unit.unit_text(True, ["/opt/edge-aec/bin/edge-aec"], config)
    shipped = (ROOT / "firmware_configs/systemd/edge-aec.service").read_text()
    assert shipped.partition("\n")[2] == text.partition("\n")[2]
    with pytest.raises(ConfigError, match="Tipe"):
        unit.verify(unit.unit_text(True, [sys.executable], config).replace("Type=", "Tipe="))
