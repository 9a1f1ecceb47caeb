"""Check the microphone, the model and the outputs, and say how to fix what is wrong."""

import argparse
import json
import logging
import os

from edge_aec.cli import configuration
from edge_aec.cli import options as shared
from edge_aec.errors import printable

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    configuration.add_source(parser)
    configuration.add_mqtt(parser)
    configuration.add_outputs(parser)
    configuration.add_config(parser)
    shared.add_model(parser)
    shared.add_format(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.service.doctor import examine
    from edge_aec.service.install import layout

    found = layout.installed() if configuration.is_bare(options) else None
    if found and found.is_system and os.geteuid():
        log.info("to check the system service, run this with sudo")
        config = configuration.config(options)
    else:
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
