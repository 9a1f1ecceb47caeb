"""Alarms that Home Assistant may have missed.

After an outage it comes back later than this daemon does, and it ignores retained events.
"""

import math
import time

from edge_aec.events import Event
from edge_aec.service.outbox import Outbox

RECIPIENT = "home-assistant"
KEEP_SECONDS = 3600  # while nothing is known of it; it allows itself 720 s to start
UNNOTICED_SECONDS = 120  # it can be dead for this long before the broker says so
_MOST = 50


class MissedAlarms:
    """Keeps the starts of alarms, in the outbox too, until Home Assistant must have had them."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._sent_at: dict[Event, float] = {}
        self._expiry: dict[Event, float] = {}
        self._is_online: bool | None = None

    def doubt(self) -> None:
        """Note a new connection, after which Home Assistant may still be away."""
        if self._is_online:
            self._is_online = None

    def note(self, start: Event) -> None:
        seconds = {True: UNNOTICED_SECONDS, None: KEEP_SECONDS, False: math.inf}[self._is_online]
        self._sent_at[start] = time.monotonic()
        self._expiry[start] = time.monotonic() + seconds
        self._outbox.owe(RECIPIENT, start)
        if len(self._expiry) > _MOST:
            self.forget(next(iter(self._expiry)))

    def forget(self, start: Event) -> None:
        del self._sent_at[start], self._expiry[start]
        self._outbox.settle(RECIPIENT, start)

    def expire(self) -> None:
        for start, expiry in [*self._expiry.items()]:
            if time.monotonic() > expiry:
                self.forget(start)

    def home_assistant_is(self, online: bool) -> list[Event]:
        """Note that Home Assistant has come or gone, and return what to send again."""
        self.expire()
        if not online and self._is_online is not False:
            for start, sent_at in [*self._sent_at.items()]:
                if time.monotonic() - sent_at > UNNOTICED_SECONDS:
                    self.forget(start)  # it has only now gone, so it heard that one
                else:
                    self._expiry[start] = math.inf
        self._is_online = online
        return [*self._expiry] if online else []
