"""The engine: many streams, their deadlines, and the answers that they owe.

A driver hands it payloads (`receive`), values from mapped topics (`observe`) and the time (`advance`), and
collects `answers`. Every change goes to the archive as it is made, and the driver commits before it
publishes. One element's failure, even a bug, touches no other.
"""

import heapq
from collections.abc import Iterable
from functools import partial
from math import inf

import msgspec
from msgspec.structs import replace

from streamlearn.engine.archive import Archive, StreamArchive
from streamlearn.engine.counters import Counters
from streamlearn.engine.decoding import Decoder, Malformed
from streamlearn.engine.plan import Plan
from streamlearn.engine.stream import Stream
from streamlearn.errors import Compiling, Rejected, SettingsError, StoreError
from streamlearn.learner.panel import check_length
from streamlearn.messages import Message, Prediction, Rejection, RoundId

Answer = tuple[str, Prediction | list[Prediction] | Rejection]  # with its stream
_MOST_REJECTIONS_PUBLISHED = 1_000  # for one payload; the rest are only counted


class Engine:
    def __init__(self, plan: Plan, archive: Archive, seed: int) -> None:
        self.plan = plan
        self.archive = archive
        self.seed = seed
        self.streams: dict[str, Stream] = {}
        self.counters = Counters()
        self.answers: list[Answer] = []
        self.changed: dict[str, None] = {}  # streams whose summary has changed, or that were deleted
        self.history_points = 0  # for each of the first `history_streams` streams
        self.history_streams: float = inf
        self._decode = Decoder(plan.settings.limits)
        self._wakes: list[tuple[float, str]] = []
        self._rejections_left = _MOST_REJECTIONS_PUBLISHED

    def configure(self, plan: Plan, now: float) -> None:
        """Move to new settings, relearning where they differ. If any stream refuses, none changes."""
        before, undo = self.plan, []
        try:
            self._use(plan)
            for stream in self.streams.values():
                if stream.would_change(plan.settings.for_stream(stream.name)):
                    undo.append((stream, stream.snapshot()))
                self._configure(stream, now)
        except (SettingsError, Compiling):
            self._use(before)
            for stream, snapshot in undo:
                stream.restore(snapshot)
            self.resume(now)
            raise
        for name in {feed.stream for feed in plan.router.feeds} - self.streams.keys():
            self._after(self._new_stream(name, now), accepted=True)
        for stream in self.streams.values():
            self._after(stream, accepted=False)

    def resume(self, now: float) -> None:
        """Carry on after a time away; the ticks missed are skipped."""
        for stream in self.streams.values():
            self._configure(stream, now, keep_learning=True)
            self._schedule(stream)

    def _use(self, plan: Plan) -> None:
        self.plan, self._decode = plan, Decoder(plan.settings.limits)

    def _configure(self, stream: Stream, now: float, keep_learning: bool = False) -> None:
        settings = self.plan.settings.for_stream(stream.name)
        stream.learner.set_limits(self.plan.settings.limits)
        if not keep_learning:
            stream.learn_with(settings, self.seed)
        stream.assemble_with(settings, self.plan.models, now)

    def open_stream(self, name: str, archive: StreamArchive) -> Stream:
        points = self.history_points if len(self.streams) < self.history_streams else 0
        return Stream(name, archive, self.plan.settings.limits, partial(self.reject, name), points)

    def _new_stream(self, name: str, now: float) -> Stream:
        limits = self.plan.settings.limits
        if not name:
            raise Rejected("bad_stream", "the topic names no stream; publish to <prefix>/rounds/<stream>")
        check_length(name, "the stream's name", limits)
        if len(self.streams) >= limits.streams:
            detail = f"there are already limits.streams = {limits.streams} streams; delete some, or raise it"
            raise Rejected("too_many_streams", detail)
        try:
            stream = self.open_stream(name, self.archive.new_stream(name))
            self._configure(stream, now)
        except SettingsError as error:
            raise Rejected("bad_stream", str(error)) from None
        stream.saved_revision = stream.learner.revision
        return stream

    def receive(self, name: str, payload: bytes, now: float, done: int = 0) -> int | None:
        """Take one payload from a stream's topic. Its first `done` messages are only answered again.

        Returns None or, if it must wait for a rule to compile, how many of its messages are done.
        """
        self._rejections_left = _MOST_REJECTIONS_PUBLISHED
        try:
            decoded = self._decode(payload)
        except Rejected as refusal:
            self._refuse(name, refusal, None)
            return None
        predictions = []
        for index, message in enumerate(decoded if isinstance(decoded, list) else (decoded,)):
            try:
                answer = self._repeat(name, message) if index < done else self.accept(name, message, now)
            except Compiling:
                return index
            if answer:
                predictions.append(answer)
        if predictions or isinstance(decoded, list):
            self.answers.append((name, predictions if isinstance(decoded, list) else predictions[0]))
        return None

    def _repeat(self, name: str, message: Message) -> Prediction | None:
        """The prediction that a message got when it was taken, if the stream still has it."""
        stream = self.streams.get(name)
        if stream is None or message.round is None or (message.advice is None and message.features is None):
            return None
        past = stream.archive.recall(str(message.round))
        return past and past.prediction and replace(past.prediction, round=message.round)

    def accept(self, name: str, message: Message, now: float) -> Prediction | None:
        """Take one message. Its prediction is returned; its rejections join `answers`."""
        self.archive.now = now
        stream, prediction, accepted = self.streams.get(name), None, False
        try:
            if stream is not None and stream.takes_as_it_is(message):  # the usual case, without the detours
                learner = stream.learner
                prediction = learner.submit(message.round, message.advice, message.outcome)  # type: ignore[arg-type]
                stream.last_input, self.changed[name] = now, None
                if learner.duplicates or learner.revision != stream.saved_revision:
                    self._after(stream, accepted=True)
                return prediction
            if type(message) is Malformed:
                raise Rejected("bad_message", message.detail)
            if message.delete:
                self.delete(name)
                return None
            stream = stream or self._new_stream(name, now)
            prediction = stream.accept(message, now)
            if message.retire and not stream.learner.duplicates:
                stream.retire(message.retire)
            accepted = name in self.streams or _brings_state(message)
        except Rejected as refusal:
            self._refuse(name, refusal, message.round)
        except (StoreError, Compiling):
            raise
        except Exception as error:
            self.set_aside(name, msgspec.json.encode(message), error, message.round)
            return None
        if stream is not None:
            self._after(stream, accepted)
        return prediction

    def _after(self, stream: Stream, accepted: bool) -> None:
        learner = stream.learner
        if learner.duplicates:
            self.counters.duplicates += learner.duplicates
            learner.duplicates = 0
        if learner.revision != stream.saved_revision or (accepted and stream.name not in self.streams):
            self.streams[stream.name] = stream
            stream.save()
            accepted = True
        if stream.name in self.streams:
            if accepted:
                self.changed[stream.name] = None
            if stream.assembles:
                self._schedule(stream)

    def delete(self, name: str) -> None:
        if stream := self.streams.pop(name, None):
            stream.archive.delete()
        self.changed[name] = None
        if any(feed.stream == name for feed in self.plan.router.feeds):  # the settings still ask for it
            self._after(self._new_stream(name, self.archive.now), accepted=True)

    def observe(self, topic: str, payload: bytes, now: float) -> None:
        """Take a fresh value from a mapped topic."""
        self.advance(now)
        for feed, expert in self.plan.router.route(topic):
            clock = self.streams[feed.stream].clock
            assert clock is not None
            try:
                clock.hear(
                    expert, None, now
                )  # whatever this turns out to be, the expert's last value is stale
                self._decode.check(payload)
                clock.hear(expert, feed.read(payload), now)
            except Rejected as refusal:
                self.reject(feed.stream, Rejection(refusal.reason, refusal.detail, None, expert))

    def due(self) -> float:
        """When `advance` may next have something to do."""
        return self._wakes[0][0] if self._wakes else inf

    def advance(self, now: float) -> None:
        """Meet every deadline and tick before `now`."""
        self._rejections_left = _MOST_REJECTIONS_PUBLISHED
        while self._wakes and self._wakes[0][0] < now:
            when, name = heapq.heappop(self._wakes)
            stream = self.streams.get(name)
            if stream is None or stream.wake != when:
                continue
            stream.wake = inf
            if stream.due() <= when:
                self.archive.now = when if when > -inf else now
                self._step(stream)
            self._schedule(stream)

    def close_gatherings(self) -> None:
        """No more senders will speak: predict the rounds that wait for them."""
        for stream in self.streams.values():
            while stream.gatherer and stream.gatherer.open:
                self._step(stream, gathering=True)

    def _step(self, stream: Stream, gathering: bool = False) -> None:
        try:
            answer = stream.step(gathering)
        except StoreError:
            raise
        except Exception as error:
            self.set_aside(stream.name, b"", error, None)
            return
        if isinstance(answer, Rejection):
            self.reject(stream.name, answer)
        elif answer is not None:
            stream.last_input = self.archive.now
            self.answers.append((stream.name, answer))
        self._after(stream, accepted=True)

    def _schedule(self, stream: Stream) -> None:
        if (when := stream.due()) < stream.wake:
            stream.wake = when
            heapq.heappush(self._wakes, (when, stream.name))

    def set_aside(self, name: str, message: bytes, error: Exception, round: RoundId | None) -> None:
        self.archive.set_aside(name, message, error)
        detail = f"a bug in streamlearn ({type(error).__name__}); the message is set aside in the store"
        self.reject(name, Rejection("internal_error", detail, round))

    def _refuse(self, name: str, refusal: Rejected, round: RoundId | None) -> None:
        too_long = round is not None and len(str(round)) > self.plan.settings.limits.name_length
        self.reject(name, Rejection(refusal.reason, refusal.detail, None if too_long else round))

    def count(self, reason: str) -> None:
        self.counters.rejected[reason] = self.counters.rejected.get(reason, 0) + 1

    def reject(self, name: str, rejection: Rejection) -> None:
        self.count(rejection.reason)
        self._rejections_left -= 1
        if self._rejections_left >= 0:
            self.answers.append((name, rejection))

    def take_answers(self) -> Iterable[Answer]:
        answers, self.answers = self.answers, []
        self._rejections_left = _MOST_REJECTIONS_PUBLISHED
        return answers


def _brings_state(message: Message) -> bool:
    return any(part is not None for part in (message.advice, message.outcome, message.features, message.kind))
