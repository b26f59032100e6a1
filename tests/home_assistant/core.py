"""Home Assistant's core with only its MQTT integration: python core.py FOLDER PORT, in its own environment.

It keeps FOLDER/sensors.json up to date with what a user would see, and logs what it objects to.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.setup import async_setup_component


def sensors(hass):
    devices, shown = device_registry.async_get(hass), {}
    for entity in entity_registry.async_get(hass).entities.values():
        if state := hass.states.get(entity.entity_id):
            device = shown.setdefault(devices.async_get(entity.device_id).name, {})
            device[entity.original_name] = {"id": entity.entity_id, "state": state.state, **state.attributes}
    return shown


async def main(folder, port):
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(("http", "file_upload"))  # MQTT asks for them; no web server is wanted
    (folder / "configuration.yaml").touch()
    assert await async_setup_component(hass, "mqtt", {})
    await hass.async_start()
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    await hass.config_entries.flow.async_configure(flow["flow_id"], {"broker": "127.0.0.1", "port": port})
    while True:
        (folder / "sensors.new").write_text(json.dumps(sensors(hass)))
        (folder / "sensors.new").replace(folder / "sensors.json")
        await asyncio.sleep(0.1)


logging.basicConfig(level=logging.WARNING)
asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
