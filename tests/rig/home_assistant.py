"""Runs Home Assistant's Core until stdin closes. Usage: FOLDER MQTT_PORT HTTP_PORT

Each line in is a service to call; each line out is a change of state or a service's answer.
It uses Home Assistant's internals, which is why home-assistant.txt pins the version.
"""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest.mock import MagicMock

from homeassistant import auth, bootstrap, components, config_entries, core, loader
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.components.network import util
from homeassistant.config import async_hass_config_yaml
from homeassistant.exceptions import HomeAssistantError
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.setup import async_setup_component

util.async_get_source_ip = lambda _target: "127.0.0.1"  # or it looks for a route to the outside
# The phone's integration is real. These parts, which it imports but needs for no notification,
# would bring in hundreds of packages.
for name in ("camera", "cloud", "conversation", "frontend"):
    sys.modules[f"homeassistant.components.{name}"] = absent = MagicMock()
    setattr(components, name, absent)
components.cloud.async_is_logged_in.return_value = False


def say(**line):
    print(json.dumps(line, default=str), flush=True)


@core.callback
def on_change(event):
    new = event.data["new_state"]
    say(entity=event.data["entity_id"], state=new and new.state, more=new and dict(new.attributes))


async def add_phone(hass, call):
    """Register as the Companion app does, with a push service at `url`."""
    user = await hass.auth.async_create_user("Owner")
    phone = dict.fromkeys(("app_id", "app_name", "manufacturer", "model", "os_name"), "test")
    phone |= {"app_version": "1", "os_version": "1", "supports_encryption": False}
    phone |= {"device_name": "Phone", "user_id": user.id, "webhook_id": "phone"}
    phone["app_data"] = {"push_token": "token", "push_url": call.data["url"]}
    context = {"source": "registration"}
    await hass.config_entries.flow.async_init("mobile_app", context=context, data=phone)


async def list_devices(hass, _call):
    devices = {}
    for entity in entity_registry.async_get(hass).entities.values():
        if device := entity.device_id and device_registry.async_get(hass).async_get(
            entity.device_id
        ):
            blank = {"id": device.id, "link": device.configuration_url, "entities": {}}
            entities = devices.setdefault(device.name, blank)["entities"]
            entities[entity.entity_id] = not entity.disabled
    say(devices=devices)


async def start(folder, http_port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    hass.bus.async_listen("state_changed", on_change)
    hass.services.async_register("rig", "add_phone", partial(add_phone, hass))
    hass.services.async_register("rig", "list_devices", partial(list_devices, hass))
    hass.config.components.add("image_upload")  # for a person's picture
    Path(folder, "configuration.yaml").touch()
    config = await async_hass_config_yaml(hass)
    config["http"] = {"server_host": ["127.0.0.1"], "server_port": http_port}
    for component in ("homeassistant", "http", "scene", "mobile_app", "automation"):
        assert await async_setup_component(hass, component, config)
    if hass.config_entries.async_entries("mqtt"):
        assert await async_setup_component(hass, "mqtt", {})
    with suppress(HomeAssistantError):  # after a restart, loopback is the stored setting already
        await (await async_get_and_load_store(hass)).async_promote_pending()
    await hass.async_start()
    return hass


async def main(folder, mqtt_port, http_port):
    hass = await start(folder, int(http_port))
    if not hass.config_entries.async_entries("mqtt"):
        form = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
        answers = {"broker": "127.0.0.1", "port": int(mqtt_port)}
        answers["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off"}
        await hass.config_entries.flow.async_configure(form["flow_id"], answers)
    while line := await asyncio.to_thread(sys.stdin.readline):
        await hass.services.async_call(*json.loads(line), blocking=True)
        say(done=True)
    await hass.async_stop()


logging.basicConfig(level=logging.WARNING)
asyncio.run(main(*sys.argv[1:]))
