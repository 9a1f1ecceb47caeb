"""One connection to the configured broker, which says what became of each message.

MQTT 5 reports a message that is refused. An older broker drops it in silence, so there a
message is proved by reading it back.
"""

import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from edge_aec.config import MqttConfig, read_secret, readable_path
from edge_aec.errors import ConfigError
from edge_aec.service.sinks.delivery import UnreachableError
from edge_aec.utils import urls

PASSWORD_VARIABLE = "EDGE_AEC_MQTT_PASSWORD"
USER_VARIABLE = "EDGE_AEC_MQTT_USER"
KEEPALIVE_SECONDS = 10  # the broker gives a silent client up after one and a half of these
ECHO_SECONDS = 3
FIRST_PAUSE = 1
LONGEST_PAUSE = 8
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_NO_SUBSCRIBERS = 0x10
_UNSUPPORTED_VERSION = 0x84


class MqttMessage(NamedTuple):
    topic: str
    payload: str
    retain: bool = False


class Receipt(Enum):
    TAKEN = auto()
    UNHEARD = auto()  # allowed, but nobody subscribes to it
    REFUSED = auto()


class _TooNewError(UnreachableError):
    """The broker may not speak this version of MQTT."""


def broker_url(config: MqttConfig) -> urls.Url:
    """Return the broker's address, or raise for a mistake in the configuration."""
    url = urls.parse(config.url or "", tuple(_PORTS))
    has_password = config.password_file or read_secret(None, PASSWORD_VARIABLE) or url.password
    if has_password and not (url.user or read_secret(None, USER_VARIABLE)):
        raise ConfigError("the broker has a password but no user; write it as mqtt://user@host")
    if url.scheme != "mqtts" and (config.ca_file or config.cert_file):
        raise ConfigError("certificates are for TLS; write the broker as mqtts://host")
    return url


