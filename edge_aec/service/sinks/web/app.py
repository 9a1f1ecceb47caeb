"""The sink behind the page: what each address does."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_aec.audio import wav
from edge_aec.config import WebConfig
from edge_aec.errors import ConfigError
from edge_aec.events import Event
from edge_aec.features import Floats
from edge_aec.fewshot.examples import samples_of
from edge_aec.history.records import Key
from edge_aec.ontology import ASSETS
from edge_aec.service.faults import Faults
from edge_aec.service.proofs import ProofStore
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.web import controls, metrics, notices
from edge_aec.service.sinks.web.access import AccessPolicy
from edge_aec.service.sinks.web.enrolment import EnrolmentHandler
from edge_aec.service.sinks.web.live_view import LiveView
from edge_aec.service.sinks.web.server import Reply, Route, Server, as_json, sentence
from edge_aec.service.sinks.web.summary import proofs_of, summary
from edge_aec.service.sinks.web.timeline import Timeline
from edge_aec.service.source_settings import SNOOZE, SNOOZE_MINUTES
from edge_aec.service.source_status import HUNG_SECONDS, SourceControl, SourceState, SourceView

JUST_HEARD_SECONDS = 8
_BIND_SECONDS = 2  # between attempts to get the address
_KINDS = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_ACTIONS = (
    "threshold",
    "mute",
    "all-sounds",
    "dismiss",
    "teach",
    "remove",
    "wrong",
    "undo",
    "forget",
)
log = logging.getLogger(__name__)


class _Request(msgspec.Struct, frozen=True):
    source: str | None = None
    label: str = ""
    onset: int | None = None  # with `label`, an event
    until: Annotated[float, msgspec.Meta(ge=0, le=1e10)] | None = None  # or the audio before this
    after: int = 0
    name: str = ""
    parent: str | None = None
    threshold: float | None = None
    muted: bool = False
    minutes: float = SNOOZE_MINUTES
    take: str = ""
    ids: list[int] = []  # of notices
    brief: bool = False  # only what the bedside mode shows


class WebApp(Sink):
    def __init__(
        self,
        config: WebConfig,
        sources: Sequence[SourceControl],
        others: Sequence[Sink],
        faults: Faults,
        timeline: Timeline,
        taught: Path,
        folder: Path,
        proofs: ProofStore,
    ) -> None:
        super().__init__("web")
        self._sources = sources
        self._config = config
        self._others = others
        self._faults = faults
        self._server: Server | None = None
        self._is_loaded = False
        self._timeline = timeline
        self._live = {x.name: LiveView(x, timeline.clock) for x in sources}
        self._proofs = proofs
        self._notices = notices.Notices(folder / notices.NAME, sources, faults, timeline.clock)
        self._enrolment = EnrolmentHandler(taught, [x.settings for x in sources])
        files = {path.name: path for path in (ASSETS / "web").iterdir() if path.suffix in _KINDS}
        files[""] = files.pop("index.html")
        routes: dict[str, Route] = {f"GET /{name}": partial(_file, x) for name, x in files.items()}
        routes |= {"GET /healthz": partial(self._health, "healthy")}
        routes |= {"GET /livez": partial(self._health, "listening"), "GET /metrics": self._metrics}
        routes |= {"GET /watchdog": self._watchdog}
        routes |= {"GET /api/live": self._view, "GET /api/clip": self._clip}
        for name in _ACTIONS:
            routes[f"POST /api/{name}"] = partial(self._act, name)
        self._routes = routes
        if not config.token_file:  # a file that cannot be read is a fault, and may be mended
            AccessPolicy(config)  # raises for a mistake in the configuration

    def accept(self, events: list[Event]) -> None:
        if events:  # all of one source, on its own thread
            self._live[events[0].source].near_misses.note_events(events)
        super().accept(events)

    def run(self) -> None:
        if not self._is_loaded:
            self._is_loaded = True
            self._timeline.load()
            self._notices.start()
        while not self.closing.is_set() or self.queue:
            self._server = self._server or self._serve()
            self.queue.wait(None if self._server else _BIND_SECONDS)
            events = self.queue.take_all()
            self._timeline.add(events)
            self._notices.update(events)
            if self._server:
                self.fault_log.recover("the page works again")
        self._notices.stop()

    def _serve(self) -> Server | None:
        """Start the server, if its address can be had."""
        try:
            server = Server(AccessPolicy(self._config), self._routes)
        except ConfigError as error:
            self.fault_log.fail(str(error))
            return None
        self.fault_log.fault = None
        way = ", for Home Assistant's ingress alone" if server.access.ingress_proxy else ""
        log.info("the page is at %s%s", server.url, way)
        # A blocking accept needs no polling; the process's end closes the socket.
        threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
        return server

    def _read(self, given: dict[str, Any]) -> tuple[_Request, SourceControl]:
        request = msgspec.convert(given, _Request, strict=False)
        if request.source and request.source not in self._live:
            raise ConfigError("there is no such source; reload the page")
        return request, self._live[request.source].source if request.source else self._sources[0]

    def _view(self, given: dict[str, Any]) -> Reply:
        if given.get("source") not in self._live:  # as after a restart with other sources
            given = given | {"source": None, "after": 0}
        request, source = self._read(given)
        sounding = {x.name: self._timeline.sounding(x.name) for x in self._sources}
        faults = [sentence(x) for part, x in self._faults.current().items() if part != SNOOZE]
        view: dict[str, object] = {
            "now": self.clock.now(),
            "source": source.name,
            "sources": [summary(x, sounding[x.name]) for x in self._sources],
            "notices": self._notices.current,
            "faults": faults,
        }
        if not request.brief:
            view |= self._live[source.name].view(
                request.after, request.label, sounding[source.name]
            )
            view |= {"events": self._timeline.view(source.name), "taught": self._enrolment.view()}
            view["proofs"] = proofs_of(self._proofs, self._others)
        return as_json(view)

    def _clip(self, given: dict[str, Any]) -> Reply:
        request, source = self._read(given)
        if request.take:
            samples = samples_of(self._enrolment.find(request.label, request.take))
            return Reply(wav.encode(samples), "audio/wav")
        return Reply(self._timeline.clip(_key(request, source)), "audio/wav")

    def _act(self, action: str, given: dict[str, Any]) -> Reply:
        request, source = self._read(given)
        settings = source.settings
        message = ""
        match action:
            case "threshold":
                message = controls.set_threshold(settings, request.label, request.threshold)
            case "mute" if request.muted:
                message = controls.mute(settings, request.label, request.minutes)
            case "mute":
                message = controls.unmute(settings, request.label)
            case "all-sounds":
                message = controls.end_alarms_only(settings)
            case "dismiss":
                self._notices.dismiss(request.ids)
            case "teach":
                samples = self._heard(request, source)
                message = self._enrolment.teach(request.name, request.parent or None, samples)
            case "remove":
                message = self._enrolment.remove(request.label, request.take)
            case "wrong":
                message = self._mark_wrong(_key(request, source), source)
            case "undo":
                key = _key(request, source)
                parts = self._enrolment.unmark(key), self._timeline.mark(key, False)
                message = " ".join(filter(None, ("The mark is undone.", *parts)))
            case "forget":
                message = self._enrolment.forget(request.label)
        return as_json({"message": message})

    def _heard(self, request: _Request, source: SourceControl) -> Floats:
        if request.until is not None and source.audio_history:
            return source.audio_history.cut(request.until - JUST_HEARD_SECONDS, request.until)
        return self._timeline.audio(_key(request, source))

    def _mark_wrong(self, key: Key, source: SourceControl) -> str:
        samples = None
        with suppress(ConfigError):
            samples = self._timeline.audio(key)
        in_history = self._timeline.mark(key, True)
        learnt = self._enrolment.mark_wrong(key, samples, source.settings)
        return " ".join(filter(None, ("Marked as wrong.", in_history, learnt)))

    def _health(self, wanted: str, _given: dict[str, Any]) -> Reply:
        problems = {source.name: _problem(source) for source in self._sources}
        faults = self._faults.current()
        listening = not any(problems.values())
        verdicts = {"healthy": listening and not faults, "listening": listening}
        sinks = {sink.name: faults.get(sink.name) for sink in self._others}
        details = {"sources": problems, "sinks": sinks, "faults": faults}
        return as_json(verdicts | details, 200 if verdicts[wanted] else 503)

    def _watchdog(self, _given: dict[str, Any]) -> Reply:
        """Fail only for what a restart cures. One for an absent camera would deafen the rest."""
        hung = [source.name for source in self._sources if _hangs(source)]
        return as_json({"hung": hung}, 503 if hung else 200)

    def _metrics(self, _given: dict[str, Any]) -> Reply:
        text = metrics.metrics(self._sources, self._others, dict(self._timeline.counts))
        return Reply(text.encode(), metrics.KIND)


def _problem(source: SourceView) -> str | None:
    """Say why a source is not healthy, if it is not."""
    status = source.status
    if status.problem:
        return status.problem
    return None if status.receiving and not _hangs(source) else "not heard"


def _hangs(source: SourceView) -> bool:
    has_ended = source.status.state in (SourceState.FINISHED, SourceState.FAILED)
    return not has_ended and time.monotonic() - source.heartbeat >= HUNG_SECONDS


def _key(request: _Request, source: SourceControl) -> Key:
    if request.onset is None or not 0 <= request.onset < 1 << 53:
        raise ConfigError("name the event by its label and onset")
    return Key(source.name, request.label, request.onset)


def _file(path: Path, _given: dict[str, Any]) -> Reply:
    return Reply(path.read_bytes(), f"{_KINDS[path.suffix]}; charset=utf-8")
