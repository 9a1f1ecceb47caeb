"""Turns the add-on's options and the Supervisor's broker into a configuration, and listens."""

import json
import os
import sys
import tempfile
import urllib.request
from pathlib import Path


def quoted(value: object) -> str:
    """JSON's strings and lists are TOML's too."""
    return json.dumps(value, ensure_ascii=False)


def main(data: str = "/data", supervisor: str = "http://supervisor") -> None:
    options = json.loads(Path(data, "options.json").read_text("utf-8"))
    login = {"Authorization": f"Bearer {os.environ['SUPERVISOR_TOKEN']}"}
    try:
        request = urllib.request.Request(f"{supervisor}/services/mqtt", headers=login)
        broker = json.load(urllib.request.urlopen(request, timeout=30))["data"]
    except OSError as error:
        sys.exit(f"the Supervisor names no broker ({error}); start the Mosquitto add-on")
    url = f"{'mqtts' if broker['ssl'] else 'mqtt'}://{broker['host']}:{broker['port']}"
    lines = [f"name = {quoted(options['name'])}", f"state_folder = {quoted(data)}"]
    lines += [f"labels = {quoted(options['labels'])}"] if options["labels"] else []
    lines += [f"mqtt.url = {quoted(url)}"]
    lines += [f"[sources.{quoted(options['name'])}]"] if options["microphone"] else []
    for camera in options["cameras"]:
        lines += [f"[sources.{quoted(camera['name'])}]", f"input = {quoted(camera['url'])}"]
    if not (options["microphone"] or options["cameras"]):
        sys.exit("there is nothing to listen to; switch the microphone on, or add a camera")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".toml", delete=False) as file:
        file.write("\n".join(lines))
    os.environ["EDGE_AEC_MQTT_USER"] = broker.get("username", "")
    os.environ["EDGE_AEC_MQTT_PASSWORD"] = broker.get("password", "")
    os.execv(sys.executable, [sys.executable, "-m", "edge_aec", "listen", "--config", file.name])


if __name__ == "__main__":
    main(*sys.argv[1:])
