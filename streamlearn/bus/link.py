"""A link to the broker that outlives its connections.

Deliveries are acknowledged in order, and only on the connection that brought them. Reading stops while many
wait to be taken, and never depends on what there is to publish.
"""

import asyncio
import random
import secrets
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress

import aiomqtt
import structlog

from streamlearn.bus import packets
from streamlearn.bus.broker import Broker
from streamlearn.bus.client import Connection
from streamlearn.bus.hints import RetainDoubted, lost_connection
from streamlearn.bus.packets import Delivery, Reader
from streamlearn.bus.sender import Sender
from streamlearn.bus.signals import race
from streamlearn.errors import BrokerError
from streamlearn.settings import Settings, size_in_bytes

log = structlog.get_logger()
OnConnect = Callable[[Connection], Awaitable[None]]
_FULL_INBOX = 2**20  # bytes
_OVERHEAD = 200  # bytes that a delivery takes beside its payload
_LONGEST_PAUSE = 5.0
_SIGNS_OF_NO_RETAIN = 2  # one could be a broker that was just starting


class Link:
    def __init__(
        self, broker: Broker, client_id: str, largest_payload: int, persistent: bool = False
    ) -> None:
        self.broker = broker
        self.client_id = client_id
        self.largest_payload = largest_payload
        self.will: tuple[str, bytes] | None = None
        self.on_activity: Callable[[], None] = self.flush
        self.sender = Sender()
        self.inbox: deque[Delivery] = deque()
        self.connection: Connection | None = None
        self.ready = False  # connected and subscribed
        self.was_let_in = False
        self.trouble = "not connected yet"
        self._persistent = persistent
        self._inbox_bytes = 0
        self._taken: list[int] = []  # packet ids
        self._acks = b""
        self._signs_of_no_retain = 0
        self._probe_found_no_session = False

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

    async def knock(self) -> None:
        """Connect as `run` would, and leave. Raises `BrokerError` where `run` would go on trying."""
        while True:
            signs = self._signs_of_no_retain
            try:
                return await self.while_connected([], lambda: asyncio.sleep(0))
            except RetainDoubted:
                await self._try_without_retain()
                if not signs < self._signs_of_no_retain <= _SIGNS_OF_NO_RETAIN:
                    raise

    async def run_once(self, on_connect: OnConnect) -> None:
        """Connect, and raise `BrokerError` when that fails or the connection ends."""
        retain = self._signs_of_no_retain < _SIGNS_OF_NO_RETAIN
        connection = self._new_connection(self.will and (*self.will, retain), self._on_read)
        try:
            async with connection:
                self.was_let_in = True
                if self._probe_found_no_session:  # the session that is there now is the probe's
                    connection.session_present = self._probe_found_no_session = False
                if retain:
                    self._signs_of_no_retain = 0
                self.connection, self._taken, self._acks = connection, [], b""
                self.trouble = "subscribing, behind whatever the broker has queued"
                await on_connect(connection)
                self.ready, self.trouble = True, ""
                self.on_activity()
                await connection.closed()
            raise lost_connection(connection.farewell, self.sender.in_flight(), self.client_id)
        except (aiomqtt.MqttError, OSError) as error:
            raise BrokerError(f"cannot reach the broker at {self.broker}: {error}") from None
        finally:
            connection.abort()
            self.connection, self.ready = None, False
            self.sender.connection_ended(connection.farewell)

    async def run(self, on_connect: OnConnect) -> None:
        """Stay connected for ever, backing off with jitter."""
        failures, told = 0, ("", 0.0)
        while True:
            started, sent, signs = time.monotonic(), self.sender.sent, self._signs_of_no_retain
            try:
                await self.run_once(on_connect)
            except BrokerError as error:
                self.trouble = str(error)
                if isinstance(error, RetainDoubted) and self.will:
                    await self._try_without_retain()
            if self.trouble != told[0] or started - told[1] > 30:
                told = self.trouble, started
                log.warning("no broker; trying again", broker=str(self.broker), cause=self.trouble)
            # Finding out what the broker refuses takes several connections, and is no reason to back off.
            probing = (self.sender.suspicious and self.sender.sent > sent) or self._signs_of_no_retain > signs
            lasted = time.monotonic() - started > _LONGEST_PAUSE
            failures = 0 if lasted or probing else min(failures + 1, 10)
            await asyncio.sleep(random.uniform(0.5, 1) * min(0.05 * 2**failures, _LONGEST_PAUSE))
            while self._persistent and self.inbox:  # or they would be taken for the next connection's
                await asyncio.sleep(0.02)

    def _new_connection(
        self, will: tuple[str, bytes, bool] | None, on_read: Callable[[Reader], None]
    ) -> Connection:
        return Connection(self.broker, self.client_id, self._persistent, will, self.largest_payload, on_read)

    async def _try_without_retain(self) -> None:
        """MQTT 3.1.1 cannot say that it refuses a retained will, so see whether we are let in without one."""
        connection = self._new_connection(None, lambda reader: reader.deliveries.clear())
        try:
            with suppress(BrokerError, aiomqtt.MqttError, OSError):
                async with connection:
                    self._probe_found_no_session |= not connection.session_present
                    self._signs_of_no_retain += 1
                    self.trouble = "the broker seems to refuse retained messages"
                    if self._signs_of_no_retain == _SIGNS_OF_NO_RETAIN:
                        log.warning("the broker retains nothing; state and status go out without retain")
        finally:
            connection.abort()

    def _on_read(self, reader: Reader) -> None:
        if self.connection is None:  # they stay in the reader until `on_connect` has begun
            return
        self.inbox += reader.deliveries
        self._inbox_bytes += sum([len(one[1]) + len(one[4]) + _OVERHEAD for one in reader.deliveries])
        reader.deliveries.clear()
        confirmations, reader.confirmations = reader.confirmations, []
        self.sender.confirm(confirmations)
        self.on_activity()
        self.connection.pause(self._inbox_bytes > _FULL_INBOX)

    def take(self) -> Iterator[Delivery]:
        """The deliveries so far, for as long as the caller goes on. Call `acknowledge` once they are safe."""
        while self.inbox:
            delivery = _, payload, packet_id, _, properties = self.inbox.popleft()
            self._inbox_bytes -= len(payload) + len(properties) + _OVERHEAD
            if packet_id:
                self._taken.append(packet_id)
            yield delivery

    def acknowledge(self) -> None:
        self._acks += packets.acknowledgements(self._taken)
        self._taken = []

    def flush(self) -> None:
        """Write the acknowledgements, and what the broker's window allows."""
        if (connection := self.connection) is None:
            return
        connection.pause(self._inbox_bytes > _FULL_INBOX)
        # Nothing is published before the subscriptions hold, so that a closed connection has one explanation.
        out, self._acks = self._acks + (self.sender.packets(connection) if self.ready else b""), b""
        if out:
            connection.write(out)
        else:
            connection.nudge()

    async def drain(self, seconds: float) -> None:
        """Wait, at most this long, for the broker to confirm everything."""
        self.flush()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.connection is not None and (self.sender.backlog() or self.connection.pings):
                    await asyncio.sleep(0.005)
                    self.flush()
