"""Reads who gets which alerts from a configuration, and builds their sinks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from edge_aec.config import Config, RuleConfig, SecretError, read_secret
from edge_aec.errors import ConfigError, printable, suggest
from edge_aec.service.sinks.alerts.command import Command, CommandSink
from edge_aec.service.sinks.alerts.frigate import Frigate
from edge_aec.service.sinks.alerts.hook import Hook, headers_of
from edge_aec.service.sinks.alerts.sink import AlertSink, Recipient
from edge_aec.service.source_status import SourceView

OnFault = Callable[[str], None]
log = logging.getLogger(__name__)


def routes(config: Config, on_fault: OnFault) -> Iterator[tuple[RuleConfig, Recipient]]:
    """Yield each rule with each of its recipients.

    A secret's file that cannot be read is passed to `on_fault`, so that the rest still works.
    """
    common = list(_notifiers(config, on_fault))
    for recipient in common:
        yield RuleConfig(faults=True), recipient
    for title, rule in config.rules.items():
        try:
            _check_sources(rule, config)
            if rule.frigate:
                yield from _frigate_route(rule, config, on_fault)
            if rule.has_recipient:
                recipients = list(_recipients(rule, on_fault))
            elif config.notify or config.notify_file:
                recipients = common
            else:
                raise ConfigError("nobody is told; give it `notify`, `webhook` or `command`")
        except ConfigError as error:
            raise ConfigError(f"[rules.{title}]: {error}") from error
        for recipient in recipients:
            yield rule, recipient


def alert_sinks(
    config: Config, sources: Sequence[SourceView], is_demo: bool, on_fault: OnFault
) -> list[AlertSink]:
    sinks: dict[str, AlertSink] = {}
    for rule, to in routes(config, on_fault):
        for source in sources:
            if not rule.covers(source.title):
                continue
            if to.key not in sinks:
                sinks[to.key] = CommandSink(to) if isinstance(to, Command) else AlertSink(to)
            place = "the demo" if is_demo else source.title
            sinks[to.key].follow(rule, source, place, config.deaf_seconds)
    for title, rule in config.rules.items():
        if not any(rule.covers(source.title) for source in sources):
            log.warning("[rules.%s]: none of its sources is listened to", printable(title))
    return [*sinks.values()]


def heartbeat_url(config: Config, on_fault: OnFault) -> str | None:
    with _unless_unreadable(on_fault):
        return config.heartbeat or read_secret(config.heartbeat_file)
    return None


def addresses_in(text: str) -> list[str]:
    lines = map(str.strip, text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def _recipients(rule: RuleConfig, on_fault: OnFault) -> Iterator[Recipient]:
    yield from _notifiers(rule, on_fault)
    if rule.command:
        yield Command(rule.command)
    if rule.webhook:
        with _unless_unreadable(on_fault):
            yield Hook(rule.webhook, headers_of(rule))


def _frigate_route(
    rule: RuleConfig, config: Config, on_fault: OnFault
) -> Iterator[tuple[RuleConfig, Recipient]]:
    """Yield Frigate, with the part of a rule that it can record: sounds at its cameras."""
    if not config.frigate:
        raise ConfigError("Frigate has no address; give its `url` under [frigate]")
    cameras = {name: x.frigate_camera for name, x in config.sources.items() if x.frigate_camera}
    if not (sources := list(filter(rule.covers, cameras))):
        fix = "list `cameras` under [frigate], or give a source its `frigate_camera`"
        raise ConfigError(f"none of its sources has a camera in Frigate; {fix}")
    recordable = replace(rule, sources=sources, ends=False, faults=False)
    with _unless_unreadable(on_fault):
        yield recordable, Frigate(config.frigate, cameras)


def _notifiers(config: Config | RuleConfig, on_fault: OnFault) -> Iterator[Recipient]:
    addresses = list(config.notify)
    if path := config.notify_file:
        with _unless_unreadable(on_fault):
            if not (listed := addresses_in(read_secret(path) or "")):
                raise SecretError(f"{path}: it holds no address; write one on each line")
            addresses += listed
    if addresses:
        from edge_aec.service.sinks.alerts.notifier import Notifier  # Apprise is slow to import

        yield from map(Notifier, dict.fromkeys(addresses))


def _check_sources(rule: RuleConfig, config: Config) -> None:
    known = [*config.sources, *filter(None, [config.name])]
    for name in rule.sources:
        if name.casefold() not in map(str.casefold, known):
            raise ConfigError(f"no source is called {name!r}{suggest(name, known)}; correct it")


@contextmanager
def _unless_unreadable(on_fault: OnFault) -> Iterator[None]:
    try:
        yield
    except SecretError as error:
        on_fault(f"{error}, and restart")
