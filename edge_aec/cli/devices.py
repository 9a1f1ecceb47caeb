"""List the audio inputs."""

import argparse
import json
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from edge_aec.cli import options as shared
from edge_aec.errors import DeviceError, printable

if TYPE_CHECKING:
    from edge_aec.audio.libpulse import ServerSource


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.audio.devices import lasting_name, list_inputs

    served = _server_microphones()
    inputs = list_inputs()
    if not (inputs or served):
        raise DeviceError("no free input found; plug in a microphone, or stop the program using it")
    for device in inputs:
        if options.format == "jsonl":
            print(json.dumps(asdict(device)))
        else:
            details = f"{device.channels} channels, {device.rate} Hz"
            if device.default:
                details += ", default"
            line = f"{device.index:3}  {device.name}  ({details})"
            lasting = str(lasting_name(device.index, inputs))
            print(f"{line}  {lasting}" if lasting.startswith("hw:") else line)
    for name, source in served.items():
        if options.format == "jsonl":
            fields = {"name": name, "channels": source.channels, "rate": source.rate}
            print(json.dumps({"index": None, **fields, "default": False}))
        else:
            details = f"{source.channels} channels, {source.rate} Hz"
            print(f"     {printable(source.description)}  ({details})  {name}")
    return 0


def _server_microphones() -> dict[str, "ServerSource"]:
    from edge_aec.audio import sound_server

    if sound_server.is_running():
        with suppress(DeviceError):  # the sound cards are still worth listing
            return {sound_server.PREFIX + x.name: x for x in sound_server.list_microphones()}
    return {}
