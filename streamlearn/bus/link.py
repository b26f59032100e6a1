"""A link to the broker that outlives its connections.

Messages to publish are kept until the broker confirms them, and sent again after a reconnection. Deliveries
are acknowledged in order, only on the connection that brought them, and only once everything published
before the acknowledgement is confirmed.
"""

import asyncio
import random
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import aiomqtt
import structlog

from streamlearn.bus import packets
from streamlearn.bus.broker import Broker
from streamlearn.bus.client import Connection, refusal_name
from streamlearn.bus.packets import Delivery, Reader
from streamlearn.bus.signals import race
from streamlearn.errors import BrokerError
from streamlearn.settings import Settings, size_in_bytes

log = structlog.get_logger()
PACKET_TOO_LARGE = 0x95
_FIRST_PACKET_ID = 20_000  # paho numbers its subscriptions from 1
_LONGEST_INBOX = 64 * 2**20  # bytes; beyond it the broker keeps the backlog for us
_LONGEST_PAUSE = 5.0


class Outgoing(NamedTuple):
    topic: bytes
    payload: bytes
    retain: bool = False
    promise: int = 0  # told to `on_confirmed`


def _nothing(*_: object) -> None:
    pass


class Link:
    def __init__(
        self, broker: Broker, client_id: str, largest_payload: int, persistent: bool = False
    ) -> None:
        self.broker = broker
        self.client_id = client_id
        self.largest_payload = largest_payload
        self.will: tuple[str, bytes] | None = None
        self.on_activity: Callable[[], None] = self.flush
        self.on_confirmed: Callable[[int], None] = _nothing
        self.on_refused: Callable[[Outgoing, int, str], None] = _nothing
        self.connection: Connection | None = None
        self.ready = False  # connected and subscribed
        self.trouble = "not connected yet"
        self._persistent = persistent
        self._inbox: list[Delivery] = []
        self._inbox_bytes = 0
        self._owed: list[int] = []  # packet ids of the inbox
        self._taken: list[int] = []
        self._acks: deque[tuple[int, bytes]] = deque()  # with the count of publishes that must be safe first
        self._queue: deque[Outgoing] = deque()
        self._in_flight: dict[int, tuple[int, Outgoing]] = {}
        self._sent = 0
        self._packet_id = _FIRST_PACKET_ID

    @classmethod
    def passing(cls, settings: Settings) -> "Link":
        """For a command that comes and goes: the broker keeps no session for it."""
        largest = size_in_bytes(settings.limits.payload)
        return cls(Broker.from_settings(settings), f"streamlearn-{secrets.token_hex(5)}", 16 * largest)

    async def while_connected(self, filters: list[str], work: Callable[[], Awaitable[None]]) -> None:
        """Subscribe and do the work on one connection; raise `BrokerError` if that ends first."""
        subscribed = asyncio.Event()

        async def on_connect(connection: Connection) -> None:
            await connection.subscribe_all(filters, qos=1)
            subscribed.set()

        async def when_subscribed() -> None:
            await subscribed.wait()
            await work()

        await race(self.run_once(on_connect), when_subscribed())

    async def run_once(self, on_connect: Callable[[Connection], Awaitable[None]]) -> None:
        """Connect, and raise `BrokerError` when that fails or the connection ends."""
        arguments = self.broker, self.client_id, self._persistent, self.will, self.largest_payload
        connection = Connection(*arguments, self._on_read)
        try:
            async with connection:
                self.connection = connection
                await on_connect(connection)
                self.ready, self.trouble = True, ""
                self.on_activity()
                await connection.closed()
            hint = f"if this repeats, another client may be using the id {self.client_id}"
            raise BrokerError(f"the connection was lost ({connection.farewell or 'no reason given'}); {hint}")
        except (aiomqtt.MqttError, OSError) as error:
            raise BrokerError(f"cannot reach the broker at {self.broker}: {error}") from None
        finally:
            connection.abort()
            self.connection, self.ready, self._owed, self._taken = None, False, [], []
            self._acks.clear()
            self._queue.extendleft(outgoing for _, outgoing in reversed(self._in_flight.values()))
            self._in_flight.clear()

    async def run(self, on_connect: Callable[[Connection], Awaitable[None]]) -> None:
        """Stay connected for ever, backing off with jitter."""
        failures, told = 0, ("", 0.0)
        while True:
            started = time.monotonic()
            try:
                await self.run_once(on_connect)
            except BrokerError as error:
                self.trouble = str(error)
            if self.trouble != told[0] or started - told[1] > 30:
                told = self.trouble, started
                log.warning("no broker; trying again", broker=str(self.broker), cause=self.trouble)
            failures = 0 if time.monotonic() - started > _LONGEST_PAUSE else min(failures + 1, 10)
            await asyncio.sleep(random.uniform(0.5, 1) * min(0.05 * 2**failures, _LONGEST_PAUSE))
            while self._inbox_bytes > self._inbox_limit():
                await asyncio.sleep(0.2)

    def _inbox_limit(self) -> int:
        return _LONGEST_INBOX + 2 * self.largest_payload

    def _on_read(self, reader: Reader) -> None:
        if reader.deliveries:
            self._inbox += reader.deliveries
            for _, payload, packet_id, _ in reader.deliveries:
                self._inbox_bytes += len(payload) + 200
                if packet_id:
                    self._owed.append(packet_id)
            reader.deliveries.clear()
        for packet_id, code in reader.confirmations:
            if (found := self._in_flight.pop(packet_id, None)) is None:
                continue
            if code >= 0x80:
                self.on_refused(found[1], code, refusal_name(code))
            elif found[1].promise:
                self.on_confirmed(found[1].promise)
        reader.confirmations.clear()
        if self.connection is not None:
            self.on_activity()
            if self._inbox_bytes > self._inbox_limit() and self.connection is not None:
                self.connection.abort()

    def take(self) -> list[Delivery]:
        """The deliveries so far. Call `acknowledge` once their answers are published."""
        inbox, self._inbox, self._inbox_bytes = self._inbox, [], 0
        self._taken += self._owed
        self._owed = []
        return inbox

    def publish(self, outgoing: Outgoing) -> None:
        self._queue.append(outgoing)

    def acknowledge(self) -> None:
        if self._taken:
            self._acks.append((self._sent + len(self._queue), packets.acknowledgements(self._taken)))
            self._taken = []

    def backlog(self) -> int:
        """Publishes not yet confirmed."""
        return len(self._queue) + len(self._in_flight)

    def flush(self) -> None:
        """Write what the broker's window allows, and the acknowledgements that are due."""
        connection, in_flight, queue = self.connection, self._in_flight, self._queue
        if connection is None:
            return
        out, safe = [], next(iter(in_flight.values()))[0] if in_flight else self._sent
        while self._acks and self._acks[0][0] <= safe:
            out.append(self._acks.popleft()[1])
        while queue and len(in_flight) < connection.send_window:
            outgoing = topic, payload, retain, _ = queue.popleft()
            packet_id = self._packet_id = (
                self._packet_id + 1 if self._packet_id < 65_535 else _FIRST_PACKET_ID
            )
            packet = packets.publish(
                topic, payload, packet_id, retain and connection.retains, connection.version_5
            )
            if len(packet) <= connection.largest_packet:
                in_flight[packet_id] = self._sent, outgoing
                out.append(packet)
            else:
                self.on_refused(outgoing, PACKET_TOO_LARGE, refusal_name(PACKET_TOO_LARGE))
            self._sent += 1
        if out:
            connection.write(b"".join(out))
        else:
            connection.nudge()

    async def drain(self, seconds: float) -> None:
        """Wait, at most this long, for the broker to confirm everything."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.connection is not None and (self.backlog() or self._acks):
                    self.flush()
                    await asyncio.sleep(0.005)
