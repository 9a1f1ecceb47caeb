"""Checks each thing that listening depends on, and says how to fix what is wrong."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from edge_aec.audio import devices
from edge_aec.audio.channels import ChannelMixer
from edge_aec.audio.isolated import IsolatedMicrophone
from edge_aec.audio.microphone import Microphone
from edge_aec.audio.source import POLL_SECONDS, Source
from edge_aec.config import Config, SourceConfig
from edge_aec.errors import AudioError, EdgeAecError
from edge_aec.model.model import Model
from edge_aec.service import identity, state
from edge_aec.service.control.client import ControlClient
from edge_aec.service.doctor_outputs import examine_outputs
from edge_aec.service.finding import Finding, attempt
from edge_aec.service.sinks.alerts.sounds import with_rule_sounds
from edge_aec.service.sources import make_source, selection_of
from edge_aec.streaming.detector import Detector
from edge_aec.streaming.selection import missing_alarms_notice, select
from edge_aec.synthesis import demo

DEV_SND = Path("/dev/snd")
_LISTEN_SECONDS = 2
_WAIT_SECONDS = 15
_QUIET_DB = -80
_CLIPPED_SHARE = 0.001


def examine(config: Config, only: Source | None) -> Iterator[Finding]:
    yield attempt("model", _model, config)
    yield from _left_out(config, only)
    named = {x: make_source(own, config.board) for x, own in config.sources.items()}
    sources = {only.name: only} if only else named
    if any(isinstance(source, Microphone) for source in sources.values()):
        yield attempt("PortAudio", _portaudio)
        yield attempt("permissions", _permissions)
    daemon = identity.name_of(config, only)
    if state.is_running(folder := state.daemon_folder(config, daemon)):
        yield from _running(folder, sources)
    else:
        for name, source in sources.items():
            yield from _source(name, source)
    yield from examine_outputs(config, daemon)


def _running(folder: Path, sources: dict[str, Source]) -> Iterator[Finding]:
    """Ask the daemon about the sources that it holds, and open the others."""
    held = {}
    with suppress(EdgeAecError), closing(ControlClient(folder)) as client:
        held = {report.name: report for report in client.status().sources}
    for name, source in sources.items():
        if name not in held:
            yield from _source(name, source)
        elif problem := held[name].problem:
            yield Finding(name, "fault", problem)
        else:
            yield Finding(name, "ok", f"the daemon hears it, at {held[name].decibels:.0f} dBFS")


def _left_out(config: Config, only: Source | None) -> Iterator[Finding]:
    choices = {"labels": SourceConfig()} if only else config.sources
    with suppress(EdgeAecError):  # the model's own line says why
        model = _load(config)
        for name, own in choices.items():
            if notice := missing_alarms_notice(model, selection_of(config, own)["labels"]):
                yield Finding(name, "warning", notice)


def _load(config: Config) -> Model:
    model = Model.load(config.model, backend=config.backend)
    if config.is_service:
        with suppress(EdgeAecError):  # there may be none, and a damaged one has its own check
            model = Model.load(state.taught_file(config))
    return model


def _model(config: Config) -> str:
    model = _load(config)
    for own in config.sources.values():
        select(model, **selection_of(config, own))  # raises for an unknown sound
    with_rule_sounds(selection_of(config), config, "", model)  # likewise
    events = Detector(model, **selection_of(config)).push(demo.scene())
    count = len([event for event in events if event.kind == "start"])
    return f"{len(model.tree)} sounds, on {model.network.runtime}; {count} events in a test scene"


def _portaudio() -> str:
    """Look for PortAudio. Starting it can hang, so that is left to the capture process."""
    from ctypes.util import find_library

    if sys.platform == "linux" and not find_library("portaudio"):
        raise AudioError(devices.NO_PORTAUDIO)
    return "installed"


def _permissions() -> str:
    inputs = list(DEV_SND.glob("pcm*c"))
    if closed := [path.name for path in inputs if not os.access(path, os.R_OK | os.W_OK)]:
        fix = "run `sudo usermod -aG audio $USER`, then log in again"
        raise AudioError(f"{', '.join(closed)} in {DEV_SND} cannot be opened; {fix}")
    return f"{len(inputs)} inputs in {DEV_SND}, none of them forbidden"


def _source(name: str, source: Source) -> Iterator[Finding]:
    source = IsolatedMicrophone(source) if isinstance(source, Microphone) else source
    received = []
    seconds = 0.0
    waited = 0.0
    try:
        with closing(source.blocks(0.16)) as blocks:
            for block in blocks:
                if len(block.samples):
                    received.append(block)
                    seconds += len(block.samples) / block.rate
                else:
                    waited += POLL_SECONDS
                if seconds >= _LISTEN_SECONDS or waited >= _WAIT_SECONDS:
                    break
        if not received:
            raise AudioError("no audio arrives; check what feeds it")
    except EdgeAecError as error:
        yield Finding(name, "fault", str(error))
        return
    samples = np.concatenate([block.samples for block in received])
    mixer = ChannelMixer(received[0].rate, samples.shape[1])
    deviation = np.concatenate([mixer.push(samples), mixer.flush()]).std(dtype=float)
    heard = np.flatnonzero(mixer.weights)
    clipped = np.mean(np.abs(samples[:, heard]) >= 0.999)
    layout = f"{received[0].rate} Hz, {mixer.channels} channels"
    if len(heard) < mixer.channels:
        layout += f", of which it hears {', '.join(map(str, heard + 1))}"
    yield Finding(name, "ok", layout)
    level = f"{20 * math.log10(deviation or 1e-6):.0f} dBFS"
    gain = "its capture volume in `alsamixer` (F4), or in the camera"
    if not deviation:
        yield Finding(f"{name} level", "fault", f"only silence; unmute it, or raise {gain}")
    elif deviation < 10 ** (_QUIET_DB / 20):
        yield Finding(f"{name} level", "warning", f"{level} is very quiet; raise {gain}")
    else:
        yield Finding(f"{name} level", "ok", level)
    if clipped > _CLIPPED_SHARE:
        yield Finding(f"{name} clipping", "warning", f"{clipped:.1%} of samples; lower {gain}")
    else:
        yield Finding(f"{name} clipping", "ok", "none")
