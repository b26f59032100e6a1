"""One connection: the only code that reaches beneath aiomqtt to paho.

aiomqtt acknowledges on receipt, hides what CONNACK says and ignores a refused publish. This subclass keeps it
for connecting, TLS, WebSockets and subscriptions, and hands the rest to `packets.Reader`. Every reply may
wait behind a backlog of any length, so only silence is ever timed.
tests/bus/test_client.py fails if an upgrade moves anything relied on here.
"""

import asyncio
import io
import logging
import math
import socket
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, cast

import aiomqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from streamlearn.bus.broker import Broker
from streamlearn.bus.hints import RetainDoubted, refused_connection, refused_subscription
from streamlearn.bus.packets import PING, Reader
from streamlearn.errors import BrokerError

_RECEIVE_MAXIMUM = 2_000
_READ, _READ_AT_ONCE = 2**16, 2**18  # bytes
_FILTERS_AT_ONCE = 8  # all that AWS IoT takes
_KEEP_ALIVE, _PING_EVERY, _LONGEST_SILENCE = 30, 10, 45  # seconds
_FOR_EVER = 0xFFFF_FFFF
_QUIET = logging.Logger("paho", logging.CRITICAL)


class Connection(aiomqtt.Client):
    def __init__(
        self,
        broker: Broker,
        client_id: str,
        persistent: bool,
        will: tuple[str, bytes, bool] | None,  # topic, payload, retain
        largest_payload: int,
        on_read: Callable[[Reader], None],
    ) -> None:
        self.version_5 = broker.protocol == "5"
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = _RECEIVE_MAXIMUM
        properties.SessionExpiryInterval = _FOR_EVER if persistent else 0
        session: dict[str, Any] = {"clean_session": not persistent, "protocol": aiomqtt.ProtocolVersion.V311}
        if self.version_5:
            session = {
                "clean_start": not persistent,
                "protocol": aiomqtt.ProtocolVersion.V5,
                "properties": properties,
            }
        websockets = broker.scheme.startswith("ws")
        super().__init__(
            broker.host,
            broker.port,
            username=broker.username,
            password=broker.password,
            identifier=client_id,
            will=aiomqtt.Will(will[0], will[1], qos=1, retain=will[2]) if will else None,
            transport="websockets" if websockets else "tcp",
            websocket_path=broker.path if websockets else None,
            tls_context=broker.tls,
            keepalive=_KEEP_ALIVE,
            logger=_QUIET,
            **session,
        )
        self.session_present = False
        self.send_window = 100  # MQTT 3.1.1 announces none
        self.largest_packet = 2**28
        self.retains = will is None or will[2]
        self.session_expiry: int | None = None  # seconds, if the broker grants less than for ever
        self.farewell: str | None = None  # why the connection ended, if either side said
        self.paused = False
        self.pings: deque[Callable[[], None] | None] = deque()  # what to call as each is answered
        self._pinged_at = self._heard_at = self._delivered_at = time.monotonic()
        self._framed = websockets or broker.tls is not None
        self._reader = Reader(self.version_5, largest_payload)
        self._on_read = on_read
        self._paho = cast(Any, self._client)
        self._receive, self._send = self._paho._sock_recv, self._paho._sock_send
        self._paho.loop_read, self._paho.loop_misc = self._read, self._keep_alive
        self._paho._sock_send = self._send_some

    def _on_connect(
        self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        self.session_present = bool(flags.session_present)
        if self.version_5:
            self.send_window = min(getattr(properties, "ReceiveMaximum", 1_000), 1_000)
            self.largest_packet = getattr(properties, "MaximumPacketSize", self.largest_packet)
            self.retains &= bool(getattr(properties, "RetainAvailable", True))
            if (granted := getattr(properties, "SessionExpiryInterval", _FOR_EVER)) < _FOR_EVER:
                self.session_expiry = granted
        self._set_tcp(socket.TCP_NODELAY)
        if reason_code.is_failure and not self._connected.done():
            self._connected.set_exception(refused_connection(reason_code))
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self.farewell = str(reason_code)
        if not self._connected.done():
            hint = self.farewell or "check the URL's scheme, the client certificate and --protocol"
            self._connected.set_exception(
                RetainDoubted(f"the broker closed the connection unanswered; {hint}")
            )
        elif not self._disconnected.done():
            self._disconnected.set_result(None)

    async def closed(self) -> None:
        await asyncio.wait([self._disconnected])
        if error := self._disconnected.exception():  # aiomqtt caught it while writing
            self.farewell = repr(error)

    async def subscribe_all(self, filters: list[str], qos: int) -> None:
        for some in _few_at_a_time(filters):
            request = self.subscribe([(name, qos) for name in some], timeout=math.inf)
            codes = await self._reply(request, f"subscription to {some[0]}")
            for name, code in zip(some, codes, strict=False):
                if code.value != qos:
                    raise refused_subscription(name, code)

    async def unsubscribe_all(self, filters: list[str]) -> None:
        for some in _few_at_a_time(filters):
            await self._reply(self.unsubscribe(some, timeout=math.inf), f"unsubscription from {some[0]}")

    async def _reply(self, request: Awaitable[Any], what: str) -> Any:
        reply, self._delivered_at = asyncio.ensure_future(request), time.monotonic()
        either: list[asyncio.Future[Any]] = [reply, self._disconnected]
        try:
            while not any(future.done() for future in either):
                if time.monotonic() - self._delivered_at > _LONGEST_SILENCE and not self.paused:
                    raise BrokerError(f"the broker does not answer our {what}")
                await asyncio.wait(either, timeout=1, return_when=asyncio.FIRST_COMPLETED)
            if reply.done() and not reply.exception():
                return reply.result()
        finally:
            reply.cancel()
        cause = self.farewell or "if this repeats, check the broker's ACL"
        raise BrokerError(f"the connection ended during our {what}; {cause}")

    def ping(self, on_answer: Callable[[], None] | None = None) -> None:
        """The answer shows that the broker has read everything written before."""
        self._pinged_at = time.monotonic()
        self.pings.append(on_answer)
        self.write(PING)

    def pause(self, paused: bool) -> None:
        """While we do not read, the broker keeps the backlog for us."""
        if paused != self.paused and (wrapped := self._paho.socket()) is not None:
            self.paused = paused
            self._heard_at = self._delivered_at = time.monotonic()
            if paused:
                self._loop.remove_reader(wrapped.fileno())
            else:
                self._loop.add_reader(wrapped.fileno(), self._read)

    def _keep_alive(self) -> MQTTErrorCode:
        """aiomqtt calls this every second."""
        now = time.monotonic()
        if self.pings and not self.paused and now - self._heard_at > _LONGEST_SILENCE:
            self.abort(f"the broker was silent for {_LONGEST_SILENCE} s")
        elif now - self._pinged_at >= _PING_EVERY:
            self.ping()
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def write(self, data: bytes) -> None:
        """Send whole packets: at once if the socket takes them, else through paho's queue."""
        sent = 0
        if not self._paho.want_write():
            with suppress(OSError):  # the queue meets the same error, and deals with it
                sent = self._send(data)
        if sent < len(data):
            self._paho._packet_queue(0, data[sent:], 0, 1)

    def nudge(self) -> None:
        """Acknowledge at the TCP level now: a broker without TCP_NODELAY sends nothing more until we do."""
        if hasattr(socket, "TCP_QUICKACK"):
            self._set_tcp(socket.TCP_QUICKACK)

    def abort(self, cause: str | None = None) -> None:
        self.farewell = self.farewell or cause
        self._paho._loop_rc_handle(MQTTErrorCode.MQTT_ERR_CONN_LOST)
        for future in (self._connected, self._disconnected):
            if future.done() and not future.cancelled():
                future.exception()  # or asyncio logs that nobody looked

    def _set_tcp(self, option: int) -> None:
        wrapped = self._paho.socket()
        with suppress(OSError, AttributeError):
            getattr(wrapped, "_socket", wrapped).setsockopt(socket.IPPROTO_TCP, option, 1)

    def _send_some(self, data: bytes) -> int:
        """paho drops a packet when a WebSocket takes only part of its frame and so reports 0."""
        if sent := self._send(data):
            return int(sent)
        raise BlockingIOError

    def _read(self) -> None:
        """Whatever goes wrong here ends the connection, with a cause, so that it is made again."""
        reader, ended, cause = self._reader, False, None
        try:
            self._fill(reader)
        except OSError:
            ended = True
        except Exception as error:
            ended, cause = True, f"the broker sent a malformed packet: {error}"
        try:
            while reader.others and self._paho.socket() is not None:
                packet = reader.others.pop(0)
                self._paho._sock_recv = io.BytesIO(packet).read
                if self._paho._packet_read():
                    ended, cause = True, f"the broker sent a malformed packet of type {packet[0] >> 4}"
                    break
        except Exception as error:
            ended, cause = True, f"the broker sent a malformed packet: {error!r}"
        try:
            self._hand_over(reader)
        except Exception as error:
            ended, cause = True, f"what the broker sent could not be handled: {error!r}"
        if ended and self._paho.socket() is not None:
            self.farewell = self.farewell or cause
            self._paho._loop_rc_handle(MQTTErrorCode.MQTT_ERR_CONN_LOST)

    def _fill(self, reader: Reader) -> None:
        size, wrapped = 0, self._paho.socket()
        pending = getattr(wrapped, "pending", int)  # bytes that TLS has decrypted wake no selector
        while size < _READ_AT_ONCE or pending():
            try:
                data = self._receive(_READ)
            except BlockingIOError:
                if pending():
                    continue
                break
            if not data:
                raise ConnectionError
            size += len(data)
            reader.feed(data)
            if len(data) < _READ and not self._framed:
                break
        if reader.pongs or size > len(PING):  # a packet with a false length swallows the pongs
            self._heard_at = time.monotonic()
        if size > len(PING) * reader.pongs:
            self._delivered_at = self._heard_at

    def _hand_over(self, reader: Reader) -> None:
        pongs, reader.pongs = reader.pongs, 0
        for _ in range(min(pongs, len(self.pings))):
            if on_answer := self.pings.popleft():
                on_answer()
        self._on_read(reader)


def _few_at_a_time(filters: list[str]) -> list[list[str]]:
    return [filters[start : start + _FILTERS_AT_ONCE] for start in range(0, len(filters), _FILTERS_AT_ONCE)]
