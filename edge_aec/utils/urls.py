"""Addresses that may hold a password, which must reach no log, topic or event."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from edge_aec.errors import ConfigError

_SCHEME = re.compile(r"(\w+)://(.*)", re.DOTALL)
# Text before an @ that reads as a host and part of its path or query, and so is no login.
_BEFORE_LATE_AT = re.compile(
    r"(?P<login>.*@)?(?P<host>[\w.-]+|\[[\w:.]+\])(?P<port>:\d+)?(?P<rest>[/?].*)", re.DOTALL
)
_PASSWORD_FIELD = re.compile(r"(?:pass(?:word|wd)?|pwd|pas)=[^&]*", re.IGNORECASE)
# No tool escapes a letter or digit, or leaves a bare %, so a password with either was not escaped.
_NEVER_ESCAPED = re.compile(r"%(3\d|[46][1-9a-f]|[57][\da]|(?![\da-f]{2}))", re.IGNORECASE)


class Url(NamedTuple):
    scheme: str
    user: str | None
    password: str | None
    host: str
    port: int | None
    bare: str  # without the user and the password; its path or query may still hold a secret
    other_password: str | None = None  # the other way to read a password that holds a %

    def __repr__(self) -> str:
        return self.origin

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{urlsplit(self.bare).netloc}"

    @property
    def name(self) -> str:
        """The origin, with a short digest in place of the path and query, which may be secret."""
        from hashlib import sha256

        # Without its passwords, the digest is no help in guessing one, and outlasts a new one.
        rest = _PASSWORD_FIELD.sub("", self.bare.removeprefix(self.origin))
        if rest in ("", "/"):
            return self.origin + rest
        return f"{self.origin}#{sha256(rest.encode()).hexdigest()[:6]}"

    @property
    def stored_name(self) -> str:
        """The name under which release 0.3.0 stored things. It may hold a secret."""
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
    return bool(re.match(r"\s*(\w+://|(rtsp|rtmp|http)s?:)", text, re.IGNORECASE))


def parse(text: str, schemes: tuple[str, ...]) -> Url:
    form = f"write it as {schemes[0]}://user:password@host:port, with {' or '.join(schemes)}"
    wrong = ConfigError(f"cannot read the address (not shown, as it may hold a password); {form}")
    if not (found := _SCHEME.fullmatch(text.strip())) or found[1].lower() not in schemes:
        raise wrong
    scheme = found[1].lower()
    login, place = _split_login(found[2])
    bare = f"{scheme}://{place}"
    try:
        host = urlsplit(bare).hostname
        port = urlsplit(bare).port
        (host or "").encode("idna")
    except ValueError:
        raise wrong from None
    if not host or port == 0 or re.search(r"[^!-~]", bare):
        raise wrong
    if any("#" in field for field in _PASSWORD_FIELD.findall(place)):
        raise ConfigError("a # would cut off the password in an address; write it as %23")
    user, _, typed = login.partition(":")
    password, other = _readings(typed)
    return Url(scheme, unquote(user) if login else None, password or None, host, port, bare, other)


def _split_login(text: str) -> tuple[str, str]:
    """Split at the @ that ends the login. People paste passwords unescaped, on either side."""
    login = text.rpartition("@")[0]
    while late := _BEFORE_LATE_AT.fullmatch(login):
        host = late["host"]
        is_address = re.fullmatch(r"\d+(\.\d+){3}|\[.*|localhost", host)
        if not (is_address or "=" in late["rest"]):
            break
        if not (is_address or "." in host) and (late["login"] or late["port"]):
            raise ConfigError(
                "cannot tell which @ of an address comes before its host; "
                "in the password or the query, write @ as %40, / as %2F and ? as %3F"
            )
        login = login.rpartition("@")[0]
    return login, text.removeprefix(f"{login}@")


def _readings(typed: str) -> tuple[str, str | None]:
    """Return the likelier reading of a password, as typed or unescaped, and any other one."""
    try:
        unescaped = unquote(typed, errors="strict")
    except UnicodeError:
        return typed, None
    if unescaped == typed:
        return typed, None
    return (typed, unescaped) if _NEVER_ESCAPED.search(typed) else (unescaped, typed)


def scrub(message: str) -> str:
    """Remove what may be a secret from the URLs in a message that repeats what a user typed."""
    return re.sub(r"(\w+://)\S+", r"\1...", message)
