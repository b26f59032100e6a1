"""The two MQTT 5 properties of a PUBLISH that say who wants its answer."""

from contextlib import suppress
from typing import NamedTuple

from streamlearn.bus.packets import CORRELATION_DATA, read_varint

_RESPONSE_TOPIC, _SUBSCRIPTION_ID, _USER_PROPERTY = 0x08, 0x0B, 0x26
_FIXED_SIZES = {0x01: 1, 0x02: 4, 0x23: 2}  # payload format, expiry, topic alias


class Asker(NamedTuple):
    topic: str | None  # the response topic
    correlation: bytes | None


def asker_in(properties: bytes) -> Asker | None:
    """Properties that are cut short cost only themselves, never the message."""
    found: dict[int, bytes] = {}
    at = 0
    with suppress(IndexError, ValueError):
        while at < len(properties):
            name, at = properties[at], at + 1
            if name in _FIXED_SIZES:
                at += _FIXED_SIZES[name]
            elif name == _SUBSCRIPTION_ID:
                _, at = read_varint(properties, at)
            else:
                for _ in range(2 if name == _USER_PROPERTY else 1):
                    start, at = at + 2, at + 2 + (properties[at] << 8 | properties[at + 1])
                    found[name] = properties[start:at]
    topic, correlation = found.get(_RESPONSE_TOPIC), found.get(CORRELATION_DATA)
    if topic is None:
        return None if correlation is None else Asker(None, correlation)
    return Asker(topic.decode(errors="replace"), correlation)
