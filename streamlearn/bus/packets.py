"""PUBLISH and PUBACK on the wire.

These two are all the traffic, and paho spends several times our whole cost of a round on each, with a system
call for every few bytes. So they are framed here, in bulk, and every other packet is left to paho.
"""

from collections.abc import Iterable

# topic, payload, packet id (0 at QoS 0), flags, MQTT 5 properties
Delivery = tuple[bytes, bytes, int, int, bytes]
CORRELATION_DATA = 0x09
RETAINED, REDELIVERED = 0x01, 0x08
PING = b"\xc0\x00"
_PUBLISH, _PUBACK, _PINGRESP = 3, 4, 13
_LONGEST_HEADER = 2**18


def publish(
    topic: bytes,
    payload: bytes,
    packet_id: int,
    retain: bool,
    version_5: bool,
    correlation: bytes | None = None,
) -> bytes:
    """A PUBLISH at QoS 1."""
    properties = b"\0" if version_5 else b""
    if correlation is not None and version_5:
        size = len(correlation)
        properties = bytes((*_varint(size + 3), CORRELATION_DATA, size >> 8, size & 255)) + correlation
    length = len(topic) + len(properties) + len(payload) + 4
    header = bytes((0x32 | retain, *_varint(length), len(topic) >> 8, len(topic) & 255))
    return b"".join((header, topic, packet_id.to_bytes(2), properties, payload))


def acknowledgements(packet_ids: Iterable[int]) -> bytes:
    return b"".join([(0x4002_0000 | packet_id).to_bytes(4) for packet_id in packet_ids])


def _varint(value: int) -> tuple[int, ...]:
    return (value,) if value < 128 else (value & 127 | 128, *_varint(value >> 7))


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for shift in (0, 7, 14, 21):
        value |= (data[at] & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return value, at
    raise ValueError("a length of more than four bytes")


class Reader:
    """Cuts the byte stream into packets. Of a payload over `largest`, only enough is kept to show it."""

    def __init__(self, version_5: bool, largest: int) -> None:
        self._version_5 = version_5
        self._longest = largest + _LONGEST_HEADER
        self._pieces: list[bytes] = []
        self._missing = 0  # bytes, before it is worth looking again
        self._skip = 0
        self.deliveries: list[Delivery] = []
        self.confirmations: list[tuple[int, int]] = []  # packet id, reason code
        self.pongs = 0
        self.others: list[bytes] = []

    def feed(self, data: bytes) -> None:
        """Raises `ValueError` at a malformed packet, after which the stream cannot be read."""
        if self._skip:
            data, self._skip = data[self._skip :], max(self._skip - len(data), 0)
        if self._pieces:
            self._pieces.append(data)
            self._missing -= len(data)
            if self._missing > 0:
                return
            data, self._pieces = b"".join(self._pieces), []
        start, size = 0, len(data)
        while start < size:
            try:
                length, body = data[start + 1], start + 2
                if length > 127:
                    length, body = read_varint(data, start + 1)
            except IndexError:
                length, body = 1, size
            first, end = data[start], body + min(length, self._longest)
            if end > size:
                self._pieces, self._missing = [data[start:]], end - size
                return
            if first >> 4 == _PUBLISH:
                self.deliveries.append(self._delivery(data, first, body, end))
            elif first >> 4 == _PUBACK:
                if length < 2:
                    raise ValueError("a PUBACK without a packet id")
                self.confirmations.append(
                    (data[body] << 8 | data[body + 1], data[body + 2] if length > 2 else 0)
                )
            elif first >> 4 == _PINGRESP:
                self.pongs += 1
            else:
                self.others.append(data[start:end])
            start = body + length
        self._skip += start - size

    def _delivery(self, data: bytes, first: int, body: int, end: int) -> Delivery:
        try:
            at = body + 2 + (data[body] << 8 | data[body + 1])
            topic, packet_id, properties = data[body + 2 : at], 0, b""
            if first & 0x06:
                packet_id, at = data[at] << 8 | data[at + 1], at + 2
            if self._version_5 and data[at]:
                size, at = read_varint(data, at)
                properties, at = data[at : at + size], at + size
            else:
                at += self._version_5
        except IndexError:
            at = end + 1
        if at > end:
            raise ValueError("a PUBLISH that is shorter than its own header")
        if first & 0x04 or (first & 0x02 and not packet_id):
            raise ValueError("a PUBLISH above QoS 1, or with the packet id 0")
        return topic, data[at:end], packet_id, first, properties
