"""The configuration file, as records. docs/configuration.md lists every key."""

import os
import re
from collections.abc import Sequence
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from edge_aec.errors import ConfigError
from edge_aec.utils import urls
from edge_aec.utils.toml import Settings, convert, load_toml, merge_tables

MAX_SOURCES = 256
MAX_RULES = 256
RESTREAM_PORT = 8554  # Frigate's
NO_CREDENTIAL = "no-such-file"  # what systemd passes in place of a secret whose file is gone
Share = Annotated[float, Meta(gt=0, lt=1)]
Text = Annotated[str, Meta(min_length=1, max_length=4096)]
Topic = Annotated[str, Meta(pattern=r"^[\w-]+(/[\w-]+)*\Z", max_length=200)]
Addresses = Annotated[list[Text], Meta(max_length=64)]
Span = Annotated[float, Meta(ge=0, le=604_800)]
FrigateCamera = Annotated[str, Meta(pattern=r"^[a-zA-Z0-9_-]+\Z", max_length=200)]
# Home Assistant drops a whole device over a link that it cannot read. A link holds no password.
Link = Annotated[str, Meta(pattern=r"^(https?|homeassistant)://[\w.-]+(:\d{1,5})?(/[!-~]*)?\Z")]


class SecretError(ConfigError):
    """A secret's file cannot be read."""


class SelectionConfig(Settings, frozen=True):
    """Which sounds to report. A source's own choice wins over the common one."""

    labels: Annotated[list[str], Meta(min_length=1)] | None = None
    sensitivity: Share | None = None
    thresholds: dict[str, Any] = {}  # `select` checks the values, and names the sound


class SourceConfig(SelectionConfig, frozen=True):
    device: str | int | None = None
    channel: Annotated[int, Meta(ge=1)] | None = None
    input: Text | None = None
    rate: int | None = None
    channels: int = 1
    encoding: Literal["mulaw", "alaw", "s16le"] | None = None
    password_file: Text | None = None
    verify: bool = True
    silence_seconds: Annotated[float, Meta(ge=0)] = 10.0
    refuse_monitor: bool = False
    frigate_camera: FrigateCamera | None = None

    def __post_init__(self) -> None:
        if self.input is not None and self.device is not None:
            raise ValueError("`device` is for a microphone, so not for an `input`")
        if self.input is not None and self.refuse_monitor:
            raise ValueError("`refuse_monitor` is for a microphone, so not for an `input`")

    @property
    def names_no_input(self) -> bool:
        return self.device is None and self.input is None and not self.refuse_monitor


class BoardConfig(Settings, frozen=True):
    """What the profiles in firmware_configs/ set."""

    wake_seconds: Annotated[float, Meta(ge=0, le=1)] = 0.0
    buffer_seconds: Annotated[float, Meta(ge=2, le=600)] = 10.0
    jobs: Annotated[int, Meta(ge=1, le=256)] | None = None


class MqttConfig(Settings, frozen=True):
    url: Text | None = None
    password_file: Text | None = None
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    prefix: Topic = "edge-aec"
    discovery_prefix: Topic = "homeassistant"


class HistoryConfig(Settings, frozen=True):
    file: Text | None = None
    days: Annotated[float, Meta(gt=0, le=36_500)] = 400
    megabytes: Annotated[float, Meta(ge=1, le=1e6)] = 500
    clips: list[str] = []


class WebConfig(Settings, frozen=True):
    address: str = ""
    token_file: Text | None = None
    hosts: list[str] = []
    ingress_proxy: Text | None = None
    link: Link | None = None


class FrigateConfig(Settings, frozen=True):
    url: Text
    password_file: Text | None = None
    verify: bool = True
    cameras: Annotated[list[FrigateCamera], Meta(max_length=MAX_SOURCES)] = []

    @property
    def address(self) -> urls.Url:
        return urls.parse(self.url, ("http", "https"))


class RuleConfig(Settings, frozen=True):
    """Which sounds become alerts, and who gets them."""

    labels: list[str] | None = None
    sources: list[str] = []
    hours: str | None = None
    lasting_seconds: Span = 0
    times: Annotated[int, Meta(ge=1, le=100_000)] = 1
    gap_seconds: Span = 30
    pause_seconds: Span = 60
    urgent: bool | None = None
    ends: bool = False
    faults: bool = False
    notify: Addresses = []
    notify_file: Text | None = None
    command: list[str] = []
    webhook: Text | None = None
    headers: dict[str, str] = {}
    headers_file: Text | None = None
    frigate: bool = False

    def __post_init__(self) -> None:
        self.holds_at(time())  # raises if the hours cannot be read
        if (self.headers or self.headers_file) and not self.webhook:
            raise ValueError("headers are for a `webhook`, and this rule has none")

    @property
    def has_recipient(self) -> bool:
        return any((self.notify, self.notify_file, self.command, self.webhook, self.frigate))

    def covers(self, source: str) -> bool:
        return not self.sources or source.casefold() in map(str.casefold, self.sources)

    def holds_at(self, moment: time) -> bool:
        if self.hours is None:
            return True
        clock = r"\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*"
        if not (found := re.fullmatch(f"{clock}[-\N{EN DASH}]{clock}", self.hours)):
            raise ValueError('`hours` must be like "22:00-07:00"')
        start = time(int(found[1]) % 24, int(found[2]))
        end = time(int(found[3]) % 24, int(found[4]))
        return start <= moment < end if start < end else not end <= moment < start


