"""Turns the add-on's options and the Supervisor's answers into a configuration, and listens.

Usage, for running it elsewhere: start.py [DATA_FOLDER SUPERVISOR_URL PAGE_ADDRESS]
"""

import json
import os
import sys
import tempfile
import urllib.request
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

import tomlkit

from edge_aec.ontology import slug

Table = dict[str, Any]
_KEPT = {"host", "port", "ssl", "username", "password", "slug"}  # of the Supervisor's answers


def say(message: str) -> None:
    print(f"edge-aec: {message}", file=sys.stderr, flush=True)


def refuse(message: str) -> NoReturn:
    say(message)
    sys.exit(2)


def ask(supervisor: str, path: str, kept: Path) -> Table:
    """Return the Supervisor's answer or else its last one, so that a slow boot stops nothing."""
    login = {"Authorization": f"Bearer {os.environ['SUPERVISOR_TOKEN']}"}
    try:
        request = urllib.request.Request(f"{supervisor}/{path}", headers=login)
        with urllib.request.urlopen(request, timeout=10) as answer:
            data = json.load(answer)["data"]
    except (OSError, ValueError):
        with suppress(OSError, ValueError):
            return json.loads(kept.read_text())
        return {}
    with suppress(OSError):  # the daemon reports a full disk
        kept.touch(0o600)
        kept.write_text(json.dumps({x: data[x] for x in data.keys() & _KEPT}))
    return data


def supervisor_broker(supervisor: str, data: Path) -> str:
    """Return the address of the Mosquitto add-on, and put its login in the environment."""
    if not (broker := ask(supervisor, "services/mqtt", data / "broker.json")):
        refuse("there is no MQTT broker; start the Mosquitto add-on, or fill in `broker`")
    os.environ["EDGE_AEC_MQTT_USER"] = broker.get("username", "")
    os.environ["EDGE_AEC_MQTT_PASSWORD"] = broker.get("password", "")
    return f"{'mqtts' if broker['ssl'] else 'mqtt'}://{broker['host']}:{broker['port']}"


def sources(options: Table) -> Table:
    """Make a table for each source. A later one gets a number if its name is taken."""
    wanted: list[tuple[str, Table]] = []
    if options["microphone"]:
        wanted.append((options["name"], {"refuse_monitor": True}))
    for camera in options["cameras"]:
        own = {"input": camera["url"], "labels": camera.get("labels")}
        wanted.append((camera["name"], given(own) | {"verify": camera.get("verify", True)}))
    wanted += [(x, {"frigate_camera": x}) for x in dict.fromkeys(options["frigate_cameras"])]
    tables: Table = {}
    for name, table in wanted:
        names = (f"{name} {number}" if number > 1 else name for number in count(1))
        free = next(x for x in names if slug(x) not in map(slug, tables))
        if free != name:
            say(f"two sources are called {name!r}, so one is now {free!r}")
        tables[free] = table
    if not tables:
        refuse("there is nothing to listen to; switch the microphone on, or add a camera")
    return tables


def frigate(options: Table) -> Table:
    if not options.get("frigate_url"):
        if options["frigate_cameras"] or options["frigate_events"]:
            refuse("Frigate has no address; fill in `frigate_url`")
        return {}
    table = {"url": options["frigate_url"], "verify": options.get("frigate_verify", True)}
    table["cameras"] = options["frigate_cameras"]
    rule = {"labels": options["frigate_events"], "frigate": True}
    return {"frigate": table} | ({"rules": {"Frigate": rule}} if rule["labels"] else {})


def given(table: Table) -> Table:
    return {key: value for key, value in table.items() if value}


def main(
    folder: str = "/data", supervisor: str = "http://172.30.32.2", address: str = "0.0.0.0:8099"
) -> None:
    data = Path(folder)
    options = json.loads((data / "options.json").read_text("utf-8"))
    config = given({"name": options["name"], "labels": options["labels"], "state_folder": folder})
    config |= {"sources": sources(options)} | frigate(options)
    config["mqtt"] = {"url": options.get("broker") or supervisor_broker(supervisor, data)}
    config["web"] = {"address": address, "ingress_proxy": urlsplit(supervisor).hostname}
    if itself := ask(supervisor, "addons/self/info", data / "add-on.json"):
        config["web"]["link"] = f"homeassistant://app/{itself['slug']}"
    if options["history"]:
        config["history"] = {"clips": options["clips"]}
    elif options["clips"]:
        refuse("clips are kept in the history; switch that on, or remove the clips")
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".toml", delete=False) as file:
        tomlkit.dump(config, file)
    # The log is shared when people ask for help, so it must not say when someone was at home.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.execv(sys.executable, [sys.executable, "-m", "edge_aec", "listen", "--config", file.name])


if __name__ == "__main__":
    main(*sys.argv[1:])
