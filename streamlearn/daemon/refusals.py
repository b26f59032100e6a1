"""What becomes of a message that the broker refuses, so that everything else goes on.

An array that may be too large is split. Any other prediction is parked in the store and tried again, never
dropped. Replies, rejections, states and the status are dropped. Where a refusal costs the connection,
messages like the refused one are held back for a while without being tried.
"""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from math import inf

import msgspec
import structlog

from streamlearn.bus.hints import PACKET_TOO_LARGE
from streamlearn.bus.sender import CLOSED, Outgoing, Promise, Sender
from streamlearn.daemon.reply_topics import OWN_SORTS
from streamlearn.store.queue import Item, Queue

log = structlog.get_logger()
_SMALL = 1_000  # bytes; a smaller message is taken to be refused for its topic, not its size
_PAUSE, _FIRST_COSTLY_PAUSE, _LONGEST_PAUSE = 2.0, 10.0, 600.0  # seconds
_TOPICS_LIKE_ALL = 3  # so many refused topics of one sort stand for the sort
_RETRIED_AT_ONCE = 2**16  # bytes of one topic, once it is allowed again
_TOPICS_AT_ONCE = 20
_decode_parked = msgspec.msgpack.Decoder(tuple[bytes, bytes | None]).decode  # payload, correlation data


@dataclass
class Refusal:
    """What is known about one topic."""

    trouble: str = ""  # why the daemon is not ready
    held_from: float = inf  # bytes; a payload this large is not tried
    pause: float = 0.0
    until: float = 0.0
    trial: Promise | None = None  # for the parked predictions in flight
    trial_failed: bool = False


