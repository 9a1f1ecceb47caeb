"""An HTTP address that a user gave, for webhooks and the heartbeat."""

import base64
import hashlib
import ssl
import urllib.request
from collections.abc import Mapping
from email.message import Message
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit

from edge_aec import __version__
from edge_aec.service.sinks.delivery import RefusedError, UnreachableError
from edge_aec.utils import urls

_WORTH_REPEATING = (408, 429, *range(500, 600))
_MOVED = (301, 307, 308)  # 302 and 303 lead to a login page as often as to the hook
_MOST_REDIRECTS = 5


class StatusError(RefusedError):
    """The server has answered with a status that trying again would not change."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Leaves redirects to the endpoint.

    urllib would follow one with a GET, which loses the event and leaks the password.
    """

    def redirect_request(self, *_arguments: object, **_options: object) -> None:
        return None


class Endpoint:
    """Only the host is ever named: paths are secrets too. `kind` begins its name."""

    def __init__(
        self,
        kind: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._url = urls.parse(url, ("https", "http"))
        self._own_headers = headers or {}
        self.name = f"{kind} {self._url.origin}"
        self.digest = hashlib.sha256(self._url.bare.encode()).hexdigest()[:8]
        https = urllib.request.HTTPSHandler(context=tls)
        self._open = urllib.request.build_opener(_NoRedirects, https).open

    def request(self, body: bytes | None, timeout: float) -> Message:
        """POST JSON, or GET without a body, and return the answer's headers.

        Raise `UnreachableError` or `RefusedError`.
        """
        address = self._url.bare
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                request = urllib.request.Request(address, body, self._headers(address))
                with self._open(request, timeout=timeout) as answer:
                    return answer.headers
            except HTTPError as error:
                error.close()
                address = self._redirect(address, error)
            except (OSError, HTTPException) as error:
                is_slow = isinstance(error, TimeoutError)
                cause = "timed out" if is_slow else getattr(error, "reason", type(error).__name__)
                raise UnreachableError(f"{self.name}: {cause}; it is tried again") from error
            except ValueError:
                raise RefusedError(f"{self.name}: its redirect cannot be read; check it") from None
        raise RefusedError(f"{self.name}: it redirects in a circle; check the address")

    def _redirect(self, address: str, answer: HTTPError) -> str:
        """Return where to post instead, or raise what the answer means."""
        fault = f"{self.name}: it answers {answer.code}"
        if answer.code in _WORTH_REPEATING:
            raise UnreachableError(f"{fault}; it is tried again")
        if answer.code not in _MOVED or not (location := answer.headers.get("Location")):
            raise StatusError(f"{fault}; check the address", answer.code)
        moved = urlsplit(urljoin(address, location))
        if moved.hostname != self._url.host or moved.scheme not in ("https", urlsplit(address)[0]):
            fix = "give the new address yourself if you trust it"
            raise RefusedError(f"{fault}, and points to another host or away from https; {fix}")
        return moved.geturl()

    def _headers(self, address: str) -> dict[str, str]:
        """Make the headers. Secrets go only to the port that was given, or to the host's https."""
        headers = {"Content-Type": "application/json", "User-Agent": f"edge-aec/{__version__}"}
        trusted = f"{self._url.origin}/", f"https://{self._url.host}/"
        if "{}://{}/".format(*urlsplit(address)) not in trusted:
            return headers
        if self._url.user is not None:
            login = f"{self._url.user}:{self._url.password or ''}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return {**headers, **self._own_headers}
