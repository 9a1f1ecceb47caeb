"""The faults of optional parts, gathered for the log, `doctor`, `/healthz` and Home Assistant."""

import logging
import traceback
from collections.abc import Callable
from pathlib import Path

log = logging.getLogger(__name__)


class FaultLog:
    """Logs a fault when it begins, changes or ends, not each time that it is met."""

    def __init__(self) -> None:
        self.fault: str | None = None

    def fail(self, fault: str) -> None:
        if fault != self.fault:
            log.error("%s", fault)
        self.fault = fault

    def recover(self, message: str) -> None:
        if self.fault:
            log.info("%s", message)
        self.fault = None


class Faults:
    """Every fault log of one daemon, other than those of its sources. Any thread may use it."""

    def __init__(self) -> None:
        self._logs: list[tuple[str, FaultLog]] = []
        self._reviews: list[Callable[[], None]] = []

    def add(
        self, part: str, fault_log: FaultLog | None = None, review: Callable[[], None] | None = None
    ) -> FaultLog:
        """Show a part's faults. `review` is called every few seconds, to see if one has passed."""
        fault_log = fault_log or FaultLog()
        self._logs.append((part, fault_log))
        if review:
            self._reviews.append(review)
        return fault_log

    def review(self) -> None:
        for review in self._reviews:
            review()

    def current(self) -> dict[str, str]:
        """Return what is wrong now, by part."""
        found: dict[str, str] = {}
        for part, fault_log in self._logs:
            if fault := fault_log.fault:
                found[part] = f"{found[part]} | {fault}" if part in found else fault
        return found


def crashed(part: str, error: BaseException) -> str:
    """Describe a bug by its kind and place. Its message could hold a secret."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return f"{part}: it crashed ({type(error).__name__} at {place}); please report that"
