"""`detect` and `tag` on several files at once."""

import shutil
import signal
import subprocess

import pytest

from tests.helpers import run, running, until


@pytest.fixture(scope="module")
def folder(scene_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for number in range(12):
        shutil.copy(scene_file, folder / f"{number:02}.wav")
    (folder / "03.wav").write_bytes(scene_file.read_bytes()[:300_000])
    (folder / "07.wav").write_text("not audio")
    return folder


@pytest.mark.parametrize("command", ["detect", "tag"])
def test_the_output_is_that_of_one_job(folder, command):
    one, three = (run(command, folder, "--format", "jsonl", "--jobs", x) for x in (1, 3))
    assert (one.returncode, len(one.stderr.splitlines())) == (1, 2)
    assert (three.returncode, three.stderr, three.stdout) == (1, one.stderr, one.stdout)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_is_left_behind(folder, number):
    with running("detect", *[folder / "00.wav"] * 2000, "--jobs", 2) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode in (130, -signal.SIGKILL)
    until(lambda: subprocess.run(["pgrep", "-f", str(folder)]).returncode == 1)
