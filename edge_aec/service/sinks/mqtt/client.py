"""A client for the configured broker."""

import ssl

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion

from edge_aec.config import MqttConfig, read_secret
from edge_aec.errors import ConfigError
from edge_aec.utils import urls

PASSWORD_VARIABLE = "EDGE_AEC_MQTT_PASSWORD"
USER_VARIABLE = "EDGE_AEC_MQTT_USER"
KEEPALIVE_SECONDS = 10  # the broker gives a silent client up after one and a half of these
FIRST_PAUSE = 1
LONGEST_PAUSE = 8
_PORTS = {"mqtt": 1883, "mqtts": 8883}


def make_client(config: MqttConfig, client_id: str) -> tuple[paho.Client, str]:
    """Return the client, which connects once its loop is started, and the broker's name."""
    url = urls.parse(config.url or "", tuple(_PORTS))
    client = paho.Client(CallbackAPIVersion.VERSION2, client_id)
    user = url.user or read_secret(None, USER_VARIABLE)
    password = read_secret(config.password_file, PASSWORD_VARIABLE) or url.password
    if user:
        client.username_pw_set(user, password)
    elif password:
        raise ConfigError("the broker has a password but no user; write it as mqtt://user@host")
    if url.scheme == "mqtts":
        client.tls_set_context(_tls(config))
    elif config.ca_file or config.cert_file:
        raise ConfigError("certificates are for TLS; write the broker as mqtts://host")
    client.reconnect_delay_set(FIRST_PAUSE, LONGEST_PAUSE)
    client.connect_async(url.host, url.port or _PORTS[url.scheme], KEEPALIVE_SECONDS)
    return client, url.origin


def _tls(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
        if config.cert_file:
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except OSError as error:
        fix = "check ca_file, cert_file and key_file, which must be unencrypted PEM"
        raise ConfigError(f"a certificate cannot be read ({error.strerror}); {fix}") from error
    return context


def unreachable(broker: str, error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{broker}: {error.verify_message}; give its authority's certificate as ca_file"
    cause = getattr(error, "strerror", None) or "no answer"
    return f"{broker}: {cause}; check the address, and that the broker runs"


def refused(broker: str, reason: object) -> str:
    return f"{broker}: refused ({reason}); check the user, and the password in {PASSWORD_VARIABLE}"


def hung_up(broker: str) -> str:
    return f"{broker}: the connection ended; check the broker, and whether it wants mqtts://"
