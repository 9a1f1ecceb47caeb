"""One line of `doctor`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from edge_aec.errors import EdgeAecError

Verdict = Literal["ok", "warning", "fault"]


class Finding(NamedTuple):
    check: str
    verdict: Verdict
    detail: str  # with the fix, unless it is ok


def attempt(check: str, function: Callable[..., str], *arguments: object) -> Finding:
    try:
        return Finding(check, "ok", function(*arguments))
    except EdgeAecError as error:
        return Finding(check, "fault", str(error))
