"""Posts a rule's alerts to a webhook, as JSON."""

import json
import re

from edge_aec.config import RuleConfig, read_secret
from edge_aec.errors import ConfigError
from edge_aec.service.sinks.alerts.alert import Alert
from edge_aec.service.sinks.endpoint import Endpoint


class Hook:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self._endpoint = Endpoint("webhook", url, headers)
        self.name = f"{self._endpoint.name} #{self._endpoint.digest[:4]}"
        self.key = f"hook:{self._endpoint.digest}"

    def send(self, alert: Alert, timeout: float) -> None:
        self._endpoint.request(json.dumps(alert.to_dict()).encode(), timeout)


def headers_of(rule: RuleConfig) -> dict[str, str]:
    lines = [f"{name}: {value}" for name, value in rule.headers.items()]
    lines += filter(str.strip, (read_secret(rule.headers_file) or "").splitlines())
    headers = {}
    for line in lines:
        if not (found := re.fullmatch(r"\s*([\w!#$%&'*+.^`|~-]+) *: *([ -~]*)", line, re.ASCII)):
            raise ConfigError("cannot read a header; write it as `Name: value`, in ASCII")
        headers[found[1]] = found[2].strip()
    return headers
