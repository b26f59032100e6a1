"""Each stream as a device in Home Assistant, by MQTT discovery.

The sensors read the stream's retained state, so they have a value at once. The templates are the same for
every stream, and a topic holds only a plain form of its name: no name is ever read as code.
"""

import hashlib
import re
from contextlib import suppress
from typing import Any

import msgspec

from streamlearn import __version__, topics
from streamlearn.bus.sender import Outgoing
from streamlearn.daemon.outlet import topic_for
from streamlearn.engine.engine import Engine

# Home Assistant shows None as unknown, and takes no state longer than 255 characters.
_SENSORS: dict[str, dict[str, Any]] = {
    "prediction": {
        "name": "Prediction",
        "value_template": (
            "{% set said = value_json.latest.prediction if value_json.latest else none %}"
            "{{ ((said[0] if said is list else said) | string)[:255] }}"
        ),
        "json_attributes_template": "{{ (value_json.latest or {}) | tojson }}",
    },
    "gain": {
        "name": "Gain over the mean",
        "value_template": (
            "{{ (100 - 100 * value_json.loss / value_json.baseline_loss) | round(1)"
            " if value_json.baseline_loss else none }}"
        ),
        "unit_of_measurement": "%",
        "state_class": "measurement",
    },
    "expert": {
        "name": "Most trusted expert",
        "value_template": (
            "{{ (value_json.experts | dictsort | max(attribute='1.weight'))[0][:255]"
            " if value_json.experts else none }}"
        ),
    },
}


class _Device(msgspec.Struct):
    name: str


class _Announced(msgspec.Struct):
    device: _Device
    availability_topic: str


class HomeAssistant:
    def __init__(self, engine: Engine, status_topic: str) -> None:
        self._engine, self._status_topic = engine, status_topic
        self._prefix, root = engine.settings.prefix, engine.settings.home_assistant_prefix
        self._birth_topic, self._root = f"{root}/status", f"{root}/sensor/{_plain(self._prefix)}"
        # Our own announcements come back too, and so name the streams that were deleted while we were away.
        self.filters = [self._birth_topic, f"{self._root}/+/config"]
        self._announced: dict[str, object] = {}  # by stream: its unit and device class, or None to say again

    def hear(self, topic: str, payload: bytes) -> None:
        if topic == self._birth_topic:
            if payload == b"online":
                self.announce_again()
            return
        with suppress(ValueError, RecursionError):
            heard = msgspec.json.decode(payload, type=_Announced)
            topics.check_name(name := heard.device.name)
            if heard.availability_topic == self._status_topic and name not in self._engine.streams:
                self._announced[name] = self._engine.changed[name] = None

    def announce_again(self) -> None:
        self._announced = dict.fromkeys(self._announced)
        self._engine.changed.update(dict.fromkeys(self._engine.streams))

    def news(self, name: str) -> list[Outgoing]:
        """What is to go out before this stream's state."""
        if name not in self._engine.streams:
            was_announced = self._announced.pop(name, False) is not False
            return [Outgoing(self._topic(name, key), b"", retain=True) for key in _SENSORS if was_announced]
        settings = self._engine.settings.for_stream(name)
        if self._announced.get(name) == (described := (settings.unit, settings.device_class)):
            return []
        self._announced[name] = described
        return [
            Outgoing(self._topic(name, key), msgspec.json.encode(self._config(name, key, *described)), True)
            for key in _SENSORS
        ]

    def _topic(self, name: str, key: str) -> bytes:
        return f"{self._root}/{_plain(name)}_{key}/config".encode()

    def _config(self, name: str, key: str, unit: str | None, device_class: str | None) -> dict[str, Any]:
        device = f"{_plain(self._prefix)}_{_plain(name)}"
        state = topic_for(self._prefix, "state", name).decode()
        config = _SENSORS[key] | {
            "unique_id": f"{device}_{key}",
            "state_topic": state,
            "availability_topic": self._status_topic,
            "device": {"identifiers": [device], "name": name, "model": "streamlearn stream"},
            "origin": {"name": "streamlearn", "sw_version": __version__},
        }
        if key == "prediction":
            own = {"json_attributes_topic": state, "unit_of_measurement": unit, "device_class": device_class}
            config |= {setting: value for setting, value in own.items() if value}
        return config


def _plain(name: str) -> str:
    """Discovery topics allow few characters; the digest keeps a/b and a_b apart."""
    return f"{re.sub('[^A-Za-z0-9]+', '_', name)[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
