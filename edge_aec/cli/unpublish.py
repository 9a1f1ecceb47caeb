"""Remove a stopped daemon's devices from Home Assistant, and its topics from the broker."""

import argparse

from edge_aec.cli import configuration
from edge_aec.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="the daemon's; default: the one that `listen` would have")
    configuration.add_mqtt(parser)
    configuration.add_config(parser)
    configuration.add_source(parser)


def run(options: argparse.Namespace) -> int:
    from edge_aec.ontology import slug
    from edge_aec.service import identity
    from edge_aec.service.sinks.mqtt.removal import unpublish

    config = configuration.config_or_installed(options)
    if config.mqtt.url is None:
        raise ConfigError("no broker is named; give --mqtt or --config")
    node = slug(identity.name_of(config, configuration.only_source(options, config)))
    cleared = unpublish(config.mqtt, node)
    print(f"Removed {node} (devices: {cleared.devices}, retained topics: {cleared.topics}).")
    return 0