class Refusals:
    def __init__(self, sender: Sender, parked: Queue, prefix: str) -> None:
        self._sender, self._parked, self._root = sender, parked, f"{prefix}/".encode()
        self.parked = {topic.encode(): Refusal() for topic in parked.topics()}
        self._muted: dict[bytes, dict[bytes, Refusal]] = {}  # by sort, then topic
        self._largest = inf  # bytes in an array; a guess, where the broker announces no limit
        self._next_costly_trial = 0.0
        sender.on_refused = self._on_refused

    def trouble(self) -> str:
        return next((refusal.trouble for refusal in self.parked.values() if refusal.trouble), "")

    def publish(self, messages: Iterable[Outgoing]) -> None:
        if not (self.parked or self._muted or self._largest < inf):
            self._sender.queue += messages
            return
        for message in messages:
            for part in _split(message, self._largest):
                if self._is_held_back(part):
                    self._set_aside(part)
                else:
                    self._sender.publish(part)

    def _sort(self, message: Outgoing) -> bytes:
        """Replies are alike if their topics differ only in the last level."""
        sort = message.topic[len(self._root) :].partition(b"/")[0]
        is_own = message.topic.startswith(self._root) and sort.decode() in OWN_SORTS
        return sort if is_own else message.topic.rpartition(b"/")[0] + b"/"

    def _is_held_back(self, message: Outgoing) -> bool:
        topic, payload, _, promise, _ = message
        if refusal := self.parked.get(topic):
            return len(payload) >= refusal.held_from and (
                promise is not refusal.trial or refusal.trial_failed
            )
        muted, now = self._muted.get(self._sort(message), {}), time.monotonic()
        alike = [t for t, r in muted.items() if now < r.until and len(payload) >= r.held_from]
        return topic in alike or len(alike) >= _TOPICS_LIKE_ALL

    def _set_aside(self, message: Outgoing) -> None:
        refusal = self.parked.get(message.topic)
        if refusal and message.promise is refusal.trial:  # it is parked already
            refusal.trial_failed = True
        elif refusal:
            parked = msgspec.msgpack.encode((message.payload, message.correlation))
            self._parked.put(message.topic.decode(), parked)
        if message.promise:
            message.promise.keep_one()

    def _on_refused(self, message: Outgoing, code: int, cause: str) -> None:
        topic, size = message.topic.decode()[:300], len(message.payload)
        forbidden = message.topic in self.parked and self.parked[message.topic].held_from == 0
        too_large = code == PACKET_TOO_LARGE or (code == CLOSED and size >= _SMALL and not forbidden)
        if too_large and len(parts := _split(message, size // 2)) > 1:
            self._sender.queue.extendleft(reversed(parts))
            if code == CLOSED:
                self._largest = size // 2
                log.warning("an answer seems too large for the broker; splitting it", topic=topic, bytes=size)
        elif code in (PACKET_TOO_LARGE, CLOSED) and len(message.correlation or b"") >= _SMALL:
            self._sender.queue.appendleft(message._replace(correlation=None))
            log.warning("correlation data seems too large for the broker; leaving it out", topic=topic)
        else:
            if code == CLOSED:
                cause += "; check its limit on size and its ACL" if too_large else "; check its ACL"
                self._largest = self._largest if too_large else inf  # size was never the matter
            fate = self._note(message, code, too_large, f"the broker refused a publish to {topic}: {cause}")
            log.error("the broker refused a publish", topic=topic, bytes=size, cause=cause, it_is=fate)
        if code == CLOSED:  # what is queued must not cost the connection again
            queued = list(self._sender.queue)
            self._sender.queue.clear()
            self.publish(queued)

    def _note(self, message: Outgoing, code: int, too_large: bool, trouble: str) -> str:
        sort, refusal = self._sort(message), Refusal()
        if sort == b"predictions":
            refusal = self.parked.setdefault(message.topic, refusal)
        elif code == CLOSED:
            muted = self._muted.setdefault(sort, {})
            refusal.pause = max((other.pause for other in muted.values()), default=0.0)
            muted[message.topic] = refusal
        refusal.trouble = "" if too_large else trouble
        if code == CLOSED:
            refusal.held_from = len(message.payload) if too_large else 0
            refusal.pause = min(max(2 * refusal.pause, _FIRST_COSTLY_PAUSE), _LONGEST_PAUSE)
        else:
            refusal.pause = _PAUSE
        self._set_aside(message)
        if code == CLOSED or refusal.trial_failed or not refusal.until:  # steady traffic puts off no retry
            refusal.until = time.monotonic() + refusal.pause
        refusal.trial_failed &= refusal.trial is not None
        return "parked" if sort == b"predictions" else "dropped"

    def retry(self) -> None:
        """Try the parked predictions that are due. Call now and then, with nothing uncommitted."""
        now = time.monotonic()
        due = [(topic, r) for topic, r in self.parked.items() if r.trial is None and r.until <= now]
        for topic, refusal in sorted(due, key=lambda pair: pair[1].until)[:_TOPICS_AT_ONCE]:
            if refusal.pause > _PAUSE:
                if now < self._next_costly_trial:
                    continue
                self._next_costly_trial = now + _FIRST_COSTLY_PAUSE
            allowed = refusal.until and not refusal.pause
            items = self._parked.read(_RETRIED_AT_ONCE if allowed else 0, topic.decode())
            if not items:
                del self.parked[topic]
                continue
            refusal.trial_failed = False
            refusal.trial = Promise(len(items), partial(self._end_trial, refusal, items))
            parked = (_decode_parked(item.payload) for item in items)
            self.publish(Outgoing(topic, payload, False, refusal.trial, data) for payload, data in parked)

    def _end_trial(self, refusal: Refusal, items: list[Item]) -> None:
        refusal.trial = None
        if not refusal.trial_failed:
            for item in items:
                self._parked.remove(item.id)
            refusal.trouble, refusal.held_from, refusal.pause, refusal.until = "", inf, 0.0, time.monotonic()


def _split(message: Outgoing, limit: float) -> list[Outgoing]:
    """An array as several of at most `limit` bytes, as far as its elements allow. They share its promise."""
    if len(message.payload) <= limit or not message.payload.startswith(b"["):
        return [message]
    parts = [message._replace(payload=payload) for payload in _arrays(message.payload, limit)]
    if message.promise:
        message.promise.left += len(parts) - 1
    return parts


def _arrays(payload: bytes, limit: float) -> Iterator[bytes]:
    part: list[msgspec.Raw] = []
    size = 1
    for element in msgspec.json.decode(payload, type=list[msgspec.Raw]):
        if part and size + len(element) + 1 > limit:
            yield msgspec.json.encode(part)
            part, size = [], 1
        part.append(element)
        size += len(element) + 1
    yield msgspec.json.encode(part)
