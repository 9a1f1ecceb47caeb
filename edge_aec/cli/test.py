"""Prove that your alarm is heard, and that a message reaches every output."""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from edge_aec.cli import configuration
from edge_aec.cli import options as shared
from edge_aec.errors import ConfigError

if TYPE_CHECKING:
    from edge_aec.service.control.client import ControlClient


def configure(parser: argparse.ArgumentParser) -> None:
    add_alarms(parser)
    parser.add_argument("--only", choices=["alarms", "outputs"], help="default: both")
    parser.add_argument("--forget", metavar="NAME", help="stop asking for this alarm")
    configuration.add_source(parser)
    configuration.add_config(parser)
    configuration.add_mqtt(parser)
    configuration.add_outputs(parser)
    shared.add_model(parser)


def add_alarms(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--alarm", action="append", metavar="NAME", help="your name for one; may be repeated")
    add("--seconds", type=_seconds, default=60, metavar="S", help="to wait for each (default: 60)")


def _seconds(text: str) -> float:
    if not (text.isdecimal() and 1 <= int(text) <= 300):
        raise argparse.ArgumentTypeError("give 1 to 300")
    return int(text)


def run(options: argparse.Namespace) -> int:
    from edge_aec.cli.dialogue import Dialogue
    from edge_aec.cli.proving import FIRST_ALARM, Prover, check_name
    from edge_aec.service.control.messages import Done, ForgetProof

    names = list(map(check_name, options.alarm or ()))
    with _daemon(options) as client:
        if options.forget:
            client.ask(ForgetProof(options.forget), Done)
            return 0
        prover = Prover(client, Dialogue(), options.seconds)
        results = [prover.await_sources()]
        if options.only != "alarms":
            results.append(prover.outputs())
        can_hear = any(not source.problem for source in client.status().sources)
        if options.only != "outputs" and can_hear:
            results += map(prover.alarm, names or prover.known_alarms() or [FIRST_ALARM])
    return 0 if all(results) else 1


@contextmanager
def _daemon(options: argparse.Namespace) -> Iterator["ControlClient"]:
    """Connect to the daemon that the options mean, or run it if it is not running."""
    from edge_aec.cli.proving import folder_of, own_daemon
    from edge_aec.service.control.client import ControlClient, running_daemons
    from edge_aec.service.install import layout

    is_named = bool(options.config or options.name)
    is_bare = configuration.is_bare(options)
    config = configuration.config_or_installed(options)
    only = configuration.only_source(options, config)
    folder = folder_of(config, only)
    is_system = folder.parent == layout.SYSTEM_STATE
    running = running_daemons(folder.parent)
    meant = [x for x in running if x.name == folder.name]
    if not (meant or is_named):
        for other in running:
            with closing(ControlClient(other)) as client:
                if is_bare or (only and only.name in (x.name for x in client.status().sources)):
                    meant.append(other)
    if len(meant) > 1:
        names = ", ".join(x.name for x in meant)
        raise ConfigError(f"several daemons are running ({names}); choose one with --name")
    if meant:
        with closing(ControlClient(meant[0])) as client:
            yield client
    elif is_system and os.geteuid():
        raise ConfigError("the system service answers only to root; run this with sudo")
    elif is_system:  # files that root made there would be closed to the service
        raise ConfigError("the service is not running; run `systemctl start edge-aec`")
    else:
        with own_daemon(config, only) as client:
            yield client