class BrokerConnection:
    """Its methods raise `UnreachableError` once it is lost. Use it from one thread.

    `on_change` is called on paho's thread, with each message and with None at the end.
    """

    def __init__(
        self, config: MqttConfig, on_change: Callable[[Any], None] = lambda _: None
    ) -> None:
        self._config = config
        self._url = broker_url(config)
        self.name = self._url.origin
        self.refused: dict[str, MqttMessage | None] = {}  # by topic; None for a subscription
        self._on_change = on_change
        self._changed = threading.Condition()
        self._is_lost = False
        self._login: Any = None
        self._answers: dict[int, Any] = {}  # by message id
        self._awaited: set[tuple[str, bytes]] = set()  # what has not been read back yet
        self._echoed: set[str] = set()
        self._client: Any = None

    def open(self, client_id: str, will: MqttMessage | None = None) -> None:
        try:
            self._open(client_id, will, paho.MQTTv5)
        except _TooNewError:
            self.close()
            self._open(client_id, will, paho.MQTTv311)

    def close(self) -> None:
        if client := self._client:
            client.disconnect()
            client.loop_stop()
            self._client = None  # which frees its sockets

    def check(self) -> None:
        if self._is_lost:
            raise UnreachableError(self._hung_up())

    def fault(self) -> str | None:
        """Name what the broker refuses, if anything."""
        if not (topics := [*self.refused]):
            return None
        more = " and other topics" if len(topics) > 1 else ""
        fix = "allow this user to read and write there, in the broker's ACL"
        return f"{self.name}: it refuses {topics[0]}{more}; {fix}"

    def subscribe(self, topics: Sequence[str], qos: int = 1) -> None:
        _, number = self._client.subscribe([(topic, qos) for topic in topics])
        for topic, reason in zip(topics, self._answer(number), strict=False):
            if reason.is_failure:
                self.refused[topic] = None

    def publish(self, *messages: MqttMessage) -> list[Receipt]:
        """Send messages, and wait for the broker's word on each."""
        reads_back = self._client.protocol != paho.MQTTv5
        if reads_back and (new := [*{x.topic for x in messages} - self._echoed]):
            self.subscribe(new)
            self._echoed.update(new)
        with self._changed:
            self._awaited = {(x.topic, x.payload.encode()) for x in messages if reads_back}
        sent = [self._client.publish(x.topic, x.payload, 1, x.retain) for x in messages]
        reasons = [self._answer(info.mid) for info in sent]
        with self._changed:
            self._changed.wait_for(lambda: self._is_lost or not self._awaited, ECHO_SECONDS)
            missing = {topic for topic, _ in self._awaited}
        if missing:
            self.check()
        receipts = []
        for message, reason in zip(messages, reasons, strict=True):
            if reason.is_failure or message.topic in missing:
                self.refused[message.topic] = message
                receipts.append(Receipt.REFUSED)
            else:
                self.refused.pop(message.topic, None)
                is_unheard = reason.value == _NO_SUBSCRIBERS
                receipts.append(Receipt.UNHEARD if is_unheard else Receipt.TAKEN)
        return receipts

    def publish_unproved(self, message: MqttMessage) -> None:
        """Send what is repeated so often that no broker should queue it for an absent client."""
        sent = self._client.publish(message.topic, message.payload, 0, message.retain)
        self._answer(sent.mid)  # paho's own, once it is written

    def _open(self, client_id: str, will: MqttMessage | None, version: MQTTProtocolVersion) -> None:
        self._is_lost = False
        self._login = None
        client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False
        )
        if will:
            client.will_set(will.topic, will.payload, 1, will.retain)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_message = self._on_message
        client.on_publish = self._on_answer
        client.on_subscribe = self._on_answer
        url = self._url
        try:
            self._add_secrets(client)
            client.connect(url.host, url.port or _PORTS[url.scheme], KEEPALIVE_SECONDS)
            channel: Any = client.socket()
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except ConfigError as error:
            raise UnreachableError(f"{self.name}: {error}") from error
        except OSError as error:
            raise UnreachableError(self._unreachable(error)) from error
        self._client = client
        client.loop_start()
        with self._changed:
            self._changed.wait_for(
                lambda: self._is_lost or self._login is not None, KEEPALIVE_SECONDS
            )
        if self._login is None or self._login.value == _UNSUPPORTED_VERSION:
            raise _TooNewError(self._hung_up() if self._is_lost else self._unreachable(None))
        if self._login.is_failure:
            fix = f"check the user, and the password in {PASSWORD_VARIABLE}"
            raise UnreachableError(f"{self.name}: refused ({self._login}); {fix}")

    def _add_secrets(self, client: paho.Client) -> None:
        """Read the password and certificates afresh, so that mending one needs no restart."""
        config = self._config
        if user := self._url.user or read_secret(None, USER_VARIABLE):
            password = read_secret(config.password_file, PASSWORD_VARIABLE) or self._url.password
            client.username_pw_set(user, password)
        if self._url.scheme != "mqtts":
            return
        try:
            files = config.ca_file, config.cert_file, config.key_file
            authority, certificate, key = (x and readable_path(x) for x in files)
            context = ssl.create_default_context(cafile=authority)
            if certificate:
                context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            fix = "check ca_file, cert_file and key_file, which must be unencrypted PEM"
            raise ConfigError(f"a certificate cannot be read ({error.strerror}); {fix}") from error
        client.tls_set_context(context)

    def _answer(self, number: int | None) -> Any:
        with self._changed:
            self._changed.wait_for(
                lambda: self._is_lost or number in self._answers, KEEPALIVE_SECONDS
            )
            if number is None or number not in self._answers:
                self.check()
                raise UnreachableError(self._unreachable(None))
            return self._answers.pop(number)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _: Any) -> None:
        with self._changed:
            self._login = reason
            self._changed.notify()

    def _on_disconnect(self, *_: object) -> None:
        with self._changed:
            self._is_lost = True
            self._changed.notify()
        self._on_change(None)

    def _on_answer(self, _client: Any, _data: Any, number: int, reason: Any, _: Any) -> None:
        with self._changed:
            self._answers[number] = reason
            self._changed.notify()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        with self._changed:
            self._awaited.discard((message.topic, message.payload))
            self._changed.notify()
        self._on_change(message)

    def _unreachable(self, error: OSError | None) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            fix = "give its authority's certificate as ca_file"
            return f"{self.name}: {error.verify_message}; {fix}"
        cause = getattr(error, "strerror", None) or "no answer"
        return f"{self.name}: {cause}; check the address, and that the broker runs"

    def _hung_up(self) -> str:
        return f"{self.name}: the connection ended; check the broker, and whether it wants mqtts://"
