"""Creates an event in Frigate for each alert, so that the sound comes with a recording."""

import json
import logging
import math
import ssl
import time
from collections.abc import Mapping
from datetime import datetime
from email.message import Message

from edge_aec.config import FrigateConfig, read_secret
from edge_aec.errors import ConfigError
from edge_aec.service.sinks.alerts.alert import Alert
from edge_aec.service.sinks.delivery import RefusedError
from edge_aec.service.sinks.endpoint import Endpoint, StatusError

# Each event has a fixed length, so that a daemon which dies leaves none open. An alarm's alert
# repeats this often, so its recordings join up.
EVENT_SECONDS = 30
LEAD_SECONDS = 5  # of the recording, before the sound
LATE_SECONDS = 300  # Frigate dates an event by its arrival, so a later one would mislead
_FIXES = {
    401: "give a user and password, as https://user:password@host:8971",
    403: "give a user with the admin role",
    404: "check the address, and that Frigate has a camera called {}",
}
log = logging.getLogger(__name__)


class Frigate:
    """`cameras` gives Frigate's camera for each source."""

    def __init__(self, config: FrigateConfig, cameras: Mapping[str, str]) -> None:
        url = config.address
        self.name = f"Frigate {url.origin}"
        self.key = "frigate"
        self._api = f"{url.bare.rstrip('/')}/api"
        self._cameras = cameras
        self._user = url.user
        self._password = read_secret(config.password_file) or url.password
        if bool(self._user) != bool(self._password):
            raise ConfigError("Frigate needs both a user and a password, or neither")
        self._session: dict[str, str] = {}
        self._started = time.time()
        self._tls = None
        if not config.verify:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._tls.check_hostname = False
            self._tls.verify_mode = ssl.CERT_NONE

    def send(self, alert: Alert, timeout: float) -> None:
        if alert.reason == "test":
            for camera in dict.fromkeys(self._cameras.values()):
                self._create(camera, "test", {"duration": LEAD_SECONDS}, timeout)
            return
        onset = datetime.fromisoformat(alert.time).timestamp() if alert.time else time.time()
        waited = max(time.monotonic() - alert.made, self._started - onset)
        if waited > LATE_SECONDS or alert.source not in self._cameras:
            log.warning("%s: it is too late to record %s", self.name, alert.label)
            return
        since = 0 if alert.reason == "repeat" else min(max(0, time.time() - onset), LATE_SECONDS)
        fields = {
            "score": alert.score,
            "duration": EVENT_SECONDS,
            "pre_capture": math.ceil(since) + LEAD_SECONDS,
        }
        self._create(self._cameras[alert.source], alert.label, fields, timeout)

    def _create(self, camera: str, label: str, fields: Mapping[str, float], timeout: float) -> None:
        path = f"events/{camera}/{label}/create"
        body = {**fields, "include_recording": True}
        try:
            try:
                self._post(path, body, timeout)
            except StatusError as error:
                if error.status != 401 or not self._user:
                    raise
                self._log_in(timeout)  # for the first time, or because the session has run out
                self._post(path, body, timeout)
        except StatusError as error:
            fix = _FIXES.get(error.status, "check the address").format(camera)
            raise RefusedError(f"{self.name}: it answers {error.status}; {fix}") from error

    def _log_in(self, timeout: float) -> None:
        try:
            answer = self._post("login", {"user": self._user, "password": self._password}, timeout)
        except StatusError as error:
            fix = "check the user and the password"
            raise RefusedError(f"{self.name}: its login answers {error.status}; {fix}") from error
        cookies = (cookie.partition(";")[0] for cookie in answer.get_all("Set-Cookie", []))
        self._session = {"Cookie": "; ".join(cookies)}

    def _post(self, path: str, body: Mapping[str, object], timeout: float) -> Message:
        endpoint = Endpoint("Frigate", f"{self._api}/{path}", self._session, self._tls)
        return endpoint.request(json.dumps(body).encode(), timeout)
