"""Every failure that a user can expect. Each message is one line: the cause, then the fix."""

from collections.abc import Iterable


class EdgeAecError(Exception):
    """Base of all expected failures."""


class ConfigError(EdgeAecError):
    """An argument, recipe, tree or manifest is wrong, or a package is missing."""


class ModelError(EdgeAecError):
    """A model or checkpoint cannot be read or written."""


class AudioError(EdgeAecError):
    """A file, stream or buffer does not hold usable audio."""


class DeviceError(AudioError):
    """A microphone is missing, busy or stalled."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A clause that names the nearest known word, or nothing if none is near."""
    from difflib import get_close_matches

    nearest = get_close_matches(word.lower(), list(known), n=1, cutoff=0.5)
    return f" (did you mean {nearest[0]!r}?)" if nearest else ""


def printable(name: str) -> str:
    """Escapes a file name that would move the cursor or break a line."""
    return name if name.isprintable() else ascii(name)


def is_formula(cell: str) -> bool:
    """Whether a spreadsheet would run it."""
    return cell.lstrip(" ").startswith(tuple("=+-@\t\r"))
