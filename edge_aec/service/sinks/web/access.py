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
IpAddress = ipaddress.IPv4Address | ipaddress.IPv6Address


class AccessPolicy:
    def __init__(self, config: WebConfig) -> None:
        self.host, self.port = _address(config)
        self._token = (read_secret(config.token_file, TOKEN_VARIABLE) or "").encode()
        self.ingress_proxy = _ingress_proxy(config)
        # Other names mean a proxy, which lets the network in as surely as another address does.
        is_exposed = (config.hosts or not self.host.is_loopback) and not self.ingress_proxy
        if (self._token or is_exposed) and len(self._token) < _SHORTEST_TOKEN:
            fix = f"put {_SHORTEST_TOKEN} or more random characters in {TOKEN_VARIABLE}"
            raise ConfigError(
                f"the web page needs a token to be reached from other machines; {fix}"
            )
        self._names = {"localhost", "127.0.0.1", "::1", *(name.lower() for name in config.hosts)}
        if not self.host.is_loopback:
            self._names |= {(own := socket.gethostname().lower()), f"{own}.local"}

    def refusal(
        self, headers: Message, client: str, reached_at: str, opens_page: bool
    ) -> tuple[int, str] | None:
        """Return the status code and the reason for refusing a request, or None.

        `client` and `reached_at` are the far end of the connection and this machine's end.
        """
        is_cross_site = headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if self.ingress_proxy:
            # It has checked the user's session. The proxies before it may have changed the Host.
            if client.removeprefix("::ffff:") != self.ingress_proxy:
                return 403, "this page answers only Home Assistant; open it there"
        else:
            host = headers.get("Host", "").lower()
            name = re.sub(r":\d+$", "", host).strip("[]")
            if name not in self._names and name != reached_at.removeprefix("::ffff:"):
                return 403, "this host name is not known here; add it to `hosts` under [web]"
            is_cross_site = is_cross_site or _names_another_site(headers, host)
        if is_cross_site and not opens_page:  # a link to the page itself is harmless
            return 403, "requests from other sites are refused"
        if self._token and not hmac.compare_digest(_offered(headers), self._token):
            return 401, "give the token as the password, with any user name"
        return None


def page_url(host: IpAddress, port: int) -> str:
    return f"http://[{host}]:{port}" if host.version == 6 else f"http://{host}:{port}"


def page_link(config: WebConfig) -> str | None:
    """Return the address at which another computer finds the page, if one can."""
    host, port = _address(config)
    if config.link or config.ingress_proxy or host.is_loopback or not port:
        return config.link
    if host.is_unspecified:
        return f"http://{socket.gethostname().lower()}.local:{port}"
    return page_url(host, port)


def _address(config: WebConfig) -> tuple[IpAddress, int]:
    wrong = ConfigError(f"cannot read the web address; write it as {PORT} or 0.0.0.0:{PORT}")
    if not (found := _ADDRESS.fullmatch(config.address)):
        raise wrong
    host = found[1] or "localhost"
    if (port := int(found[2] or found[3] or PORT)) > 65_535:
        raise wrong
    try:
        return ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]")), port
    except ValueError:
        raise wrong from None


def _ingress_proxy(config: WebConfig) -> str | None:
    try:
        return config.ingress_proxy and str(ipaddress.ip_address(config.ingress_proxy))
    except ValueError:
        raise ConfigError("cannot read `ingress_proxy`; write it as one IP address") from None


def _names_another_site(headers: Message, host: str) -> bool:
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
