"""Who may ask: the address to bind, the token, and the requests that a browser was tricked into."""

import base64
import hmac
import ipaddress
import re
import socket
from contextlib import suppress
from email.message import Message
from urllib.parse import urlsplit

from edge_aec.config import WebConfig, read_secret
from edge_aec.errors import ConfigError

TOKEN_VARIABLE = "EDGE_AEC_WEB_TOKEN"
PORT = 8765
_SHORTEST_TOKEN = 16
_ADDRESS = re.compile(r"(?:(\[[^]]+\]|[^:]*[^:\d][^:]*)(?::(\d{1,5}))?)|:?(\d{1,5})|")


class AccessPolicy:
    def __init__(self, config: WebConfig) -> None:
        wrong = ConfigError(f"cannot read the web address; write it as {PORT} or 0.0.0.0:{PORT}")
        if not (found := _ADDRESS.fullmatch(config.address)):
            raise wrong
        host = found[1] or "localhost"
        self.port = int(found[2] or found[3] or PORT)
        try:
            self.host = ipaddress.ip_address(
                "127.0.0.1" if host == "localhost" else host.strip("[]")
            )
        except ValueError:
            raise wrong from None
        if self.port > 65_535:
            raise wrong
        self._token = (read_secret(config.token_file, TOKEN_VARIABLE) or "").encode()
        # Other names mean a proxy, which lets the network in as surely as another address does.
        if (self._token or config.hosts or not self.host.is_loopback) and len(
            self._token
        ) < _SHORTEST_TOKEN:
            fix = f"put {_SHORTEST_TOKEN} or more random characters in {TOKEN_VARIABLE}"
            raise ConfigError(
                f"the web page needs a token to be reached from other machines; {fix}"
            )
        self._names = {"localhost", "127.0.0.1", "::1", *(name.lower() for name in config.hosts)}
        if not self.host.is_loopback:
            self._names |= {(own := socket.gethostname().lower()), f"{own}.local"}

    def refusal(
        self, headers: Message, reached_at: str, opens_page: bool
    ) -> tuple[int, str] | None:
        """Return the status code and the reason for refusing a request, or None.

        `reached_at` is this machine's end of the connection.
        """
        host = headers.get("Host", "").lower()
        name = re.sub(r":\d+$", "", host).strip("[]")
        if name not in self._names and name != reached_at.removeprefix("::ffff:"):
            return 403, "this host name is not known here; add it to `hosts` under [web]"
        if not opens_page and _is_cross_site(
            headers, host
        ):  # a link to the page itself is harmless
            return 403, "requests from other sites are refused"
        if self._token and not hmac.compare_digest(_offered(headers), self._token):
            return 401, "give the token as the password, with any user name"
        return None


def _is_cross_site(headers: Message, host: str) -> bool:
    if headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        return True
    try:
        return any(
            urlsplit(headers[x]).netloc.lower() != host
            for x in ("Origin", "Referer")
            if x in headers
        )
    except ValueError:
        return True


def _offered(headers: Message) -> bytes:
    scheme, _, value = headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
