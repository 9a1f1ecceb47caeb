"""Runs Home Assistant's Core until stdin closes. Usage: FOLDER MQTT_PORT HTTP_PORT

Each line in is a service to call; each line out is a change of state or an action on a light.
It uses Home Assistant's internals, which is why home-assistant.txt pins the version.
"""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.components.network import util
from homeassistant.config import async_hass_config_yaml
from homeassistant.exceptions import HomeAssistantError
from homeassistant.setup import async_setup_component

util.async_get_source_ip = lambda _target: "127.0.0.1"  # or it looks for a route to the outside


def say(**line):
    print(json.dumps(line, default=str), flush=True)


@core.callback
def on_change(event):
    new = event.data["new_state"]
    say(entity=event.data["entity_id"], state=new and new.state, more=new and dict(new.attributes))


@core.callback  # or it runs on a thread, and its line can run into another
def on_action(call):
    say(action=call.service)


async def start(folder, http_port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.bus.async_listen("state_changed", on_change)
    for action in ("turn_on", "turn_off", "toggle"):
        hass.services.async_register("light", action, on_action)
    Path(folder, "configuration.yaml").touch()
    config = await async_hass_config_yaml(hass)
    config["http"] = {"server_host": ["127.0.0.1"], "server_port": http_port}
    for component in ("homeassistant", "http", "automation"):
        assert await async_setup_component(hass, component, config)
    with suppress(HomeAssistantError):  # after a restart, loopback is the stored setting already
        await (await async_get_and_load_store(hass)).async_promote_pending()
    await hass.async_start()
    return hass


async def main(folder, mqtt_port, http_port):
    hass = await start(folder, int(http_port))
    if hass.config_entries.async_entries("mqtt"):
        assert await async_setup_component(hass, "mqtt", {})
    else:
        form = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        answers = {"broker": "127.0.0.1", "port": int(mqtt_port)}
        answers["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off"}
        await hass.config_entries.flow.async_configure(form["flow_id"], answers)
    while line := await asyncio.to_thread(sys.stdin.readline):
        await hass.services.async_call(*json.loads(line), blocking=True)
    await hass.async_stop()


logging.basicConfig(level=logging.WARNING)
asyncio.run(main(*sys.argv[1:]))
