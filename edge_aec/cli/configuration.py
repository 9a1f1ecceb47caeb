"""Options that a configuration file can also give. The command line wins."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge_aec.cli import options as shared
from edge_aec.errors import ConfigError

if TYPE_CHECKING:
    from edge_aec.audio.source import Source
    from edge_aec.config import Config


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        action="append",
        default=[],
        metavar="TOML",
        help="a configuration or a board's profile; may be repeated",
    )


def add_source(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--device", metavar="NAME", help="a name or an index from `devices`")
    source.add_argument("--input", metavar="FILE|URL", help="a file, a camera, or - for stdin")
    source.add_argument("--demo", action="store_true", help="a synthesized household scene")
    parser.add_argument("--channel", type=int, metavar="N", help="hear only this one, from 1")
    shared.add_raw_format(parser)


def add_mqtt(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--mqtt", metavar="URL", help="a broker, as mqtt://user@host or mqtts://user@host")
    add("--mqtt-password-file", metavar="FILE", help="default: $EDGE_AEC_MQTT_PASSWORD")
    add("--mqtt-ca-file", metavar="FILE", help="the authority of a broker's own certificate")


def add_outputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--notify", action="append", metavar="URL", help="send alerts to this Apprise address")
    add("--notify-file", metavar="FILE", help="the same for each address in a file")
    add("--heartbeat", metavar="URL", help="fetch this every minute while all is well")
    add("--webhook", action="append", metavar="URL", help="post each event here; may be repeated")
    add("--name", help="of the place, in alerts, Home Assistant and topics")
    add("--web", nargs="?", const="", metavar="[HOST:]PORT", help="serve the live page (8765)")
    add("--history", nargs="?", const="", metavar="FILE", help="keep a diary for `report`")


def config(options: argparse.Namespace) -> "Config":
    from msgspec.structs import replace

    from edge_aec.config import HistoryConfig, WebConfig, read_config

    def given(**names: str) -> dict[str, Any]:
        values = {key: getattr(options, name, None) for key, name in names.items()}
        return {key: value for key, value in values.items() if value is not None}

    read = read_config(options.config)
    if addresses := given(notify="notify", notify_file="notify_file"):
        if not all(addresses.values()):
            raise ConfigError("--notify-file is empty; give a file")
        read = replace(read, notify=[], notify_file=None)
    mqtt = given(url="mqtt", password_file="mqtt_password_file", ca_file="mqtt_ca_file")
    read = replace(
        read,
        mqtt=replace(read.mqtt, **mqtt),
        board=replace(read.board, **given(jobs="jobs")),
        **given(model="model", backend="backend", name="name", webhooks="webhook"),
        **given(notify="notify", notify_file="notify_file", heartbeat="heartbeat"),
    )
    if (history := given(file="history", clips="clips")).keys() == {"clips"} and not read.history:
        raise ConfigError("clips are kept in the history; add --history")
    if history:
        changes = {key: value for key, value in history.items() if value}
        read = replace(read, history=replace(read.history or HistoryConfig(), **changes))
    if web := given(address="web"):
        read = replace(read, web=replace(read.web or WebConfig(), **web if web["address"] else {}))
    if not hasattr(options, "labels"):
        return read
    chosen = shared.selection(options)
    thresholds = read.thresholds | dict(chosen["thresholds"] or {})
    labels = chosen["labels"] or read.labels
    return replace(read, labels=labels, thresholds=thresholds, **given(sensitivity="sensitivity"))


def is_bare(options: argparse.Namespace) -> bool:
    """Tell whether the command line names no configuration, daemon or source."""
    named = options.name, options.device, options.input, options.channel
    return not (options.config or options.demo) and named == (None,) * len(named)


def config_or_installed(options: argparse.Namespace) -> "Config":
    """Do what `config` does, but let a bare command line mean the service that `setup` made."""
    from edge_aec.service.install import layout

    if is_bare(options) and (found := layout.installed()):
        options.config = [found.config]
    return with_system_state(config(options), options.config)


def with_system_state(read: "Config", paths: list[Path]) -> "Config":
    """Give the system's configuration the state folder that systemd gives its service."""
    from msgspec.structs import replace

    from edge_aec.service.install import layout

    if layout.system_layout().config in paths and not read.state_folder:
        return replace(read, state_folder=str(layout.SYSTEM_STATE))
    return read


def only_source(options: argparse.Namespace, config: "Config") -> "Source | None":
    """Return the source that the command line means, or None for those of the configuration."""
    from edge_aec.config import SourceConfig
    from edge_aec.service.sources import make_source

    if options.demo:
        from edge_aec.synthesis.demo import Demo

        return Demo()
    if config.sources and (options.device, options.input, options.channel) == (None,) * 3:
        return None
    names = "device", "channel", "input", "rate", "channels"
    return make_source(SourceConfig(**{x: getattr(options, x) for x in names}), config.board)
