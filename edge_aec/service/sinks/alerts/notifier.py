"""Sends alerts through Apprise, to ntfy, Pushover, Telegram, mail and the rest."""

import hashlib
import logging
import re

import apprise

from edge_aec.errors import ConfigError
from edge_aec.service.sinks.alerts.alert import Alert
from edge_aec.service.sinks.delivery import UnreachableError

# Apprise's own message type changes only a colour or an icon for most services. Their priority
# is a field of the address. These are the highest, by Apprise's name for the plugin.
URGENT = {
    "NotifyBark": "level=critical",
    "NotifyGotify": "priority=emergency",
    "NotifyJoin": "priority=emergency",
    "NotifyLametric": "priority=critical",
    "NotifyNtfy": "priority=max",
    "NotifyProwl": "priority=emergency",
    "NotifyPushSafer": "priority=emergency",
    "NotifyPushover": "priority=emergency&interval=30&expire=120",
    "NotifySignalgrid": "critical=yes",
}
_TYPES = {"deaf": apprise.NotifyType.WARNING, "hearing": apprise.NotifyType.SUCCESS}


class Notifier:
    def __init__(self, address: str) -> None:
        logging.getLogger("apprise").propagate = False  # its messages name topics and chats
        address = address.strip()
        self._usual = self._urgent = load_service(address)
        if fields := URGENT.get(type(self._usual).__name__):
            self._urgent = load_service(f"{address}{'&' if '?' in address else '?'}{fields}")
        digest = hashlib.sha256(address.encode(errors="replace")).hexdigest()
        self.name = f"{self._usual.service_name} #{digest[:4]}"
        self.key = f"notify:{digest[:8]}"

    def send(self, alert: Alert, timeout: float) -> None:
        """Send it as plain text. Apprise does not tell a refusal from an outage, so both wait."""
        service = self._urgent if alert.urgent else self._usual
        # After its own 4 s, a slow server would be sent the same message for ever.
        service.socket_connect_timeout = service.socket_read_timeout = timeout
        usual = _TYPES.get(alert.reason, apprise.NotifyType.INFO)
        with apprise.Apprise(service, asset=service.asset).notify(
            alert.sentence,
            alert.title if service.title_maxlen else "",  # or it would be put before the sentence
            apprise.NotifyType.FAILURE if alert.urgent else usual,
            body_format=apprise.NotifyFormat.TEXT,  # which it escapes for HTML and Markdown
            log_level=logging.WARNING,
        ) as result:
            if not result:
                said = " ".join(entry.message for entry in result.logs())
                raise UnreachableError(f"{self.name}: {_cause(said)}")


def load_service(address: str) -> apprise.NotifyBase:
    # Without these, messages would make the phone fetch Apprise's icons from GitHub.
    asset = apprise.AppriseAsset(
        app_id="edge-aec",
        app_desc="edge-aec",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        image_path_mask=False,
        async_mode=False,
    )
    service = apprise.Apprise.instantiate(address, asset)
    if service is None or not getattr(service, "topics", True):
        raise ConfigError(
            "cannot read a notification address (not shown, as it is a secret); "
            "write it as Apprise does, such as ntfys://ntfy.sh/TOPIC or pover://USER@TOKEN"
        )
    service.optional = False  # Apprise reports an optional service's failure as success
    return service


def _cause(said: str) -> str:
    """Find the cause in Apprise's messages, and repeat none of their words."""
    if status := re.search(r"error=([1-5]\d\d)", said):
        return f"it answers {status[1]}; check the address and the account"
    if "connection" in said.lower():
        return "no connection; check the network and the address"
    return "it does not take the message; check the address"
