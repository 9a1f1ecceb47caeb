"""Tells an outside monitor that all is well, so that it notices when that stops."""

import time
from collections.abc import Sequence

from edge_aec.errors import EdgeAecError
from edge_aec.events import Event
from edge_aec.service.faults import FaultLog
from edge_aec.service.sinks.alerts.deafness import problem_of
from edge_aec.service.sinks.base import Sink
from edge_aec.service.sinks.delivery import TIMEOUT
from edge_aec.service.sinks.endpoint import Endpoint
from edge_aec.service.source_status import SourceView

_CHECK_SECONDS = 1


class Heartbeat(Sink):
    """Beats only while every source hears and `vital` shows no fault.

    The monitor is then a second way to learn of what no alert could report.
    """

    def __init__(
        self, url: str, seconds: float, sources: Sequence[SourceView], vital: Sequence[FaultLog]
    ) -> None:
        self._endpoint = Endpoint("heartbeat", url)
        super().__init__(self._endpoint.name)
        self._seconds = seconds
        self._sources = sources
        self._vital = vital

    def accept(self, events: list[Event]) -> None:
        """Take no events."""

    def run(self) -> None:
        due = 0.0
        while not self.closing.wait(max(_CHECK_SECONDS, due - time.monotonic())):
            if any(map(problem_of, self._sources)) or any(x.fault for x in self._vital):
                continue
            due = time.monotonic() + self._seconds
            try:
                self.send_test()
                self.fault_log.recover(f"{self.name}: it answers again")
            except EdgeAecError as error:
                self.fault_log.fail(str(error))

    def send_test(self) -> None:
        self._endpoint.request(None, TIMEOUT.first_pause)
