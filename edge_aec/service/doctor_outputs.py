"""`doctor`'s checks of the optional parts: what the daemon stores, and where it sends events.

They change nothing that is stored, and send no event.
"""

import os
import shutil
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from edge_aec.config import Config, MqttConfig, WebConfig
from edge_aec.errors import ConfigError, EdgeAecError
from edge_aec.history import database
from edge_aec.model.model import Model
from edge_aec.ontology import slug
from edge_aec.service import damaged, fault_record, proofs, state, state_file, taught
from edge_aec.service.finding import Finding, attempt
from edge_aec.service.open_events import OpenEvents
from edge_aec.service.outbox import OutboxFile
from edge_aec.service.overrides import OverridesFile
from edge_aec.service.sinks.web.notices import NoticesFile
from edge_aec.utils import urls

_FILES: dict[str, tuple[str, type[state_file.Stored]]] = {
    "controls.json": ("controls", OverridesFile),
    "notices.json": ("notices", NoticesFile),
    "open.json": ("open events", OpenEvents),
    proofs.NAME: ("proofs", proofs.ProofsFile),
    "outbox.json": ("outbox", OutboxFile),
}
_CONNECT_SECONDS = 5
_PROOF_DAYS = 90


def examine_outputs(config: Config, name: str) -> Iterator[Finding]:
    """Check the outputs of the daemon of this name, and the files of all that share its folder."""
    own_folder = state.daemon_folder(config, name)
    folders = state.daemon_folders(own_folder.parent)
    if config.is_service:
        yield attempt("state folder", _writable, own_folder)
    history = state.history_file(config)
    if config.history or os.path.exists(history):
        yield attempt("history", _history, history, bool(config.history))
    yield from _set_aside("history", history)
    if not config.model:
        if os.path.exists(path := state.taught_file(config)):
            yield attempt(taught.PART, _taught, path)
        yield from _set_aside(taught.PART, path)
    for folder in folders:
        yield from _folder(folder)
    if config.web:
        yield attempt("web", _page, config.web, any(map(state.is_running, folders)))
    for url in config.webhooks:
        yield attempt("webhook", _webhook, url)
    if config.has_alerts:
        yield from _alerts(config)
    if config.mqtt.url:
        yield attempt("broker", probe_broker, config.mqtt, slug(name))
    yield from _proofs(own_folder, config.has_alerts)


def _folder(folder: Path) -> Iterator[Finding]:
    """Find one daemon's damaged files, and the faults that it has recorded."""
    found = []
    for name, (part, schema) in _FILES.items():
        try:
            state_file.read(folder / name, schema)
        except EdgeAecError as error:
            found.append(Finding(part, "fault", str(error)))
        found += _set_aside(part, folder / name)
    yield from found
    is_running = state.is_running(folder)
    with suppress(EdgeAecError):  # the next run writes it afresh
        record = state_file.read(folder / fault_record.NAME, fault_record.FaultsFile)
        for fault in record.faults.values():
            if "set aside" in fault:
                continue  # the files themselves say whether that still holds
            if is_running:
                yield Finding(f"{folder.name}, running", "fault", fault)
            else:
                yield Finding(f"{folder.name}, when it last ran", "warning", fault)


def _proofs(folder: Path, has_alerts: bool) -> Iterator[Finding]:
    """Say when each alarm and each output was last proved."""
    stored = []
    with suppress(EdgeAecError, OSError):  # a damaged file has its own line
        stored = state_file.read(folder / proofs.NAME, proofs.ProofsFile).proofs
    fix = "run `edge-aec test`"
    for proof in stored:
        proved = f"last proved {proof.proved:%Y-%m-%d %H:%M}" if proof.proved else "never proved"
        if not proof.passed:
            failure = f"its test on {proof.tested:%Y-%m-%d} failed ({proof.detail})"
            yield Finding(proof.name, "warning", f"{proved}; {failure}; {fix}")
        elif time.time() - proof.tested.timestamp() > _PROOF_DAYS * 86_400:
            yield Finding(proof.name, "warning", f"{proved}, over {_PROOF_DAYS} days ago; {fix}")
        else:
            yield Finding(proof.name, "ok", f"{proved}: {proof.detail}")
    if has_alerts and not any(proof.subject == "alarm" for proof in stored):
        yield Finding("alarms", "warning", f"none has been proved; {fix}")


def _set_aside(part: str, path: Path) -> Iterator[Finding]:
    if path.name and (found := damaged.set_aside_from(path)):
        yield Finding(part, "fault", damaged.describe(path, found))


def _writable(folder: Path) -> str:
    nearest = next(x for x in (folder, *folder.absolute().parents) if os.path.lexists(x))
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(bytes(4096))
    except OSError as error:
        fix = "check the disk's free space, the path and its permissions"
        raise ConfigError(f"{folder}: it cannot be written ({error.strerror}); {fix}") from error
    return "it can be written"


def _history(path: Path, is_on: bool) -> str:
    if is_on:
        _writable(path.parent)
    if not os.path.exists(path) or (path.is_file() and not path.stat().st_size):
        return f"{path} is still to be made"
    with database.reading(path) as connection:
        database.check(connection)
    if is_on and not os.access(path, os.W_OK):
        raise ConfigError(database.unwritable(path, PermissionError("it is read-only")))
    return f"{path} is sound"


def _taught(path: Path) -> str:
    Model.load(path)
    return f"{path} loads"


def _page(config: WebConfig, is_running: bool) -> str:
    from edge_aec.service.sinks.web.access import AccessPolicy
    from edge_aec.service.sinks.web.server import Server

    access = AccessPolicy(config)
    try:
        with Server(access, {}) as server:
            return f"{server.url} is free"
    except ConfigError as error:
        if is_running and "in use" in str(error):
            return "a daemon is running, and its own faults would show above"
        raise


def _webhook(text: str) -> str:
    url = urls.parse(text, ("https", "http"))
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        socket.create_connection((url.host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        cause = error.strerror or "no answer"
        raise ConfigError(f"{url.origin}: {cause}; check the address") from error
    return f"{url.origin} takes connections; nothing was posted"


def _alerts(config: Config) -> Iterator[Finding]:
    from edge_aec.service.sinks.alerts.routes import heartbeat_url, routes

    faults: list[str] = []
    names = {}
    try:
        names = {recipient.name: None for _, recipient in routes(config, faults.append)}
        if url := heartbeat_url(config, faults.append):
            yield attempt("heartbeat", _webhook, url)
    except ConfigError as error:
        faults.append(str(error))
    for title, rule in config.rules.items():
        if rule.command and not shutil.which(rule.command[0]):
            faults.append(f"[rules.{title}]: {rule.command[0]} cannot be run; check its path")
    yield from (Finding("alerts", "fault", fault) for fault in faults)
    if names:
        yield Finding("alerts", "ok", f"they go to {', '.join(names)}; nothing was sent")


def probe_broker(config: MqttConfig, node: str) -> str:
    """Log in, and send an empty message beside the daemon's own topics and its discovery."""
    from edge_aec.service.sinks.mqtt.client import BrokerConnection, MqttMessage
    from edge_aec.service.sinks.mqtt.discovery import Topics

    topics = Topics(config, node)
    probes = topics.of("doctor", "probe"), topics.discovery("doctor")
    with closing(BrokerConnection(config)) as connection:
        connection.open(f"edge-aec-doctor-{os.getpid()}")
        connection.publish(*(MqttMessage(topic, "") for topic in probes))
        if fault := connection.fault():
            raise ConfigError(fault)
    return f"{connection.name} lets us in, and takes messages under {topics.root} and for discovery"
