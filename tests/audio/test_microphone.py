"""Through the real PortAudio, on virtual ALSA cards and a PulseAudio server."""

import json
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from tests.audio.test_channels import arrange
from tests.helpers import (
    assert_one_line,
    assert_well_formed,
    hiss,
    json_lines,
    read_until_start,
    run,
    running,
)
from tests.rig.microphones import pulse_server

LISTEN = ("listen", "--device", "hw:1", "--format", "jsonl")


def python(script, env):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=90)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", ["hw:1", "plughw:1,0", "hw:CARD=Mic", "USB Mic"])
def test_the_right_card_is_heard(usb, scene, name):
    usb.plug_in("Camera", 10, hiss(1))
    usb.plug_in("USB Mic", 1, scene)
    result = run("listen", "--device", name, "--duration", 2.5, "--format", "jsonl", env=usb.env)
    assert_one_line(result, 0, "48000 Hz")
    assert_well_formed(events := json_lines(result.stdout))
    assert {(e["label"], e["source"]) for e in events} >= {("doorbell", name)}
    assert events[-1]["emitted_at"] == 2.5
    assert abs(datetime.fromisoformat(events[-1]["time"]) - datetime.now(UTC)).total_seconds() < 30


def test_devices_lists_the_cards(usb):
    usb.plug_in("USB Mic", 1, hiss(1))
    assert "USB Mic: Audio (hw:1,0)  (2 channels, 48000 Hz)" in run("devices", env=usb.env).stdout


def test_hw1_never_means_hw10(usb):
    usb.plug_in("Camera", 10, hiss(1))
    assert_one_line(run(*LISTEN, env=usb.env), 1, "hw:1 is missing", "(hw:10,0)")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_open_events(usb, alarm, number):
    usb.plug_in("USB Mic", 1, alarm)
    with running(*LISTEN, env=usb.env) as process:
        events = read_until_start(process, "smoke_alarm")
        process.send_signal(number)
        assert_well_formed(events + json_lines(process.stdout.read()))
        assert process.wait() == 0


@pytest.mark.parametrize("fault", ["stall", "unplug"])
def test_a_dead_card_ends_its_events_and_says_so(usb, alarm, fault):
    audio = usb.plug_in("USB Mic", 1, alarm)
    with running(*LISTEN, env=usb.env) as process:
        events = read_until_start(process, "smoke_alarm")
        audio.unlink() if fault == "unplug" else audio.with_suffix(".raw.stall").touch()
        assert_well_formed(events + json_lines(process.stdout.read()))
        assert process.wait() == 1
        messages = process.stderr.read().splitlines()
        assert "hw:1 has stalled" in messages[-1]
        assert "(hw:1,0)" in messages[-1]
        assert sum(line.startswith("edge-aec:") for line in messages) <= 3, messages


def test_an_input_that_is_no_microphone(usb):
    result = run("listen", env=usb.env)  # ALSA's null device, which never waits
    assert result.returncode == 1
    assert "default has stalled" in result.stderr


@pytest.mark.parametrize("mapped", [False, True])
def test_an_overrun_keeps_the_clock(usb, alarm, mapped):
    usb.plug_in("USB Mic", 1, alarm, mapped=mapped)
    with running(*LISTEN, env=usb.env) as process:
        events = read_until_start(process, "smoke_alarm")
        process.send_signal(signal.SIGSTOP)
        time.sleep(4)
        process.send_signal(signal.SIGCONT)
        later = read_until_start(process, "smoke_alarm")
        assert later[-1]["onset"] > events[-1]["emitted_at"] + 3.5
        process.terminate()
        assert "s of audio lost" in process.stderr.read()


def test_a_slow_reader_loses_audio_and_counts_it(usb):
    usb.plug_in("USB Mic", 1, hiss(1))
    script = """if True:
        import time, edge_aec
        microphone = edge_aec.Microphone("hw:1", buffer_seconds=0.5)
        blocks = (block for block in microphone.blocks(0.16) if len(block.samples))
        next(blocks), time.sleep(2)
        late = next(blocks)
        print([len(late.samples) / late.rate, late.dropped / late.rate, microphone.dropped])
    """
    kept, dropped, counted = python(script, usb.env)
    assert kept == 0.5
    assert counted >= dropped > 1


def test_each_block_completes_a_step_despite_the_resampler(usb):
    usb.plug_in("USB Mic", 1, hiss(1))
    script = """if True:
        import itertools, edge_aec
        from edge_aec.audio.pcm import MonoResampler
        resampler, heard, waiting = MonoResampler(48_000, 2, 16_000), 0, []
        blocks = (b for b in edge_aec.Microphone("hw:1").blocks(0.16) if len(b.samples))
        for block in itertools.islice(blocks, 8):
            heard += len(resampler.push(block.samples))
            waiting.append(heard % 2560 / 16_000)
        print(waiting)
    """
    assert max(python(script, usb.env)) <= 0.04


