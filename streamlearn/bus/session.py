"""The daemon's MQTT session: subscriptions, redeliveries and status. The loop sees streams and payloads."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Protocol

import structlog

from streamlearn import topics
from streamlearn.bus.broker import Broker
from streamlearn.bus.client import Connection
from streamlearn.bus.hints import SubscriptionRefused
from streamlearn.bus.link import Link
from streamlearn.bus.packets import REDELIVERED, RETAINED
from streamlearn.bus.properties import Asker, asker_in
from streamlearn.bus.receipts import Receipts
from streamlearn.bus.roll_call import RollCall
from streamlearn.bus.round_trip import PROBE
from streamlearn.bus.sender import Outgoing
from streamlearn.errors import BrokerError
from streamlearn.messages import Rejection
from streamlearn.settings import Settings, size_in_bytes

log = structlog.get_logger()
_DROPPED = "$SYS/broker/publish/messages/dropped"
_HEARING_OTHERS = "listening for other daemons"
_TRIES = 2  # at something optional on which the connection ends; once could be a cut
_RETAINED = Rejection("retained", "a retained message is old news; publish rounds without retain", None)
_NOT_SERVED = Rejection("not_served", "queued for a subscription that the settings no longer name", None)


class Identity(Protocol):
    """What is carried from one run to the next."""

    client_id: str
    session: str | None
    subscriptions: list[str]


class Listener(Protocol):
    """Who the session works for."""

    def on_activity(self) -> None: ...

    def on_ready(self) -> None: ...

    def on_session_lost(self) -> None: ...

    def on_dropped(self, count: float) -> None: ...

    def on_passed_over(self, stream: str, rejection: Rejection) -> None: ...

    def publish(self, messages: list[Outgoing]) -> None: ...


class Session:
    def __init__(
        self,
        broker: Broker,
        settings: Settings,
        identity: Identity,
        receipts: Receipts,
        roll_call: RollCall,
        listener: Listener,
    ) -> None:
        client_id, largest = settings.client_id or identity.client_id, size_in_bytes(settings.limits.payload)
        self.status_topic = f"{settings.prefix}/status/{client_id}"
        self.link = Link(broker, client_id, largest, persistent=True)
        self.link.will = self.status_topic, b"offline"
        self.broker_dropped: float | None = None  # the broker's own count, where it tells
        # Mapped topics come over a session of their own that the broker forgets, so none is ever stale.
        self._readings = Link(broker, f"{client_id}-readings", largest)
        self.link.on_activity = self._readings.on_activity = listener.on_activity
        self._settings, self._identity, self._listener = settings, identity, listener
        self._receipts, self._roll_call = receipts, roll_call
        self._mapped: list[str] = []
        self._put_off: dict[str, bytes] = {}  # by mapped topic
        self._followed: dict[str, Callable[[str, bytes], None]] = {}  # by filter
        self._reading: asyncio.Task[None] | None = None
        self._failures: Counter[str] = Counter()
        self._stream_of = lru_cache(maxsize=250_000)(self._find_stream)

    def trouble(self) -> str:
        """Empty when everything is subscribed."""
        for link in (self.link, self._readings) if self._mapped else (self.link,):
            if not link.ready:
                return link.trouble or "not connected"
        return ""

    async def run(self) -> None:
        try:
            await self.link.run(self._on_connect)
        finally:
            if self._reading:
                self._reading.cancel()
                await asyncio.wait([self._reading])

    def follow(self, filters: list[str], hear: Callable[[str, bytes], None]) -> None:
        """Hear these too, if the broker allows it. Call before `run`."""
        self._followed |= dict.fromkeys(filters, hear)

    def map_topics(self, filters: list[str]) -> None:
        if filters == self._mapped:
            return
        previous, self._mapped = self._reading, filters

        async def read() -> None:
            if previous:
                await asyncio.wait([previous])
            if filters:
                await self._readings.run(lambda connection: connection.subscribe_all(filters, qos=0))

        if previous:
            previous.cancel()
        self._reading = asyncio.create_task(read())

    async def _on_connect(self, connection: Connection) -> None:
        identity, wanted, client_id = self._identity, self._settings.round_topics(), self.link.client_id
        self._receipts.connected(connection.session_present)
        if identity.session == client_id and not connection.session_present:
            self._listener.on_session_lost()
            log.warning("the broker lost our session, and what was queued in it; senders can safely resend")
        if (seconds := connection.session_expiry) is not None:
            log.warning("the broker drops our session and its queue after an absence", seconds=seconds)
        stats = [_DROPPED] * self._settings.broker_stats
        calls = [self._roll_call.topic] * self._roll_call.allowed
        followed = list(self._followed)
        current = wanted + stats + calls + followed
        stale = [old for old in identity.subscriptions if old not in current]
        identity.session, identity.subscriptions = client_id, current + stale
        await self._if_allowed("dropping old subscriptions", lambda: connection.unsubscribe_all(stale))
        identity.subscriptions = current
        await connection.subscribe_all(wanted, qos=1)
        await self._if_allowed("reading $SYS", lambda: connection.subscribe_all(stats, qos=0))
        await self._if_allowed(_HEARING_OTHERS, lambda: connection.subscribe_all(calls, qos=0))
        await self._if_allowed(f"reading {followed}", lambda: connection.subscribe_all(followed, qos=0))
        self._listener.on_ready()
        if calls and not self._failures[_HEARING_OTHERS]:
            self._listener.publish([self._roll_call.question()])
        log.info("subscribed", broker=str(self.link.broker), topics=wanted, client_id=client_id)

    async def _if_allowed(self, what: str, attempt: Callable[[], Awaitable[None]]) -> None:
        if self._failures[what] >= _TRIES:
            return
        try:
            await attempt()
            self._failures[what] = 0
        except SubscriptionRefused:  # RabbitMQ says so, and then closes the connection too
            self._failures[what] = _TRIES
            log.warning(f"the broker refuses {what}; going on without")
        except BrokerError:
            self._failures[what] += 1
            if self._failures[what] == _TRIES:
                log.warning(f"the broker closes the connection on {what}; going on without")
            raise

    def has_input(self) -> bool:
        return bool(self.link.inbox)

    def has_readings(self) -> bool:
        return bool(self._readings.inbox)

    def inputs(self) -> Iterator[tuple[str, bytes, bool, Asker | None]]:
        """Each payload never taken before: its stream, whether the broker has tried it before, who asks."""
        is_new, stream_of = self._receipts.is_new, self._stream_of
        for topic, payload, packet_id, flags, properties in self.link.take():
            if packet_id and not is_new(topic, payload, packet_id, flags & REDELIVERED):
                continue  # its answers were committed with it, so they are published or will be
            name = stream_of(topic)
            if name is None:
                self._hear_other(topic.decode(errors="replace"), payload)
            elif flags & RETAINED:
                self._listener.on_passed_over(name, _RETAINED)
            elif payload != PROBE:
                yield name, payload, flags & REDELIVERED != 0, asker_in(properties) if properties else None

    def _hear_other(self, topic: str, payload: bytes) -> None:
        if topic == self._roll_call.topic:
            self._listener.publish(self._roll_call.hear(payload) if self._roll_call.allowed else [])
        elif topic == _DROPPED:
            with suppress(ValueError):
                self.broker_dropped = int(payload)
                self._listener.on_dropped(self.broker_dropped)
        elif pattern := next((one for one in self._followed if topics.matches(one, topic)), None):
            self._followed[pattern](topic, payload)
        else:
            self._listener.on_passed_over(topic, _NOT_SERVED)

    def readings(self) -> list[tuple[str, bytes, bool]]:
        """Payloads from mapped topics, each with whether it was sent at some earlier time."""
        earlier, self._put_off = [(topic, payload, True) for topic, payload in self._put_off.items()], {}
        return earlier + self._take_readings()

    def put_off_readings(self) -> None:
        """They cannot be stamped now, so each topic's last will count as a retained one does."""
        self._put_off |= {topic: payload for topic, payload, _ in self._take_readings()}

    def _take_readings(self) -> list[tuple[str, bytes, bool]]:
        taken = list(self._readings.take())
        if taken:
            self._readings.flush()
        return [
            (t.decode(errors="replace"), value, bool(flags & RETAINED)) for t, value, _, flags, _ in taken
        ]

    def before_commit(self) -> None:
        self._receipts.seal()

    def after_commit(self) -> None:
        self.link.acknowledge()
        self.link.flush()

    def settle(self) -> None:
        """Ask whether the broker has our acknowledgements. Call now and then, with nothing uncommitted."""
        connection = self.link.connection
        if connection and not any(connection.pings) and (forget := self._receipts.forgetter()):
            connection.ping(forget)

    def _find_stream(self, topic: bytes) -> str | None:
        root, text = f"{self._settings.prefix}/rounds/", topic.decode(errors="replace")
        name = text[len(root) :]
        return name if f"{text}/".startswith(root) and self._settings.serves(name) else None
