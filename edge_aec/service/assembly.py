"""Builds the daemon that a configuration describes."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from edge_aec.audio.isolated import IsolatedMicrophone
from edge_aec.audio.microphone import Microphone
from edge_aec.audio.network import NetworkStream
from edge_aec.audio.source import Source
from edge_aec.config import Config, SourceConfig
from edge_aec.errors import ConfigError, printable
from edge_aec.model.model import BUNDLED, Model
from edge_aec.ontology import slug
from edge_aec.service import state
from edge_aec.service.daemon import Daemon
from edge_aec.service.open_events import OpenEventStore
from edge_aec.service.overrides import OverrideStore
from edge_aec.service.sinks.base import Sink
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.source_worker import REOPEN, SourceWorker
from edge_aec.service.sources import make_source, selection_of

ONLY = "main"  # the key of a source that the command line gave
log = logging.getLogger(__name__)


def with_taught(config: Config) -> Config:
    """Put the model that the web page has taught in the bundled model's place."""
    path = state.taught_file(config)
    if config.model or not os.path.exists(path):
        return config
    log.info("using %s, which the web page taught", path)
    taught = Model.load(path)
    if taught.exported != BUNDLED[taught.backend].read_bytes():
        log.warning(
            "this release has a newer model; run `edge-aec teach --again %s --out %s`", path, path
        )
    return replace(config, model=str(path))


@contextmanager
def build_daemon(
    config: Config, model: Model, output: Sink, only: Source | None
) -> Iterator[Daemon]:
    """Build the daemon, and hold its state folder while it runs.

    `only` is a source from the command line, which stands in for the configured ones.
    """
    name = config.name or state.default_name(only.name if only else "")
    folder = state.state_folder(config.state_folder) / slug(name)
    # With nothing to control it from, it stores nothing, and any number of it can run.
    store = OverrideStore(folder / "controls.json" if config.is_service else None)

    def make_worker(name: str, key: str, source: Source, own: SourceConfig) -> SourceWorker:
        settings = SourceSettings(key, model, selection_of(config, own), store)
        current = settings.current()
        if muted := [label for label in current.labels if label not in current.audible]:
            log.warning("%s: still muted from before: %s", printable(name), ", ".join(muted))
        retry = REOPEN if isinstance(source, Microphone | NetworkStream) else None
        if isinstance(source, Microphone):
            source = IsolatedMicrophone(source)
        return SourceWorker(name, source, settings, retry, own.silence_seconds)

    workers = []
    if only:
        worker = make_worker(
            only.name.encode(errors="replace").decode(), ONLY, only, SourceConfig()
        )
        worker.title = config.name or socket.gethostname()
        workers.append(worker)
    else:
        for title, own in config.sources.items():
            try:
                workers.append(make_worker(title, slug(title), make_source(own, config.board), own))
            except ConfigError as error:
                raise ConfigError(f"[sources.{title}]: {error}") from error
        _check_sources_differ(config)

    with ExitStack() as stack:
        sinks = list(_network_sinks(config, slug(name), workers))
        if config.is_service and (lock := state.claim(folder)):
            stack.enter_context(lock)
            open_events = OpenEventStore(folder / "open.json")
            for sink in sinks:
                sink.queue.add(open_events.orphans)
            if sinks:
                sinks.append(open_events)
        sinks += _local_sinks(config, model, workers, sinks)
        yield Daemon(workers, [output, *sinks], must_open=bool(only) and not config.is_service)


def _network_sinks(config: Config, node: str, workers: list[SourceWorker]) -> Iterator[Sink]:
    if config.mqtt.url is not None:
        from edge_aec.service.sinks.mqtt.sink import MqttSink

        yield MqttSink(config.mqtt, node, workers)
    if config.webhooks:
        from edge_aec.service.sinks.webhook import WebhookSink

        yield from map(WebhookSink, config.webhooks)


def _local_sinks(
    config: Config, model: Model, workers: list[SourceWorker], others: list[Sink]
) -> list[Sink]:
    """Make the sinks for the history and the web page."""
    sinks: list[Sink] = []
    clips = []
    history = None
    if config.history:
        from edge_aec.service.sinks.history import HistorySink

        if not all(worker.live for worker in workers):
            raise ConfigError(
                "a file has no time of day, so it has no history; use `detect --format csv`"
            )
        clips = [label.lower() for label in config.history.clips]
        model.tree.mask(clips)  # raises for an unknown sound
        history = state.history_file(config)
        coverage = [worker.coverage for worker in workers]
        sinks.append(HistorySink(history, replace(config.history, clips=clips), workers, coverage))
    if clips or config.web:
        for worker in workers:
            worker.keep_audio()
    if config.web:
        from edge_aec.service.sinks.web.app import WebApp
        from edge_aec.service.sinks.web.timeline import Timeline

        timeline = Timeline(workers, history, clips)
        sinks.append(
            WebApp(config.web, workers, others + sinks, timeline, state.taught_file(config))
        )
    return sinks


def _check_sources_differ(config: Config) -> None:
    first: dict[str, str] = {}
    for title, own in config.sources.items():
        if (other := first.setdefault(slug(title), title)) != title:
            raise ConfigError(
                f"the sources {other!r} and {title!r} are named too alike; rename one"
            )
        if own.input == "-" and (other := first.setdefault("-", title)) != title:
            raise ConfigError(f"the sources {other!r} and {title!r} both read stdin; keep one")
