import fcntl
import socket
import subprocess
import sys

from tests.helpers import ROOT, Lines, until


def example(name, *arguments, **options):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
    return process, Lines(process.stdout)


def test_owning_the_microphone(usb, alarm):
    card = usb.plug_in("USB Mic", 1, alarm)
    process, lines = example("own_microphone.py", "hw:1", env=usb.env)
    try:
        until(lambda: "start smoke_alarm\n" in lines)
    finally:
        process.terminate()
    assert process.wait(20) == 0
    with card.open() as free:
        fcntl.flock(free, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_receiving_pcm(alarm, tmp_path):
    process, lines = example("received_pcm.py", tmp_path / "s")
    try:
        with socket.socket(socket.AF_UNIX) as sender:
            until(lambda: sender.connect_ex(str(tmp_path / "s")) == 0)
            sender.sendall((alarm * 32767).astype("<i2").tobytes())
        until(lambda: {"start smoke_alarm\n", "end smoke_alarm\n"} <= set(lines))
    finally:
        process.kill()
