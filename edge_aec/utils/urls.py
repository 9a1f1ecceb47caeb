"""Addresses that may hold a password, which must reach no log, topic or event."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from edge_aec.errors import ConfigError

# People paste passwords unescaped, so the host is whatever follows the last @.
_PARTS = re.compile(r"(\w+)://(?:(.*)@)?(.*)", re.DOTALL)


class Url(NamedTuple):
    scheme: str
    user: str | None
    password: str | None
    host: str
    port: int | None
    bare: str  # without the user and the password; its path or query may still hold a secret

    def __repr__(self) -> str:
        return self.origin

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{urlsplit(self.bare).netloc}"

    @property
    def name(self) -> str:
        """With the path, if that is only a path: some cameras take `password=` there."""
        path = urlsplit(self.bare).path
        return self.origin + (path if re.fullmatch(r"[\w/.-]*", path) else "")

    @property
    def whole(self) -> str:
        if self.user is None:
            return self.bare
        login = f"{quote(self.user, safe='')}:{quote(self.password or '', safe='')}"
        return self.bare.replace("://", f"://{login}@", 1)


def is_url(text: str) -> bool:
    """Tell whether text is meant as a URL.

    A mistyped one counts, or it would be printed as a file's name.
    """
    return bool(re.match(r"\s*(\w+://|(rtsp|http)s?:)", text, re.IGNORECASE))


def parse(text: str, schemes: tuple[str, ...]) -> Url:
    form = f"write it as {schemes[0]}://user:password@host:port, with {' or '.join(schemes)}"
    wrong = ConfigError(f"cannot read the address (not shown, as it may hold a password); {form}")
    if not (found := _PARTS.fullmatch(text.strip())) or found[1].lower() not in schemes:
        raise wrong
    scheme = found[1].lower()
    login = found[2]
    bare = f"{found[1].lower()}://{found[3]}"
    if login and re.search(r"\?.*=|/.*=", login):
        raise ConfigError("an address has @ after its host; write that @ as %40")
    try:
        host = urlsplit(bare).hostname
        port = urlsplit(bare).port
        (host or "").encode("idna")
    except ValueError:
        raise wrong from None
    if not host or port == 0 or re.search(r"[^!-~]", bare):
        raise wrong
    user, _, password = (login or "").partition(":")
    return Url(
        scheme, unquote(user) if login else None, unquote(password) or None, host, port, bare
    )


def scrub(message: str) -> str:
    """Remove what may be a secret from the URLs in a message that repeats what a user typed."""
    return re.sub(r"(\w+://)\S*[@=]\S*", r"\1...", message)
