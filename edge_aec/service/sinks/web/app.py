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
from edge_aec.events import Event
from edge_aec.fewshot.examples import cut_example
from edge_aec.fewshot.format import Example
from edge_aec.history.records import Key
from edge_aec.ontology import ASSETS
from edge_aec.service.daemon import HUNG_SECONDS
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.web import metrics
from edge_aec.service.sinks.web.access import AccessPolicy
from edge_aec.service.sinks.web.enrolment import EnrolmentHandler
from edge_aec.service.sinks.web.live_view import LiveView
from edge_aec.service.sinks.web.server import Reply, Route, Server, as_json
from edge_aec.service.sinks.web.timeline import Timeline
from edge_aec.service.source_worker import SourceWorker

JUST_HEARD_SECONDS = 8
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
        ears: Sequence[SourceWorker],
        others: Sequence[Sink],
        timeline: Timeline,
        taught: Path,
    ) -> None:
        super().__init__("web")
        self._ears, self._others, self._timeline = ears, others, timeline
        self._live, self._tutor = (
            {x.name: LiveView(x) for x in ears},
            EnrolmentHandler(taught, [x.tuning for x in ears]),
        )
        routes: dict[str, Route] = {
            f"GET /{path}": partial(_file, *file) for path, file in _FILES.items()
        }
        routes |= {"GET /healthz": self._health, "GET /metrics": self._metrics}
        routes |= {"GET /api/live": self._view, "GET /api/clip": self._clip}
        for name in ("threshold", "mute", "teach", "wrong", "forget"):
            routes[f"POST /api/{name}"] = partial(self._act, name)
        self.server = Server(AccessPolicy(config), routes)

    def run(self) -> None:
        log.info("the page is at %s", self.server.url)
        # A blocking accept needs no polling; the process's end closes the socket.
        threading.Thread(target=self.server.serve_forever, args=[3600], daemon=True).start()
        super().run()

    def deliver(self, events: list[Event]) -> None:
        self._timeline.add(events)

    def _read(self, given: dict[str, Any]) -> tuple[_Request, SourceWorker]:
        request = msgspec.convert(given, _Request, strict=False)
        if request.source and request.source not in self._live:
            raise ConfigError("there is no such source; reload the page")
        return request, self._live[request.source].ear if request.source else self._ears[0]

    def _view(self, given: dict[str, Any]) -> Reply:
        request, ear = self._read(given)
        sounding = {x.name: self._timeline.sounding(x.name) for x in self._ears}
        view = self._live[ear.name].view(request.after, request.label, sounding[ear.name])
        sources = []
        for x in self._ears:
            tree = x.tuning.model.tree
            deepest = tree.deepest(dict.fromkeys(sounding[x.name] & tree.paths.keys(), 1))
            now = {"heard": list(map(tree.name, deepest)), "alarm": "alarm" in sounding[x.name]}
            sources.append({"name": x.name} | now | x.status._asdict())
        return as_json(
            view | {"source": ear.name, "sources": sources, "events": self._timeline.view(ear.name)}
        )

    def _clip(self, given: dict[str, Any]) -> Reply:
        request, ear = self._read(given)
        return Reply(self._timeline.clip(_key(request, ear)), "audio/wav")

    def _act(self, action: str, given: dict[str, Any]) -> Reply:
        request, ear = self._read(given)
        message = "Saved."
        match action:
            case "threshold":
                ear.tuning.set_threshold(request.label, request.threshold)
            case "mute":
                ear.tuning.set_muted(request.label, request.muted)
            case "teach":
                message = self._tutor.teach(
                    request.name, request.parent or None, self._example(request, ear)
                )
            case "wrong":
                message = self._tutor.mark_wrong(request.label, self._example(request, ear))
            case "forget":
                message = self._tutor.forget(request.label)
        return as_json({"message": message})

    def _example(self, request: _Request, ear: SourceWorker) -> Example:
        if request.until is not None and ear.tape:
            began, samples = (
                time.time(),
                ear.tape.cut(request.until - JUST_HEARD_SECONDS, request.until),
            )
        else:
            samples = self._timeline.audio(key := _key(request, ear))
            began = key.onset / 1000
        return cut_example(
            time.strftime("the sound of %Y-%m-%d %H:%M:%S", time.localtime(began)), samples
        )

    def _health(self, _given: dict[str, Any]) -> Reply:
        problems = {
            x.name: x.status.problem
            or (
                None
                if x.status.hearing and time.monotonic() - x.beat < HUNG_SECONDS
                else "not heard"
            )
            for x in self._ears
        }
        healthy = not any(problems.values())
        sinks = {sink.name: sink.complaints.fault for sink in self._others}
        return as_json(
            {"healthy": healthy, "sources": problems, "sinks": sinks}, 200 if healthy else 503
        )

    def _metrics(self, _given: dict[str, Any]) -> Reply:
        text = metrics.metrics(self._ears, self._others, dict(self._timeline.counts))
        return Reply(text.encode(), metrics.KIND)


def _key(request: _Request, ear: SourceWorker) -> Key:
    if request.onset is None or not 0 <= request.onset < 1 << 53:
        raise ConfigError("name the event by its label and onset")
    return Key(ear.name, request.label, request.onset)


def _file(name: str, kind: str, _given: dict[str, Any]) -> Reply:
    return Reply((ASSETS / "web" / name).read_bytes(), f"{kind}; charset=utf-8")
