"""Check the microphone, the model and the outputs, and say how to fix what is wrong."""

import argparse
import json

from edge_aec.cli import configuration
from edge_aec.cli import options as shared
from edge_aec.errors import printable


def configure(parser: argparse.ArgumentParser) -> None:
    configuration.add_source(parser)
    configuration.add_mqtt(parser)
    configuration.add_outputs(parser)
    configuration.add_config(parser)
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.service.doctor import examine

    config = configuration.config_or_installed(options)
    failed = False
    for finding in examine(config, configuration.only_source(options, config)):
        if finding.verdict == "fault":
            failed = True
        if options.format == "jsonl":
            print(json.dumps(finding._asdict()))
        else:
            print(f"{finding.verdict:8} {printable(finding.check)}: {finding.detail}")
    return 1 if failed else 0
