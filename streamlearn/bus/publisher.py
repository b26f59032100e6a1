"""Send a recording to a daemon, never further ahead of its answers than a broker's default queue holds.

Outcomes, and other messages without advice, get no answer unless they are rejected. But an array always gets
one, after any rejections, so an empty array sent behind them confirms them.
"""

import asyncio
import secrets
import time
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from streamlearn import topics
from streamlearn.bus.link import Link
from streamlearn.bus.properties import asker_in
from streamlearn.bus.sender import Outgoing
from streamlearn.errors import BrokerError, InputError
from streamlearn.kinds.values import name_experts
from streamlearn.messages import Recorded
from streamlearn.settings import Learning

_AHEAD = 400  # messages; Mosquitto queues 1,000 for a client and drops the rest
_OVERTAKEN = 0.25  # seconds for a rejection that its array overtook; NATS keeps no order between topics
_NAMELESS = ("too_large", "too_deep", "name_too_long")  # rejections that may not tell their round
_ROUNDS_REMEMBERED = 100_000
_MOST_UNCONFIRMED = 1_000  # of one stream, since each is remembered


@dataclass(frozen=True)
class Pace:
    rate: float | None = None  # rounds a second
    speed: float | None = None  # times the recorded pace
    batch: int = 1
    patience: float = 30.0  # seconds without an answer before giving up; the daemon may be compiling


class Silent(NamedTuple):
    """A message that is only answered if it is rejected."""

    number: int
    what: str


