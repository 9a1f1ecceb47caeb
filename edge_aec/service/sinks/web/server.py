"""HTTP itself: each request is checked, routed and answered on a thread of its own."""

import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec

from edge_aec.errors import ConfigError, EdgeAecError
from edge_aec.service.sinks.web.access import AccessPolicy, page_url

MOST_CONNECTIONS = 64
LONGEST_BODY = 16 << 10
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_POLICY = "default-src 'self'; frame-ancestors '{}'; base-uri 'none'"


class Reply(NamedTuple):
    body: bytes
    kind: str = "application/json"
    code: int = 200


def as_json(value: object, code: int = 200) -> Reply:
    return Reply(msgspec.json.encode(value), code=code)


def sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].rstrip('.')}."


Route = Callable[[dict[str, Any]], Reply]  # given the query or, for a POST, the JSON body


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = MOST_CONNECTIONS

    def __init__(self, access: AccessPolicy, routes: Mapping[str, Route]) -> None:
        self.access = access
        self.routes = routes
        # Home Assistant shows the page in a frame, under its own origin.
        policy = _POLICY.format("self" if access.ingress_proxy else "none")
        self.common_headers = _HEADERS | {"Content-Security-Policy": policy}
        self._room = threading.Semaphore(MOST_CONNECTIONS)
        self.address_family = socket.AF_INET6 if access.host.version == 6 else socket.AF_INET
        try:
            super().__init__((str(access.host), access.port), _Handler)
        except OSError as error:
            raise ConfigError(
                f"the page cannot use {self.url}: {error.strerror}; choose another port"
            ) from error

    @property
    def url(self) -> str:
        return page_url(self.access.host, self.server_address[1])

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # the browser has gone
                super().finish_request(request, client_address)
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 10
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        name = f"{self.command} {path}"
        refusal = self.server.access.refusal(
            self.headers, self.client_address[0], self.connection.getsockname()[0], name == "GET /"
        )
        if refusal or name not in self.server.routes:
            code, message = refusal or (404, "there is no such page")
            self._refuse(message, code)
            return
        try:
            given = self._body() if self.command == "POST" else dict(parse_qsl(query))
            self._send(self.server.routes[name](given))
        except EdgeAecError as error:
            self._refuse(str(error), 400)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._refuse("the request was not understood; reload the page", 400)

    do_POST = do_GET

    def _body(self) -> dict[str, Any]:
        """Read a request's JSON body.

        No other site can send this content type without asking first, and asking fails.
        """
        length = self.headers.get("Content-Length", "")
        fits = length.isdecimal() and len(length) < 9 and int(length) <= LONGEST_BODY
        if not fits or self.headers.get_content_type() != "application/json":
            raise ConfigError(f"send application/json, of {LONGEST_BODY} bytes at most")
        return msgspec.json.decode(self.rfile.read(int(length)), type=dict[str, Any])

    @property
    def _is_from_script(self) -> bool:
        return self.path.startswith("/api/")

    def _refuse(self, message: str, code: int) -> None:
        """Answer with an error, which is a plain sentence wherever a browser may show it."""
        text = sentence(message)
        if self._is_from_script:
            self._send(as_json({"error": text}, code))
        else:
            self._send(Reply(f"{text}\n".encode(), "text/plain; charset=utf-8", code))

    def _send(self, reply: Reply) -> None:
        headers = {"Content-Type": reply.kind, "Content-Length": str(len(reply.body))}
        headers |= self.server.common_headers
        if reply.code >= 400:  # its body may be unread
            headers["Connection"] = "close"
        # A browser hides a challenge from the script, which then could not say what is wrong.
        if reply.code == 401 and not self._is_from_script:
            headers["WWW-Authenticate"] = 'Basic realm="edge-aec", charset="UTF-8"'
        self.send_response(reply.code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: the page asks several times a second."""
