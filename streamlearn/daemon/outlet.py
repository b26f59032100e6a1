"""The daemon's answers. A turn's answers are committed with it, as one row of the outbox.

So an input can be acknowledged at once, and never waits for the broker to confirm its answer. Only a few
megabytes are in memory; when the broker falls behind, the rest are read back as it catches up.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import msgspec
import structlog

from streamlearn.bus.properties import Asker
from streamlearn.bus.sender import Outgoing, Promise
from streamlearn.daemon.recent_rejections import RecentRejections
from streamlearn.engine.answers import Answer
from streamlearn.messages import Prediction, Rejection
from streamlearn.store.queue import Queue

log = structlog.get_logger()
Row = list[tuple[bytes, bytes, bytes | None]]  # topics, payloads and correlation data
_encode = msgspec.json.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(Row).decode
_MOST_UNCONFIRMED = 4 * 2**20  # bytes
_LONGEST_TOPIC = 65_535


def topic_for(prefix: str, sort: str, stream: str) -> bytes:
    return f"{prefix}/{sort}/{stream}".encode()[:_LONGEST_TOPIC].decode(errors="ignore").encode()


class Outlet:
    def __init__(self, outbox: Queue, prefix: str, publish: Callable[[Iterable[Outgoing]], None]) -> None:
        self.recent_rejections = RecentRejections()
        self._outbox, self._prefix, self._publish = outbox, prefix, publish
        self._predictions_topic = lru_cache(maxsize=250_000)(partial(topic_for, prefix, "predictions"))
        self._held: Row = []
        self._published, self._committed = 0, self._outbox.last_id  # ids of rows
        self._unconfirmed = 0  # bytes

    def hold(self, answers: Iterable[Answer], now: float) -> None:
        """Keep answers for the next commit."""
        for stream, answer in answers:
            if type(answer) is Rejection:
                self.report(stream, answer, now)
                self._held.append((topic_for(self._prefix, "rejected", stream), _encode(answer), None))
            else:
                self._held.append((self._predictions_topic(stream), _encode(answer), None))

    def hold_for(
        self, askers: list[Asker], stream: str, answer: Prediction | list[Prediction] | Rejection, now: float
    ) -> None:
        """On the stream's own topic it carries the correlation data of someone who can only look there."""
        self.hold([(stream, answer)], now)
        if askers:
            topic, payload, _ = self._held.pop()
            if all(asker.topic or asker.correlation is None for asker in askers):
                self._held.append((topic, payload, askers[0].correlation))
            self._hold_copies(askers, topic, payload)

    def hold_copies(self, askers: list[Asker], stream: str, prediction: Prediction) -> None:
        """Of a prediction that is held already, inside an array."""
        self._hold_copies(askers, self._predictions_topic(stream), _encode(prediction))

    def _hold_copies(self, askers: list[Asker], usual_topic: bytes, payload: bytes) -> None:
        for topic, correlation in askers:
            if topic or correlation is not None:
                self._held.append((topic.encode() if topic else usual_topic, payload, correlation))

    def report(self, stream: str, rejection: Rejection, now: float) -> None:
        self.recent_rejections.add(stream[:256], rejection, now)
        what = "accepted with a remark" if rejection.accepted else "rejected"
        repeats = {"count": rejection.count} if rejection.count > 1 else {}
        said = {"reason": rejection.reason, "round": rejection.round, "detail": rejection.detail}
        log.warning(what, stream=stream[:256], **said, **repeats)

    def before_commit(self) -> None:
        if self._held:
            self._outbox.put("", msgspec.msgpack.encode(self._held))
            self._held = []

    def after_commit(self) -> None:
        self._committed = self._outbox.last_id
        self.publish()

    def publish(self) -> None:
        """Pass on committed answers, as far as there is room."""
        room = _MOST_UNCONFIRMED - self._unconfirmed
        if self._published == self._committed or room <= 0:
            return
        after, self._published = self._published, self._committed
        for id, topic, payload in self._outbox.read(room, after=after):
            # Format 1 has an answer a row.
            row = [(topic.encode(), payload, None)] if topic else _decode_row(payload)
            promise = Promise(len(row), partial(self._confirmed, id, len(payload)))
            self._published = id
            self._unconfirmed += len(payload)
            self._publish([Outgoing(topic, payload, False, promise, data) for topic, payload, data in row])

    def _confirmed(self, id: int, size: int) -> None:
        self._outbox.remove(id)
        self._unconfirmed -= size