class Publisher:
    def __init__(
        self, link: Link, prefix: str, pace: Pace, settings: Callable[[str], Learning] = lambda _: Learning()
    ) -> None:
        self._settings = lru_cache(4096)(settings)
        self._link, self._prefix, self._pace = link, prefix, pace
        self.rounds = self.predictions = 0
        # Of the messages that get no answer of their own, by what they are:
        self.sent: Counter[str] = Counter()
        self.refused: Counter[str] = Counter()
        self.rejected: Counter[str] = Counter()  # by reason
        self.first_rejection = ""
        self.on_answer: Callable[[str, Any], None] | None = None
        self._sent = self._handled = 0  # messages; the daemon has handled all up to the latest one answered
        self._unanswered: dict[tuple[str, str], int] = {}
        # By stream: the arrays sent, with the rounds that they advise; and the recent silent messages.
        self._arrays: dict[str, deque[tuple[int, set[str]]]] = defaultdict(deque)
        self._silent: dict[str, OrderedDict[str, Silent]] = defaultdict(OrderedDict)  # by round
        self._since_array: Counter[str] = Counter()  # unconfirmed messages that no array follows yet
        self._blamed: set[tuple[str, str]] = set()  # advice; if predicted after all, its outcome was meant
        self._speakers: OrderedDict[tuple[str, str], str] = OrderedDict()  # a first one of each recent round
        self._mark = secrets.token_bytes(8)  # correlation data, to tell our answers from other senders'
        self._arrays_out = self._unprobed = 0
        self._heard = asyncio.Event()
        self._refusal = ""
        link.on_activity, link.sender.on_refused = self._on_activity, self._on_refused

    async def run(self, messages: Iterable[Recorded]) -> None:
        """Raises `BrokerError` if the connection ends or rounds stay unanswered."""
        answers = [f"{self._prefix}/predictions/#", f"{self._prefix}/rejected/#"]
        await self._link.while_connected(answers, lambda: self._send_all(messages))

    async def _send_all(self, messages: Iterable[Recorded]) -> None:
        started, first_time = time.monotonic(), None
        for batch in self._batches(messages):
            head = batch[0]
            if self._pace.rate:
                await self._sleep_until(started + self.rounds / self._pace.rate)
            elif self._pace.speed and isinstance(head.time, float):
                first_time = head.time if first_time is None else first_time
                await self._sleep_until(started + (head.time - first_time) / self._pace.speed)
            elif self._pace.speed and first_time is None:
                raise InputError("--speed needs a recording with times; use --rate")
            if not self._has_room():
                await self._wait_until(self._has_room)
            self._send(batch)
            stream = head.stream or ""
            if self._unprobed >= _AHEAD // 4 or self._since_array[stream] >= _MOST_UNCONFIRMED:
                self._publish(stream, [], set())
        for stream in list(self._since_array):
            await self._wait_until(self._has_room)
            self._publish(stream, [], set())
        await self._wait_until(
            lambda: not (self._unanswered or self._arrays_out or self._link.sender.backlog())
        )
        await asyncio.sleep(_OVERTAKEN if self._silent else 0)

    def _batches(self, messages: Iterable[Recorded]) -> Iterator[list[Recorded]]:
        messages = (one for one in messages if one.settings is None and not one.promote)  # the daemon's own
        for (_, topic), run in groupby(messages, lambda message: (message.stream, message.topic)):
            while batch := list(islice(run, self._pace.batch if topic is None else 1)):
                yield batch

    def _has_room(self) -> bool:
        waiting = len(self._unanswered) // self._pace.batch
        return max(self._sent - self._handled, waiting, self._link.sender.backlog()) < _AHEAD

    def _send(self, batch: list[Recorded]) -> None:
        head, stream = batch[0], batch[0].stream or ""
        if head.topic is not None:
            self._link.sender.publish(Outgoing(head.topic.encode(), (head.payload or "").encode()))
            return
        try:
            topics.check_name(stream)
        except ValueError as error:
            raise InputError(f"the stream {error}") from None
        number, advised = self._sent + 1, set()
        for message in batch:
            round, what = str(message.round), "other messages" if message.outcome is None else "outcomes"
            if self._may_go_unanswered(stream, message):
                what = "other messages"
            elif message.round is not None and (message.advice is not None or message.features is not None):
                advised.add(round)
                is_first, self._unanswered[stream, round] = (stream, round) not in self._unanswered, number
                if is_first:
                    self.rounds += 1
                    continue
                what = ""  # more advice for a round that is counted already
            self.sent.update([what] if what else [])
            self._silent[stream][round] = Silent(number, what)
            self._silent[stream].move_to_end(round)
            self._since_array[stream] += 1
        body = list(map(_as_sent, batch))
        self._publish(stream, body if self._pace.batch > 1 else body[0], advised)

    def _may_go_unanswered(self, stream: str, message: Recorded) -> bool:
        """Advice from shadows, or from another sender once its round is answered."""
        if message.only_shadows(self._settings(stream).votes):
            return True
        if not (isinstance(message.advice, dict) and message.advice):
            return False
        first = self._speakers.setdefault(key := (stream, str(message.round)), next(iter(message.advice)))
        if len(self._speakers) > _ROUNDS_REMEMBERED:
            self._speakers.popitem(last=False)
        return first not in message.advice and key not in self._unanswered

    def _publish(self, stream: str, body: Recorded | list[Recorded], advised: set[str]) -> None:
        self._sent += 1
        self._unprobed = 0 if advised or isinstance(body, list) else self._unprobed + 1
        if isinstance(body, list):
            self._arrays[stream].append((self._sent, advised))
            self._arrays_out += 1
            self._since_array.pop(stream, None)
        # Marked advice would have a round of separate senders published once for each of them.
        topic, mark = f"{self._prefix}/rounds/{stream}".encode(), None if advised else self._mark
        self._link.sender.publish(Outgoing(topic, msgspec.json.encode(body), correlation=mark))

    async def _sleep_until(self, moment: float) -> None:
        if (delay := moment - time.monotonic()) > 0:
            self._link.flush()
            await asyncio.sleep(delay)

    async def _wait_until(self, condition: Callable[[], bool]) -> None:
        self._link.flush()
        while not condition() or self._refusal:
            if self._refusal:
                raise BrokerError(self._refusal)
            self._heard.clear()
            try:
                async with asyncio.timeout(self._pace.patience):
                    await self._heard.wait()
            except TimeoutError:
                left = f"{len(self._unanswered):,} rounds" if self._unanswered else "the last messages"
                raise BrokerError(
                    f"{left} stay unanswered after {self._pace.patience:g} s ({self.rounds:,} sent); "
                    f"is a daemon running with the prefix {self._prefix}? Sending the file again is safe"
                ) from None

    def _on_refused(self, outgoing: Outgoing, _: int, cause: str) -> None:
        self._refusal = f"the broker refused a publish to {outgoing.topic.decode()}: {cause}"
        self._heard.set()

    def _on_activity(self) -> None:
        for topic, payload, _, _, properties in self._link.take():
            stream = topic.decode()[len(self._prefix) + 1 :].partition("/")[2]
            try:
                answer = msgspec.json.decode(payload, type=dict[str, Any] | list[dict[str, Any]])
            except msgspec.DecodeError:
                continue
            asker = asker_in(properties) if properties else None
            is_foreign = asker is not None and asker.correlation != self._mark
            for one in answer if isinstance(answer, list) else (answer,):
                self._take_answer(stream, one, is_foreign)
            if isinstance(answer, list) and not is_foreign:
                self._take_array(stream, answer)
        self._link.acknowledge()
        self._link.flush()
        if not self._link.sender.backlog() and self._handled == self._sent:
            self._heard.set()

    def _take_array(self, stream: str, predictions: list[dict[str, Any]]) -> None:
        arrays, silent = self._arrays.get(stream), self._silent.get(stream)
        if not arrays or any(str(one.get("round")) not in arrays[0][1] for one in predictions):
            return  # another sender's
        number, _ = arrays.popleft()
        self._arrays_out -= 1
        self._progress(number)
        while silent and next(iter(silent.values())).number < number - _AHEAD:
            silent.popitem(last=False)

    def _take_answer(self, stream: str, answer: dict[str, Any], is_foreign: bool) -> None:
        round = str(answer.get("round"))
        if answer.get("accepted"):
            return
        if round == "None" and answer.get("reason") in _NAMELESS and self._silent.get(stream):
            if is_foreign or not self._refuse_silent(stream, next(reversed(self._silent[stream]))):
                return
        elif (number := self._unanswered.pop((stream, round), None)) is not None:
            self._progress(number)
            if "reason" in answer:
                self._blamed.add((stream, round))
        elif "reason" not in answer and (stream, round) in self._blamed:
            self._blamed.remove((stream, round))
            self._refuse_silent(stream, round)
        elif is_foreign or "reason" not in answer or not self._refuse_silent(stream, round):
            return
        if "reason" in answer:
            self.rejected[answer["reason"]] += 1
            self.first_rejection = self.first_rejection or f"round {answer['round']}: {answer.get('detail')}"
        else:
            self.predictions += 1
        if self.on_answer:
            self.on_answer(stream, answer)

    def _refuse_silent(self, stream: str, round: str) -> bool:
        """False if we sent no such message."""
        silent = self._silent[stream].get(round) if stream in self._silent else None
        if silent and self.refused[silent.what] < self.sent[silent.what]:
            self.refused[silent.what] += 1
        return silent is not None

    def _progress(self, number: int) -> None:
        self._handled = max(self._handled, number)
        self._heard.set()


def _as_sent(line: Recorded) -> Recorded:
    advice = {**name_experts(line.advice or {}), **line.shadow} if line.shadow else line.advice
    return replace(line, advice=advice, shadow=None, stream=None, time=None, prediction=None)