@pytest.mark.parametrize("mapped", [False, True])
def test_every_sample_arrives_while_the_pace_changes(usb, mapped):
    room = hiss(8)
    room[81_000:82_000] *= 30
    audio = usb.plug_in("USB Mic", 1, room, mapped=mapped)
    script = f"""if True:
        import json, numpy, edge_aec
        heard = []
        for block in edge_aec.Microphone("hw:1").blocks(0.16):
            heard += [block.samples] if len(block.samples) else []
            if sum(map(len, heard)) > 6 * 48_000:
                break
        played = numpy.fromfile("{audio}", "<i2").reshape(-1, 2)[5760:] / 32768
        joined = numpy.concatenate(heard)
        is_same = numpy.array_equal(joined, played[: len(joined)])
        print(json.dumps([is_same, [len(x) // 7680 for x in heard]]))
    """
    is_same, steps = python(script, usb.env)
    assert is_same
    assert {1, 6} <= set(steps)


def test_busy_while_listening_and_free_after_cancelling(usb, alarm):
    usb.plug_in("USB Mic", 1, alarm)
    script = """if True:
        import asyncio, json, threading, edge_aec

        async def first_event(then=None):
            async with edge_aec.alisten(edge_aec.Microphone("hw:1")) as events:
                async for event in events:
                    if then is None:
                        return event.label
                    then.set()

        async def main():
            owner = asyncio.create_task(first_event(heard := asyncio.Event()))
            await heard.wait()
            (busy,) = await asyncio.gather(first_event(), return_exceptions=True)
            owner.cancel()
            await asyncio.wait([owner])
            print(json.dumps([str(busy), await first_event()]))

        asyncio.run(main())
    """
    busy, label = python(script, usb.env)
    assert "is busy" in busy
    assert label == "alarm"


def test_a_card_that_another_program_holds(usb, alarm):
    usb.plug_in("USB Mic", 1, alarm)
    with running(*LISTEN, env=usb.env) as owner:
        read_until_start(owner, "alarm")
        assert_one_line(run(*LISTEN, env=usb.env), 1, "another program", "inputs found")


@pytest.mark.parametrize("fault", [signal.SIGSTOP, signal.SIGKILL])
def test_a_hung_or_killed_sound_server_cannot_hang_us(tmp_path, scene_file, fault):
    with (
        pulse_server(tmp_path) as (server, env),
        running("listen", "--device", "mic", "--format", "jsonl", env=env) as process,
    ):
        assert "listening to mic" in process.stderr.readline()
        with subprocess.Popen(["paplay", "--device", "room", scene_file], env=env) as player:
            events = read_until_start(process, "doorbell")
            server.send_signal(fault)
            player.kill()
        assert_well_formed(events + json_lines(process.stdout.read()))
        assert process.wait() == 1
        assert "mic has stalled" in process.stderr.read()


def test_a_sound_server_that_hangs_at_the_start(tmp_path):
    with pulse_server(tmp_path) as (server, env):
        server.send_signal(signal.SIGSTOP)
        assert_one_line(run("listen", "--device", "mic", env=env), 1, "does not answer")


@pytest.mark.parametrize(("channel", "code", "heard"), [(1, 0, False), (2, 0, True), (3, 2, False)])
def test_one_channel_can_be_chosen(usb, scene, channel, code, heard):
    usb.plug_in("USB Mic", 1, scene)
    result = run(*LISTEN, "--channel", channel, "--duration", 2, env=usb.env)
    assert (result.returncode, '"doorbell"' in result.stdout) == (code, heard)


@pytest.mark.parametrize(("channels", "flags"), [(1, ()), (6, ()), (6, ("--channel", 6))])
def test_cards_with_other_channel_counts(usb, scene, channels, flags):
    usb.plug_in("USB Mic", 1, scene, channels)
    assert '"doorbell"' in run(*LISTEN, *flags, "--duration", 2, env=usb.env).stdout


@pytest.mark.parametrize(("letters", "heard"), [("mi", True), ("mlmlmp", True), ("dddddm", False)])
def test_only_an_arrays_microphones_are_heard(usb, alarm, letters, heard):
    usb.plug_in("USB Mic", 1, arrange(alarm / 30, letters))
    result = run(*LISTEN, "--duration", 8, env=usb.env)
    assert (result.returncode, '"alarm"' in result.stdout) == (0, heard)


def test_a_card_with_only_s24_le(usb):
    usb.plug_in("USB Mic", 1, hiss(1), sample_format="S24_LE")
    result = run(*LISTEN, env=usb.env)
    assert result.returncode == 1
    assert "no sample format" in result.stderr.splitlines()[-1]  # after a line of PortAudio's own
