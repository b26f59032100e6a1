"""One connection: the only code that reaches beneath aiomqtt to paho.

aiomqtt acknowledges on receipt, hides what CONNACK says and ignores a refused publish. This subclass keeps it
for connecting, TLS, WebSockets, subscriptions and keep-alive, and hands the rest to `packets.Reader`.
tests/bus/test_client.py fails if an upgrade moves anything relied on here.
"""

import asyncio
import io
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import aiomqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from streamlearn.bus.broker import Broker
from streamlearn.bus.packets import Reader
from streamlearn.errors import BrokerError

_RECEIVE_MAXIMUM = 2_000
_READ = 65_536
_FOR_EVER = 0xFFFF_FFFF
_QUIET = logging.Logger("paho", logging.CRITICAL)


def refusal_name(code: int) -> str:
    try:
        return str(ReasonCode(PacketTypes.PUBACK, identifier=code))
    except ValueError:
        return "Packet too large" if code == 0x95 else f"reason code {code}"


class Connection(aiomqtt.Client):
    def __init__(
        self,
        broker: Broker,
        client_id: str,
        persistent: bool,
        will: tuple[str, bytes] | None,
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
            will=aiomqtt.Will(*will, qos=1, retain=True) if will else None,
            transport="websockets" if websockets else "tcp",
            websocket_path=broker.path if websockets else None,
            tls_context=broker.tls,
            keepalive=30,
            logger=_QUIET,
            **session,
        )
        self.session_present = False
        self.send_window = 100  # MQTT 3.1.1 announces none
        self.largest_packet = 2**28
        self.retains = True
        self.farewell: str | None = None  # why the broker said it was closing the connection
        self._framed = websockets or broker.tls is not None
        self._reader = Reader(self.version_5, largest_payload)
        self._on_read = on_read
        self._paho = cast(Any, self._client)
        self._receive, self._send = self._paho._sock_recv, self._paho._sock_send
        self._paho.loop_read = self._read
        self._paho._sock_send = self._send_some

    def _on_connect(
        self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        self.session_present = bool(flags.session_present)
        if self.version_5:
            self.send_window = min(getattr(properties, "ReceiveMaximum", 1_000), 1_000)
            self.largest_packet = getattr(properties, "MaximumPacketSize", self.largest_packet)
            self.retains = bool(getattr(properties, "RetainAvailable", True))
        self._set_tcp(socket.TCP_NODELAY)
        if reason_code.is_failure and not self._connected.done():
            credentials = reason_code.value in (0x86, 0x87)
            hint = (
                "check the username and password"
                if credentials
                else "for an older broker try --protocol 3.1.1"
            )
            self._connected.set_exception(
                BrokerError(f"the broker refused the connection: {reason_code}; {hint}")
            )
        super()._on_connect(client, userdata, flags, reason_code, properties)

    def _on_disconnect(
        self, client: Any, userdata: Any, flags: Any, reason_code: Any, properties: Any = None
    ) -> None:
        if not self._connected.done():
            hint = "check the URL's scheme, the client certificate and --protocol"
            self._connected.set_exception(BrokerError(f"the broker closed the connection unanswered; {hint}"))
        elif not self._disconnected.done():
            self._disconnected.set_result(None)
            self.farewell = str(reason_code) if flags.is_disconnect_packet_from_server else None

    async def closed(self) -> None:
        await asyncio.shield(self._disconnected)

    async def subscribe_all(self, filters: list[str], qos: int, required: bool = True) -> None:
        refused = []
        for start in range(0, len(filters), 100):
            some = filters[start : start + 100]
            answer = asyncio.ensure_future(self.subscribe([(name, qos) for name in some]))
            either: list[asyncio.Future[Any]] = [answer, self._disconnected]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not answer.done():
                answer.cancel()
                raise BrokerError("the broker closed the connection on our subscription")
            codes: Any = answer.result()
            refused += [
                f"{name} ({code})" for name, code in zip(some, codes, strict=True) if code.value != qos
            ]
        if refused and required:
            raise BrokerError(
                f"the broker refused the subscription to {', '.join(refused[:5])}; check its ACL"
            )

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

    def abort(self) -> None:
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
        reader, status = self._reader, MQTTErrorCode.MQTT_ERR_SUCCESS
        try:
            for _ in range(1_000 if self._framed else 4):
                data = self._receive(_READ)
                if not data:
                    raise ConnectionError
                reader.feed(data)
                if len(data) < _READ and not self._framed:
                    break
        except BlockingIOError:
            pass
        except OSError:
            status = MQTTErrorCode.MQTT_ERR_CONN_LOST
        while reader.others:
            self._paho._sock_recv = io.BytesIO(reader.others.pop(0)).read
            status = self._paho._packet_read() or status
        self._on_read(reader)
        if status and self._paho.socket() is not None:
            self._paho._loop_rc_handle(status)
