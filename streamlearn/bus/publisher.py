"""Send a recording to a daemon, never further ahead of its answers than a broker's default queue holds."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from streamlearn import topics
from streamlearn.bus.link import Link
from streamlearn.bus.sender import Outgoing
from streamlearn.errors import BrokerError, InputError
from streamlearn.messages import Recorded

_AHEAD = 400  # messages; Mosquitto queues 1,000 for a client and drops the rest


@dataclass(frozen=True)
class Pace:
    rate: float | None = None  # rounds a second
    speed: float | None = None  # times the recorded pace
    batch: int = 1
    patience: float = 30.0  # seconds without an answer before giving up; the daemon may be compiling


class Publisher:
    def __init__(self, link: Link, prefix: str, pace: Pace) -> None:
        self._link, self._prefix, self._pace = link, prefix, pace
        self.rounds = self.predictions = 0
        self.rejected: Counter[str] = Counter()
        self.first_rejection = ""
        self.on_answer: Callable[[str, Any], None] | None = None
        self._sent = self._handled = 0  # messages; the daemon has handled all up to the latest one answered
        self._unanswered: dict[tuple[str, str], int] = {}
        self._arrays: dict[str, deque[int]] = defaultdict(deque)  # an array is always answered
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
        batches = self._batches(messages)
        batch = next(batches, None)
        while batch is not None:
            following, head = next(batches, None), batch[0]
            if self._pace.rate:
                await self._sleep_until(started + self.rounds / self._pace.rate)
            elif self._pace.speed and isinstance(head.time, float):
                first_time = head.time if first_time is None else first_time
                await self._sleep_until(started + (head.time - first_time) / self._pace.speed)
            elif self._pace.speed and first_time is None:
                raise InputError("--speed needs a recording with times; use --rate")
            if not self._has_room():
                await self._wait_until(self._has_room)
            self._send(batch, last=following is None)
            batch = following
        await self._wait_until(
            lambda: not (self._unanswered or self._arrays_out or self._link.sender.backlog())
        )

    def _batches(self, messages: Iterable[Recorded]) -> Iterator[list[Recorded]]:
        for (_, topic), run in groupby(messages, lambda message: (message.stream, message.topic)):
            while batch := list(islice(run, self._pace.batch if topic is None else 1)):
                yield batch

    def _has_room(self) -> bool:
        waiting = len(self._unanswered) // self._pace.batch
        return max(self._sent - self._handled, waiting, self._link.sender.backlog()) < _AHEAD

    def _send(self, batch: list[Recorded], last: bool) -> None:
        head, stream = batch[0], batch[0].stream or ""
        if head.topic is not None:
            self._link.sender.publish(Outgoing(head.topic.encode(), (head.payload or "").encode()))
            return
        try:
            topics.check_name(stream)
        except ValueError as error:
            raise InputError(f"the stream {error}") from None
        self._sent += 1
        self._unprobed += 1
        for message in batch:
            if message.round is not None and (message.advice is not None or message.features is not None):
                self.rounds += (stream, str(message.round)) not in self._unanswered
                self._unanswered[stream, str(message.round)] = self._sent
                self._unprobed = 0
        body: Any = [replace(message, stream=None, time=None) for message in batch]
        # Outcomes get no answer, so now and then one goes as an array of one, which does.
        if self._pace.batch > 1 or self._unprobed >= _AHEAD // 4 or (last and self._unprobed):
            self._arrays[stream].append(self._sent)
            self._arrays_out, self._unprobed = self._arrays_out + 1, 0
        else:
            body = body[0]
        self._link.sender.publish(
            Outgoing(f"{self._prefix}/rounds/{stream}".encode(), msgspec.json.encode(body))
        )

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
        for topic, payload, _, _ in self._link.take():
            stream = topic.decode()[len(self._prefix) + 1 :].partition("/")[2]
            try:
                answer = msgspec.json.decode(payload, type=dict[str, Any] | list[dict[str, Any]])
            except msgspec.DecodeError:
                continue
            if isinstance(answer, list) and self._arrays.get(stream):
                self._arrays_out -= 1
                self._progress(self._arrays[stream].popleft())
            for one in answer if isinstance(answer, list) else (answer,):
                self._take_answer(stream, one)
        self._link.acknowledge()
        self._link.flush()
        if not self._link.sender.backlog() and self._handled == self._sent:
            self._heard.set()

    def _take_answer(self, stream: str, answer: dict[str, Any]) -> None:
        if answer.get("accepted"):
            return
        if (number := self._unanswered.pop((stream, str(answer.get("round"))), None)) is None:
            return
        self._progress(number)
        if "reason" in answer:
            self.rejected[answer["reason"]] += 1
            self.first_rejection = self.first_rejection or f"round {answer['round']}: {answer.get('detail')}"
        else:
            self.predictions += 1
        if self.on_answer:
            self.on_answer(stream, answer)

    def _progress(self, number: int) -> None:
        self._handled = max(self._handled, number)
        self._heard.set()
