"""Posts each event's JSON line to an address."""

import base64
import hashlib
import json
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

from edge_aec import __version__
from edge_aec.events import Event
from edge_aec.service.sinks.delivery import RefusedError, RequestSink, UnreachableError
from edge_aec.utils import urls

_WORTH_REPEATING = (408, 429, *range(500, 600))
_MOVED = (301, 307, 308)  # 302 and 303 lead to a login page as often as to the hook
_MOST_REDIRECTS = 5


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Leaves redirects to the sink.

    urllib would follow one with a GET, which loses the event and leaks the password.
    """

    def redirect_request(self, *_arguments: object, **_options: object) -> None:
        return None


class WebhookSink(RequestSink):
    """Posts events to an address. Only the host is ever named: paths are secrets too."""

    def __init__(self, url: str) -> None:
        self._url = urls.parse(url, ("https", "http"))
        digest = hashlib.sha256(self._url.bare.encode()).hexdigest()[:8]
        super().__init__(f"webhook {self._url.origin}", f"webhook:{digest}")
        self._open = urllib.request.build_opener(_NoRedirects).open

    def request(self, event: Event, timeout: float) -> None:
        body = json.dumps(event.to_dict()).encode()
        address = self._url.bare
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                request = urllib.request.Request(address, body, self._headers(address))
                self._open(request, timeout=timeout).close()
                return
            except HTTPError as error:
                error.close()
                address = self._redirect(address, error)
            except (OSError, HTTPException) as error:
                is_slow = isinstance(error, TimeoutError)
                cause = "timed out" if is_slow else getattr(error, "reason", type(error).__name__)
                raise UnreachableError(f"{self.name}: {cause}; events wait for it") from error
            except ValueError:
                raise RefusedError(f"{self.name}: its redirect cannot be read; check it") from None
        raise RefusedError(f"{self.name}: it redirects in a circle; check the address")

    def _redirect(self, address: str, answer: HTTPError) -> str:
        """Return where to post instead, or raise what the answer means."""
        fault = f"{self.name}: it answers {answer.code}"
        if answer.code in _WORTH_REPEATING:
            raise UnreachableError(f"{fault}; events wait for it")
        if answer.code not in _MOVED or not (location := answer.headers.get("Location")):
            raise RefusedError(f"{fault}; check the address")
        moved = urlsplit(urljoin(address, location))
        if moved.hostname != self._url.host or moved.scheme not in ("https", urlsplit(address)[0]):
            fix = "give the new address yourself if you trust it"
            raise RefusedError(f"{fault}, and points to another host or away from https; {fix}")
        return moved.geturl()

    def _headers(self, address: str) -> dict[str, str]:
        """Make the headers. The password goes only to its own port, or to the host's https."""
        headers = {"Content-Type": "application/json", "User-Agent": f"edge-aec/{__version__}"}
        trusted = f"{self._url.origin}/", f"https://{self._url.host}/"
        origin = "{}://{}/".format(*urlsplit(address))
        if self._url.user is not None and origin in trusted:
            login = f"{self._url.user}:{self._url.password or ''}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return headers
