"""Measure speed, delay and memory on this machine."""

import argparse
from pathlib import Path

from edge_aec.cli import options as shared
from edge_aec.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--against", type=Path, metavar="YAMNET", help="also measure this yamnet.tflite")
    add("--duration", type=float, default=10, metavar="S", help="of each run in real time (10)")
    shared.add_model(parser)
    shared.add_format(parser, ["json"])


def run(options: argparse.Namespace) -> int:
    from edge_aec.benchmark.run import measure
    from edge_aec.benchmark.text import render

    if not 1 <= options.duration <= 3600:
        raise ConfigError(f"the duration is {options.duration}; give 1 to 3600 seconds")
    report = measure(shared.load_model(options), options.model, options.against, options.duration)
    print(render(report) if options.format == "text" else shared.as_json(report, options.format))
    return 0
