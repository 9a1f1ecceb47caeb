"""The sink behind the page: what each address does."""

import logging
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_aec.config import WebConfig
from edge_aec.errors import ConfigError
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import Example
from edge_aec.history.records import Key
from edge_aec.ontology import ASSETS
from edge_aec.service.daemon import HUNG_SECONDS
from edge_aec.service.faults import Faults
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.web import metrics
from edge_aec.service.sinks.web.access import AccessPolicy
from edge_aec.service.sinks.web.enrolment import EnrolmentHandler
from edge_aec.service.sinks.web.live_view import LiveView
from edge_aec.service.sinks.web.server import Reply, Route, Server, as_json
from edge_aec.service.sinks.web.timeline import Timeline
from edge_aec.service.source_status import SourceControl, SourceView

JUST_HEARD_SECONDS = 8
_BIND_SECONDS = 2  # between attempts to get the address
_FILES = {
    "": ("index.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
    "icon.svg": ("icon.svg", "image/svg+xml"),
}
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


class WebApp(Sink):
    def __init__(
        self,
        config: WebConfig,
        sources: Sequence[SourceControl],
        others: Sequence[Sink],
        faults: Faults,
        timeline: Timeline,
        taught: Path,
    ) -> None:
        super().__init__("web")
        self._sources = sources
        self._config = config
        self._others = others
        self._faults = faults
        self._server: Server | None = None
        self._is_loaded = False
        self._timeline = timeline
        self._live = {x.name: LiveView(x) for x in sources}
        self._enrolment = EnrolmentHandler(taught, [x.settings for x in sources])
        routes: dict[str, Route] = {
            f"GET /{path}": partial(_file, *file) for path, file in _FILES.items()
        }
        routes |= {"GET /healthz": partial(self._health, "healthy")}
        routes |= {"GET /livez": partial(self._health, "listening"), "GET /metrics": self._metrics}
        routes |= {"GET /api/live": self._view, "GET /api/clip": self._clip}
        for name in ("threshold", "mute", "teach", "wrong", "forget"):
            routes[f"POST /api/{name}"] = partial(self._act, name)
        self._routes = routes
        if not config.token_file:  # a file that cannot be read is a fault, and may be mended
            AccessPolicy(config)  # raises for a mistake in the configuration

    def run(self) -> None:
        if not self._is_loaded:
            self._is_loaded = True
            self._timeline.load()
        while not self.closing.is_set() or self.queue:
            self._server = self._server or self._serve()
            self.queue.wait(None if self._server else _BIND_SECONDS)
            self._timeline.add(self.queue.take_all())
            if self._server:
                self.fault_log.recover("the page works again")

    def _serve(self) -> Server | None:
        """Start the server, if its address can be had."""
        try:
            server = Server(AccessPolicy(self._config), self._routes)
        except ConfigError as error:
            self.fault_log.fail(str(error))
            return None
        self.fault_log.fault = None
        log.info("the page is at %s", server.url)
        # A blocking accept needs no polling; the process's end closes the socket.
        threading.Thread(target=server.serve_forever, args=[3600], daemon=True).start()
        return server

    def _read(self, given: dict[str, Any]) -> tuple[_Request, SourceControl]:
        request = msgspec.convert(given, _Request, strict=False)
        if request.source and request.source not in self._live:
            raise ConfigError("there is no such source; reload the page")
        return request, self._live[request.source].source if request.source else self._sources[0]

    def _view(self, given: dict[str, Any]) -> Reply:
        request, source = self._read(given)
        sounding = {x.name: self._timeline.sounding(x.name) for x in self._sources}
        view = self._live[source.name].view(request.after, request.label, sounding[source.name])
        sources = [_summary(x, sounding[x.name]) for x in self._sources]
        events = self._timeline.view(source.name)
        view |= {"source": source.name, "sources": sources, "events": events}
        return as_json(view | {"faults": [*self._faults.current().values()]})

    def _clip(self, given: dict[str, Any]) -> Reply:
        request, source = self._read(given)
        return Reply(self._timeline.clip(_key(request, source)), "audio/wav")

    def _act(self, action: str, given: dict[str, Any]) -> Reply:
        request, source = self._read(given)
        message = "Saved."
        match action:
            case "threshold":
                source.settings.set_threshold(request.label, request.threshold)
            case "mute":
                source.settings.set_muted(request.label, request.muted)
            case "teach":
                message = self._enrolment.teach(
                    request.name, request.parent or None, self._example(request, source)
                )
            case "wrong":
                message = self._enrolment.mark_wrong(request.label, self._example(request, source))
            case "forget":
                message = self._enrolment.forget(request.label)
        return as_json({"message": message})

    def _example(self, request: _Request, source: SourceControl) -> Example:
        if request.until is not None and source.audio_history:
            began = time.time()
            samples = source.audio_history.cut(request.until - JUST_HEARD_SECONDS, request.until)
        else:
            key = _key(request, source)
            samples = self._timeline.audio(key)
            began = key.onset / 1000
        return cut_example(
            time.strftime("the sound of %Y-%m-%d %H:%M:%S", time.localtime(began)), samples
        )

    def _health(self, wanted: str, _given: dict[str, Any]) -> Reply:
        problems = {source.name: _problem(source) for source in self._sources}
        faults = self._faults.current()
        listening = not any(problems.values())
        verdicts = {"healthy": listening and not faults, "listening": listening}
        sinks = {sink.name: faults.get(sink.name) for sink in self._others}
        details = {"sources": problems, "sinks": sinks, "faults": faults}
        return as_json(verdicts | details, 200 if verdicts[wanted] else 503)

    def _metrics(self, _given: dict[str, Any]) -> Reply:
        text = metrics.metrics(self._sources, self._others, dict(self._timeline.counts))
        return Reply(text.encode(), metrics.KIND)


def _summary(source: SourceView, sounding: set[str]) -> dict[str, object]:
    """Describe one source for the page's banner."""
    tree = source.model.tree
    status = source.status
    deepest = tree.deepest(dict.fromkeys(sounding & tree.paths.keys(), 1))
    return {
        "name": source.name,
        "heard": list(map(tree.name, deepest)),
        "alarm": "alarm" in sounding,
        "hearing": status.receiving,
        "problem": status.problem,
    }


def _problem(source: SourceView) -> str | None:
    """Say why a source is not healthy, if it is not."""
    status = source.status
    if status.problem:
        return status.problem
    is_alive = time.monotonic() - source.heartbeat < HUNG_SECONDS
    return None if status.receiving and is_alive else "not heard"


def _key(request: _Request, source: SourceControl) -> Key:
    if request.onset is None or not 0 <= request.onset < 1 << 53:
        raise ConfigError("name the event by its label and onset")
    return Key(source.name, request.label, request.onset)


def _file(name: str, kind: str, _given: dict[str, Any]) -> Reply:
    return Reply((ASSETS / "web" / name).read_bytes(), f"{kind}; charset=utf-8")