class Config(SelectionConfig, frozen=True):
    format: int = 1
    name: Text | None = None
    model: Text | None = None
    backend: Literal["tflite", "onnx"] | None = None
    state_folder: Text | None = None
    webhooks: list[str] = []
    notify: Addresses = []
    notify_file: Text | None = None
    deaf_seconds: Span = 30
    heartbeat: Text | None = None
    heartbeat_file: Text | None = None
    heartbeat_seconds: Annotated[float, Meta(ge=1, le=86_400)] = 60
    rules: Annotated[dict[str, RuleConfig], Meta(max_length=MAX_RULES)] = {}
    sources: Annotated[dict[str, SourceConfig], Meta(max_length=MAX_SOURCES)] = {}
    board: BoardConfig = BoardConfig()
    mqtt: MqttConfig = MqttConfig()
    history: HistoryConfig | None = None  # an empty table switches these two on
    web: WebConfig | None = None
    frigate: FrigateConfig | None = None

    @property
    def has_alerts(self) -> bool:
        notifies = self.notify or self.notify_file or self.rules
        return bool(notifies or self.heartbeat or self.heartbeat_file)

    @property
    def is_service(self) -> bool:
        """Whether events go anywhere but stdout."""
        has_output = self.webhooks or self.history or self.web or self.has_alerts
        return self.mqtt.url is not None or bool(has_output)


def read_config(paths: Sequence[Path]) -> Config:
    """Read and merge configuration files. A later file's keys win."""
    merged: dict[str, Any] = {}
    for path in paths:
        merged = merge_tables(merged, _anchored(load_toml(path), path.parent))
        for key, schema in ("sources", SourceConfig), ("rules", RuleConfig):
            tables = merged.get(key)
            for name, table in tables.items() if isinstance(tables, dict) else ():
                convert(table, schema, f"{path}: [{key}.{name}]")
        convert(merged, Config, path)  # so that a mistake names its file
    return _with_frigate_cameras(convert(merged, Config, "the configuration"))


def parse_config(document: dict[str, Any], path: Path) -> Config:
    """Read a document as if it were the file at `path`."""
    return _with_frigate_cameras(convert(_anchored(document, path.parent), Config, path))


def _with_frigate_cameras(config: Config) -> Config:
    """Make each of Frigate's cameras a source.

    A source without a device or an input is taken for it if it has that name or `frigate_camera`.
    """
    if not config.frigate:
        return config
    host = config.frigate.address.host
    restream = f"rtsp://{f'[{host}]' if ':' in host else host}:{RESTREAM_PORT}"
    sources = dict(config.sources)
    for camera in dict.fromkeys(config.frigate.cameras):
        blank = (x for x, own in sources.items() if own.names_no_input)
        name = next((x for x in blank if (sources[x].frigate_camera or x) == camera), None)
        if name is None and camera in sources:
            raise ConfigError(f"{camera!r} is a source and a camera of Frigate; rename the source")
        own = sources.get(name or camera, SourceConfig())
        sources[name or camera] = replace(own, input=f"{restream}/{camera}", frigate_camera=camera)
    if len(sources) > MAX_SOURCES:
        raise ConfigError(f"there are {len(sources)} sources; keep {MAX_SOURCES} at most")
    return replace(config, sources=sources)


def credential_name(path: str) -> str:
    """Return the name under which systemd passes a secret's file: etc_edge-aec_notify."""
    return os.path.abspath(path).strip("/").replace("/", "_")


def readable_path(path: str) -> str:
    """Return the path, or for a file closed to the service, the copy that `LoadCredential` made."""
    if (copies := os.environ.get("CREDENTIALS_DIRECTORY")) and not os.access(path, os.R_OK):
        copy = Path(copies, credential_name(path))
        if os.access(copy, os.R_OK) and copy.read_bytes() != NO_CREDENTIAL.encode():
            return str(copy)
    return path


def read_secret(path: str | None, variable: str = "") -> str | None:
    """Read a secret from a file or, without one, from the environment."""
    if path is None:
        return os.environ.get(variable) or None
    try:
        return Path(readable_path(path)).read_text("utf-8-sig").strip("\r\n")
    except OSError as error:
        raise SecretError(f"{path}: {error.strerror}; check the secret's path") from error
    except UnicodeError:
        raise SecretError(f"{path}: not UTF-8; save the secret as plain text") from None


def _anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the paths in a table relative to the folder of its file."""

    def value(key: str, old: Any) -> Any:
        if isinstance(old, dict):
            return _anchored(old, folder)
        if key == "notify" and isinstance(old, str):
            return [old]
        if key == "command" and isinstance(old, list) and old and "/" in str(old[0]):
            return [value("file", old[0]), *old[1:]]
        is_path = key in ("model", "input", "file") or key.endswith(("_file", "_folder"))
        if is_path and isinstance(old, str) and old not in ("", "-") and not urls.is_url(old):
            return os.path.join(folder, os.path.expanduser(old))
        return old

    return {key: value(key, old) for key, old in table.items()}
