"""Posts each event's JSON line to an address."""

import json

from edge_aec.events import Event
from edge_aec.service.sinks.alerts.alert import trial_alert
from edge_aec.service.sinks.delivery import TIMEOUT, RequestSink
from edge_aec.service.sinks.endpoint import Endpoint


class WebhookSink(RequestSink):
    def __init__(self, url: str) -> None:
        self._endpoint = Endpoint("webhook", url)
        super().__init__(self._endpoint.name, f"webhook:{self._endpoint.digest}")

    def request(self, event: Event, timeout: float) -> None:
        self._endpoint.request(json.dumps(event.to_dict()).encode(), timeout)

    def send_test(self) -> None:
        """Post a line with an event's fields, whose kind and label are both `test`."""
        line = Event.to_dict(trial_alert(self.clock.now()))
        line |= {"kind": "test", "label": "test", "path": ["test"]}
        self._endpoint.request(json.dumps(line).encode(), TIMEOUT.first_pause)
