"""Notices a source that has stayed deaf, and its return."""

import time
from dataclasses import replace

from edge_aec.service.sinks.alerts.alert import TIME, Alert, about_source, duration
from edge_aec.service.source_status import HUNG_SECONDS, SourceView

_STEADY_SECONDS = 5  # a source that fails again sooner has not come back


def problem_of(source: SourceView) -> str | None:
    """Return why a live source cannot hear now."""
    status = source.status
    if not source.live:
        return None
    if status.receiving and time.monotonic() - source.heartbeat > HUNG_SECONDS:
        return "it has hung"
    return status.problem or (None if status.receiving else "no audio has come yet")


class DeafnessWatch:
    def __init__(self, source: SourceView, place: str, seconds: float) -> None:
        self.is_deaf = False
        self._source = source
        self._place = place
        self._patience = 1000 * seconds
        self._deaf_since: int | None = None
        self._hearing_since: int | None = None

    def check(self, now: int) -> Alert | None:
        """Return an alert if the source has just been found deaf, or back. `now` is steady time."""
        name = self._source.name
        if problem := problem_of(self._source):
            self._hearing_since = None
            self._deaf_since = self._deaf_since or now
            if self.is_deaf or now - self._deaf_since < self._patience:
                return None
            self.is_deaf = True
            wording = f"Not listening in {self._place} since {TIME}; check the microphone"
            alert = about_source(name, "deaf", "Not listening", wording, self._deaf_since)
            return replace(alert, problem=problem)
        self._hearing_since = self._hearing_since or now
        if not self._deaf_since or now - self._hearing_since < 1000 * _STEADY_SECONDS:
            return None
        lost = duration((self._hearing_since - self._deaf_since) / 1000)
        was_deaf = self.is_deaf
        self._deaf_since = None
        self.is_deaf = False
        wording = f"Listening again in {self._place} after {lost}, {TIME}"
        alert = about_source(name, "hearing", "Listening again", wording, self._hearing_since)
        return alert if was_deaf else None
