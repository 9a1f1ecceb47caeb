"""Posts each event's JSON line to an address."""

import base64
import json
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError

from edge_aec import __version__
from edge_aec.events import Event
from edge_aec.service.retry import RetryPolicy
from edge_aec.service.sinks.base import Sink
from edge_aec.utils import urls

TIMEOUT_SECONDS = 10
RETRY = RetryPolicy(first_pause=1, longest_pause=15)
_WORTH_REPEATING = (408, 429, *range(500, 600))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Refuses redirects.

    urllib would follow one with a GET, which loses the event and leaks the password.
    """

    def redirect_request(self, *_arguments: object, **_options: object) -> None:
        return None


class WebhookSink(Sink):
    """Posts events to an address.

    In order, and again until it is taken. Only the host is ever named: paths are secrets too.
    """

    def __init__(self, url: str) -> None:
        self._url = urls.parse(url, ("https", "http"))
        super().__init__(f"webhook {self._url.origin}")
        self._open = urllib.request.build_opener(_NoRedirects).open
        self._headers = {
            "Content-Type": "application/json",
            "User-Agent": f"edge-aec/{__version__}",
        }
        if self._url.user is not None:
            login = f"{self._url.user}:{self._url.password or ''}".encode()
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"

    def run(self) -> None:
        while not self.closing.is_set() or self.queue:
            self.queue.wait(None)
            while event := self.queue.take():
                pauses = RETRY.pauses()
                while not self._post(event):
                    if self.closing.is_set():
                        return
                    self.closing.wait(next(pauses))

    def _post(self, event: Event) -> bool:
        """Post one event, and return False if it should be sent again."""
        body = json.dumps(event.to_dict()).encode()
        try:
            request = urllib.request.Request(self._url.bare, body, self._headers)
            self._open(request, timeout=TIMEOUT_SECONDS).close()
        except HTTPError as error:
            error.close()
            self.fault_log.fail(f"{self.name}: it answers {error.code}; check the address")
            return error.code not in _WORTH_REPEATING
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", type(error).__name__)
            self.fault_log.fail(f"{self.name}: {cause}; events wait until it answers")
            return False
        self.fault_log.recover(f"{self.name}: it answers again")
        return True
