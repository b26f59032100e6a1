"""What the daemon publishes: answers, and each stream's summary at a limited rate."""

from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec
import structlog

from streamlearn.bus.link import PACKET_TOO_LARGE, Link, Outgoing
from streamlearn.engine.engine import Answer
from streamlearn.messages import Rejection
from streamlearn.store.store import Store

log = structlog.get_logger()
_encode = msgspec.json.Encoder().encode
STATE_TICK = 0.05
_STATES_PER_TICK = 10  # 200 a second
_MOST_STALE = 200_000
_RETRY_SECONDS = 2.0
_LONGEST_TOPIC = 65_535


class Outlet:
    def __init__(self, link: Link, store: Store, prefix: str) -> None:
        self._link, self._store, self._prefix = link, store, prefix
        self.topic = lru_cache(maxsize=250_000)(self._topic)
        self.held = [
            Outgoing(topic.encode(), payload, promise=id) for id, topic, payload in store.outbox.unpublished
        ]
        self.refused: list[Outgoing] = []  # predictions that the broker would not take; they are tried again
        self.refusal = ""
        self.recent_rejections: deque[tuple[float, str, Rejection]] = deque(maxlen=50)
        self._retry_at = 0.0
        self._stale: OrderedDict[str, None] = OrderedDict()
        self._resting: OrderedDict[str, float] = OrderedDict()  # when each state was last published
        self._changed_while_resting: set[str] = set()
        link.on_confirmed, link.on_refused = self._on_confirmed, self._on_refused

    def _topic(self, sort: str, stream: str) -> bytes:
        return f"{self._prefix}/{sort}/{stream}".encode()[:_LONGEST_TOPIC].decode(errors="ignore").encode()

    def hold(self, answers: Iterable[Answer], now: float, promised: bool = False) -> None:
        """Keep answers until the commit. `promised`: no input waits on them, so the store must."""
        connection = self._link.connection
        largest = connection.largest_packet if connection else 2**28
        for stream, answer in answers:
            if type(answer) is Rejection:
                self.report(stream, answer, now)
                self.held.append(Outgoing(self._topic("rejected", stream), _encode(answer)))
                continue
            topic, payload = self.topic("predictions", stream), _encode(answer)
            if promised:
                self.held.append(self._promise(topic, payload))
            elif len(payload) + len(topic) + 16 <= largest:
                self.held.append(Outgoing(topic, payload))
            else:
                self.held += (Outgoing(topic, part) for part in _split(payload, largest - len(topic) - 16))

    def report(self, stream: str, rejection: Rejection, now: float) -> None:
        self.recent_rejections.append((now, stream[:256], rejection))
        what = "accepted with a remark" if rejection.accepted else "rejected"
        log.warning(
            what, stream=stream[:256], reason=rejection.reason, round=rejection.round, detail=rejection.detail
        )

    def release(self) -> None:
        """Call once the store has committed."""
        for outgoing in self.held:
            self._link.publish(outgoing)
        self.held.clear()

    def _promise(self, topic: bytes, payload: bytes) -> Outgoing:
        return Outgoing(topic, payload, promise=self._store.outbox.promise(topic.decode(), payload))

    def _on_confirmed(self, promise: int) -> None:
        self._store.outbox.fulfil(promise)
        if not self.refused:
            self.refusal = ""

    def _on_refused(self, outgoing: Outgoing, code: int, cause: str) -> None:
        topic, payload, _, promise = outgoing
        log.error("the broker refused a publish", topic=topic.decode()[:300], cause=cause)
        if not topic.startswith(self.topic("predictions", "")):
            return
        if code != PACKET_TOO_LARGE:
            self.refusal = f"the broker refused a publish to {topic.decode()}: {cause}"
            self.refused.append(outgoing if promise else self._promise(topic, payload))
            return
        if promise:
            self._store.outbox.fulfil(promise)
        if len(parts := list(_split(payload, len(payload) // 2))) > 1:
            self.held += (self._promise(topic, part) for part in parts)

    def retry_refused(self, clock: float) -> None:
        if self.refused and clock >= self._retry_at:
            self._retry_at = clock + _RETRY_SECONDS
            self.held += self.refused
            self.refused = []

    def publish_states(self, clock: float, most: int = _STATES_PER_TICK) -> None:
        """Call every `STATE_TICK`, with nothing uncommitted."""
        engine, resting = self._store.engine, self._resting
        while resting and clock - next(iter(resting.values())) >= 1.0:
            name, _ = resting.popitem(last=False)
            if name in self._changed_while_resting:
                self._changed_while_resting.remove(name)
                self._stale[name] = None
        for name in engine.changed:
            if name in resting:
                self._changed_while_resting.add(name)
            elif name in engine.streams or len(self._stale) < _MOST_STALE:  # any name can be deleted
                self._stale[name] = None
        engine.changed.clear()
        for _ in range(min(most, len(self._stale))):
            name, _ = self._stale.popitem(last=False)
            resting[name] = clock
            stream = engine.streams.get(name)
            payload = _encode(stream.learner.summary()) if stream else b""  # empty clears a retained message
            self._link.publish(Outgoing(self._topic("state", name), payload, retain=True))


def _split(payload: bytes, limit: int) -> Iterator[bytes]:
    """An array's JSON as several arrays of at most `limit` bytes, as far as its elements allow."""
    if not payload.startswith(b"["):
        yield payload
        return
    part: list[msgspec.Raw] = []
    size = 1
    for element in msgspec.json.decode(payload, type=list[msgspec.Raw]):
        if part and size + len(element) + 1 > limit:
            yield _encode(part)
            part, size = [], 1
        part.append(element)
        size += len(element) + 1
    yield _encode(part)
