"""Builds the daemon that a configuration describes."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from edge_aec.audio.isolated import IsolatedMicrophone
from edge_aec.audio.microphone import Microphone
from edge_aec.audio.network import NetworkStream
from edge_aec.audio.sound_server import ServerMicrophone
from edge_aec.audio.source import Source
from edge_aec.config import Config, HistoryConfig, SourceConfig
from edge_aec.errors import ConfigError, printable
from edge_aec.model.model import Model
from edge_aec.ontology import slug
from edge_aec.service import identity, state
from edge_aec.service.control.server import ControlServer
from edge_aec.service.daemon import Daemon
from edge_aec.service.fault_record import FaultRecorder
from edge_aec.service.faults import Faults
from edge_aec.service.monitor_guard import MonitorGuard
from edge_aec.service.open_events import OpenEventStore
from edge_aec.service.outbox import Outbox
from edge_aec.service.overrides import OverrideStore
from edge_aec.service.proofs import ProofStore
from edge_aec.service.sinks.alerts.sounds import with_rule_sounds
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.delivery import DeliverySink
from edge_aec.service.source_settings import SourceSettings
from edge_aec.service.source_worker import SourceWorker
from edge_aec.service.sources import make_source, selection_of
from edge_aec.service.taught import carry_over_meanwhile
from edge_aec.service.wall_clock import WallClock
from edge_aec.streaming.reopening import REOPEN
from edge_aec.synthesis.demo import Demo

if TYPE_CHECKING:
    from edge_aec.service.sinks.history import HistorySink

ONLY = "main"  # the key of a source that the command line gave
log = logging.getLogger(__name__)


@contextmanager
def build_daemon(
    config: Config, model: Model, output: Sink, only: Source | None, faults: Faults | None = None
) -> Iterator[Daemon]:
    """Build the daemon, and hold its state folder while it runs.

    `only` is a source from the command line, which stands in for the configured ones.
    """
    faults = faults or Faults()
    clock = WallClock()
    is_demo = isinstance(only, Demo)
    identity.claim(config, only)
    name = identity.name_of(config, only)
    former_names = identity.former_names(only)
    folder = state.daemon_folder(config, name)
    # With nothing to control it from, it stores nothing, and any number of it can run.
    store = OverrideStore(folder / "controls.json" if config.is_service else None, faults)

    def make_worker(name: str, key: str, source: Source, own: SourceConfig) -> SourceWorker:
        selection = selection_of(config, own)
        title = (config.name or socket.gethostname()) if only else name
        if config.rules:
            selection = with_rule_sounds(selection, config, title, model)
        settings = SourceSettings(key, model, selection, store)
        current = settings.current()
        if muted := [label for label in current.labels if label not in current.audible]:
            log.warning("%s: still muted from before: %s", printable(name), ", ".join(muted))
        retry = (
            REOPEN if isinstance(source, Microphone | ServerMicrophone | NetworkStream) else None
        )
        if isinstance(source, Microphone):
            source = IsolatedMicrophone(source)
        if own.refuse_monitor:
            source = MonitorGuard(source)
        worker = SourceWorker(name, source, settings, retry, own.silence_seconds)
        worker.title = title
        return worker

    workers = []
    if only:
        shown = only.name.encode(errors="replace").decode()
        workers.append(make_worker(shown, ONLY, only, SourceConfig()))
    else:
        for title, own in config.sources.items():
            try:
                workers.append(make_worker(title, slug(title), make_source(own, config.board), own))
            except ConfigError as error:
                raise ConfigError(f"[sources.{title}]: {error}") from error
        _check_sources_differ(config)

    with ExitStack() as stack:
        remote = list(_remote_sinks(config, slug(name), workers, faults))
        heartbeats: list[Sink] = []
        if config.has_alerts:
            alerts, heartbeats = _alert_sinks(config, workers, is_demo, faults)
            remote += alerts
        sinks: list[Sink] = [*remote, *heartbeats]
        helpers: list[Sink] = []
        outbox = Outbox()
        if config.is_service:
            stack.enter_context(closing(state.FolderLock(folder, faults)))
            helpers.append(FaultRecorder(folder, faults))
        if remote and not is_demo:  # the demo's alarm must never reach a later, real run
            outbox = Outbox(folder / "outbox.json", [x.recipient for x in remote], faults)
            open_events = OpenEventStore(folder / "open.json", faults, former_names)
            helpers.append(open_events)
            clock.leave_alone([*outbox.restored, *open_events.orphans])
            for sink in remote:
                sink.restore(outbox, open_events.orphans)
        proofs = ProofStore(folder / "proofs.json" if config.is_service else None, faults)
        history = None
        if config.history:
            path = state.history_file(config)
            if is_demo:
                path = state.demo_history(path)
                log.info("the demo's history is kept apart, in %s", path)
            history = _history_sink(path, config.history, name, workers, faults)
            history.former_names = former_names
            sinks.append(stack.enter_context(history.claim_sources()))
        if config.web:
            from edge_aec.service.sinks.web.app import WebApp
            from edge_aec.service.sinks.web.timeline import Timeline

            timeline = Timeline(workers, history, clock)
            taught = state.taught_file(config)
            sinks.append(
                WebApp(config.web, workers, [*sinks], faults, timeline, taught, folder, proofs)
            )
        if config.web or (history and history.clips):
            for worker in workers:
                worker.keep_audio()
        if config.is_service:
            outputs = [*remote, *heartbeats]
            helpers.append(_control_server(folder, config, workers, outputs, proofs, faults))
        carry_over_meanwhile(config, [worker.settings for worker in workers])
        must_open = bool(only) and not config.is_service
        yield Daemon(workers, [output, *sinks, *helpers], outbox, clock, faults, must_open)


def _remote_sinks(
    config: Config, node: str, workers: list[SourceWorker], faults: Faults
) -> Iterator[DeliverySink]:
    if config.mqtt.url is not None:
        from edge_aec.service.sinks.mqtt.sink import MqttSink
        from edge_aec.service.sinks.web.access import page_link

        link = page_link(config.web) if config.web else None
        yield MqttSink(config.mqtt, node, workers, faults, link)
    if config.webhooks:
        from edge_aec.service.sinks.webhook import WebhookSink

        yield from map(WebhookSink, dict.fromkeys(config.webhooks))


def _alert_sinks(
    config: Config, workers: list[SourceWorker], is_demo: bool, faults: Faults
) -> tuple[Sequence[DeliverySink], list[Sink]]:
    """Build the sinks of the alerts, and the heartbeat if there is one."""
    from edge_aec.service.sinks.alerts.heartbeat import Heartbeat
    from edge_aec.service.sinks.alerts.routes import alert_sinks, heartbeat_url

    vital = []

    def on_fault(fault: str) -> None:
        vital.append(faults.add("alerts"))
        vital[-1].fail(fault)

    sinks = alert_sinks(config, workers, is_demo, on_fault)
    if sinks:
        log.info("alerts go to %s", ", ".join(sink.name for sink in sinks))
    if not (url := heartbeat_url(config, on_fault)):
        return sinks, []
    vital += [sink.fault_log for sink in sinks]
    return sinks, [Heartbeat(url, config.heartbeat_seconds, workers, vital)]


def _control_server(
    folder: Path,
    config: Config,
    workers: list[SourceWorker],
    outputs: list[Sink],
    proofs: ProofStore,
    faults: Faults,
) -> Sink:
    def serve(connection: socket.socket) -> None:
        from edge_aec.service.control.session import ControlSession, DaemonParts

        parts = DaemonParts(config, folder.name, workers, outputs, proofs, faults, server)
        ControlSession(parts, connection).serve()

    server = ControlServer(folder, serve)
    return server


def _history_sink(
    path: Path, config: HistoryConfig, name: str, workers: list[SourceWorker], faults: Faults
) -> "HistorySink":
    from edge_aec.service.sinks.history import HistorySink

    if not all(worker.live for worker in workers):
        raise ConfigError(
            "a file is not heard as it happens; use `edge-aec detect FILE --history FILE`"
        )
    config = replace(config, clips=[label.lower() for label in config.clips])
    workers[0].model.tree.mask(config.clips)  # raises for an unknown sound
    return HistorySink(path, config, name, workers, [x.coverage for x in workers], faults)


def _check_sources_differ(config: Config) -> None:
    first: dict[str, str] = {}
    for title, own in config.sources.items():
        if (other := first.setdefault(slug(title), title)) != title:
            raise ConfigError(
                f"the sources {other!r} and {title!r} are named too alike; rename one"
            )
        if own.input == "-" and (other := first.setdefault("-", title)) != title:
            raise ConfigError(f"the sources {other!r} and {title!r} both read stdin; keep one")
