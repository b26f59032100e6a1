"""Publishing at QoS 1: each message is kept until the broker confirms or refuses it.

Many brokers refuse a message by closing the connection, which looks just like a cut. So after a connection
ends with messages unconfirmed, the next starts with one at a time and speeds up as they are confirmed. A
message counts as refused once several connections in a row have ended with it alone in flight.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from streamlearn.bus import packets
from streamlearn.bus.client import Connection
from streamlearn.bus.hints import PACKET_TOO_LARGE, refused_publish

CLOSED = 0x100  # in place of a reason code
_STRIKES = 3
_FIRST_PACKET_ID, _LAST_PACKET_ID = 20_000, 65_535  # paho numbers its subscriptions from 1


@dataclass(slots=True, eq=False)
class Promise:
    """Calls `on_kept` once all of a group of messages are dealt with."""

    left: int
    on_kept: Callable[[], None]

    def keep_one(self) -> None:
        self.left -= 1
        if not self.left:
            self.on_kept()


class Outgoing(NamedTuple):
    topic: bytes
    payload: bytes
    retain: bool = False
    promise: Promise | None = None
    correlation: bytes | None = None


class Sender:
    def __init__(self) -> None:
        self.on_refused: Callable[[Outgoing, int, str], None] = lambda *_: None  # with the code and its name
        self.queue: deque[Outgoing] = deque()
        self.publish = self.queue.append
        self.sent = self.confirmed = 0
        self.suspicious = False  # the last connection ended with messages unconfirmed
        self._in_flight: dict[int, Outgoing] = {}
        self._packet_id = _FIRST_PACKET_ID
        self._window = _LAST_PACKET_ID
        self._strikes = 0

    def in_flight(self) -> int:
        return len(self._in_flight)

    def backlog(self) -> int:
        """Messages not yet confirmed."""
        return len(self.queue) + len(self._in_flight)

    def packets(self, connection: Connection) -> bytes:
        """As many as may be sent now."""
        out, queue, in_flight = [], self.queue, self._in_flight
        window = min(self._window, connection.send_window)
        while queue and len(in_flight) < window:
            outgoing = topic, payload, retain, _, correlation = queue.popleft()
            id = self._packet_id = (
                self._packet_id + 1 if self._packet_id < _LAST_PACKET_ID else _FIRST_PACKET_ID
            )
            retain = retain and connection.retains
            packet = packets.publish(topic, payload, id, retain, connection.version_5, correlation)
            if len(packet) <= connection.largest_packet:
                in_flight[id] = outgoing
                out.append(packet)
            else:
                self.on_refused(outgoing, PACKET_TOO_LARGE, refused_publish(PACKET_TOO_LARGE))
        self.sent += len(out)
        return b"".join(out)

    def confirm(self, confirmations: list[tuple[int, int]]) -> None:
        for packet_id, code in confirmations:
            if (outgoing := self._in_flight.pop(packet_id, None)) is None:
                continue
            self.confirmed += 1
            self._window += 1
            self._strikes = 0
            if code >= 0x80:
                self.on_refused(outgoing, code, refused_publish(code))
            elif outgoing.promise:
                outgoing.promise.keep_one()

    def connection_ended(self, farewell: str | None) -> None:
        unconfirmed, self._in_flight = list(self._in_flight.values()), {}
        self.suspicious = bool(unconfirmed)
        if not unconfirmed:
            return
        self._window = 1
        self._strikes = self._strikes + 1 if len(unconfirmed) == 1 else 0
        if self._strikes < _STRIKES:
            self.queue.extendleft(reversed(unconfirmed))
        else:
            self._strikes = 0
            self.on_refused(unconfirmed[0], CLOSED, farewell or "it closes the connection")
