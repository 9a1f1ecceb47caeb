"""List the audio inputs."""

import argparse
import json
from dataclasses import asdict

from edge_aec.cli import options as shared
from edge_aec.errors import DeviceError


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.audio.devices import lasting_name, list_inputs

    inputs = list_inputs()
    if not inputs:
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
    return 0
