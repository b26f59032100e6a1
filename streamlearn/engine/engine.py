"""The engine: many streams, their deadlines, and the answers that they owe.

A driver hands it payloads (`receive`), values from mapped topics (`observe`) and the time (`advance`). Every
change goes to the archive as it is made; the driver calls `commit`, and only then publishes the `answers`.
One message's failure, even a bug, touches no other.
"""

import heapq
import logging
from collections.abc import Callable
from math import inf

import msgspec
from msgspec import Struct

from streamlearn.engine.answers import Answers, Counters
from streamlearn.engine.archive import Archive, StreamArchive
from streamlearn.engine.batches import accept_batch
from streamlearn.engine.checked_settings import CheckedSettings, check_settings
from streamlearn.engine.decoding import Decoder, Malformed, Misspelt
from streamlearn.engine.stream import Stream, Tap
from streamlearn.errors import NotYet, Rejected, SettingsError, StoreError
from streamlearn.learner.bulk.block import PlainMessage
from streamlearn.learner.model.roster import check_name
from streamlearn.messages import Message, Prediction, Rejection, RoundId
from streamlearn.settings import Learning, Limits, Settings, size_in_bytes

_SAVED_AT_ONCE = 4 * 2**20  # bytes; the other snapshots wait for the next commit


class Accepted(Struct):
    """The limits that the entries since the snapshots were accepted under."""

    limits: Limits = Limits()


class Engine:
    def __init__(
        self,
        archive: Archive,
        seed: int = 0,
        history_points: int = 0,
        history_streams: float = inf,
        remark_pause: float = 0.0,
        tap: Tap | None = None,
        in_slices: bool = False,
    ) -> None:
        """Carry on with the archive's streams. The first `history_streams` keep so many points for charts.

        With `in_slices` the driver calls `rebuild`, and a stream that is `stale` takes no advice meanwhile.
        """
        self.archive, self.seed, self.history_points = archive, seed, history_points
        self._history_streams, self._tap, self._in_slices = history_streams, tap, in_slices
        self._accepted = archive.remembered("accepted", Accepted)
        self.counters = archive.remembered("counters", Counters)
        self.answers = Answers(self.counters, remark_pause)
        self.changed: dict[str, None] = {}  # streams whose summary has changed, or that were deleted
        self.streams: dict[str, Stream] = {}
        self.stale: dict[str, None] = {}  # streams that have yet to learn of a revision
        self._wakes: list[tuple[float, str]] = []
        self._use(check_settings(Settings(limits=self._accepted.limits)))
        for stored in archive.streams():
            self._recover(stored)

    def _use(self, checked: CheckedSettings) -> None:
        self.checked, self.settings = checked, checked.settings
        self._decode = Decoder(checked.settings.limits)

    def _open(self, archive: StreamArchive, limits: Limits) -> Stream:
        points = self.history_points if len(self.streams) < self._history_streams else 0
        stream = Stream(archive, limits, points, self.answers, self._tap)
        stream.core.in_slices = self._in_slices
        return stream

    def _recover(self, archive: StreamArchive) -> Stream:
        stream = self._open(archive, self._accepted.limits)
        stream.recover()
        self.streams[stream.name] = stream
        return stream

    def _new_stream(self, name: str, checked: CheckedSettings, learning: Learning | None = None) -> Stream:
        """It joins `streams` once it has something to keep."""
        if not name:
            raise Rejected("bad_stream", "the topic names no stream; publish to <prefix>/rounds/<stream>")
        check_name(name, "the stream's name", checked.settings.limits)
        try:
            stream = self._open(self.archive.new_stream(name), checked.settings.limits)
            stream.prepare(checked, self.seed, learning)(self.archive.now)
        except SettingsError as error:
            raise Rejected("bad_stream", str(error)) from None
        stream.saved_changes = stream.core.changes
        return stream

    def configure(self, checked: CheckedSettings, now: float) -> None:
        """Move to new settings, relearning where they differ. If anything refuses, nothing changes."""
        self.archive.now, limits = now, checked.settings.limits
        mapped = sorted(checked.mapped_streams - self.streams.keys())
        if mapped and len(self.streams) + len(mapped) > limits.streams:
            raise SettingsError(f"stream {mapped[-1]!r}: {_too_many(limits).detail}")
        try:
            fresh = [self._new_stream(name, checked) for name in mapped]
        except Rejected as refusal:
            raise SettingsError(refusal.detail) from None
        changes: list[Callable[[float], None]] = [
            one.prepare(checked, self.seed) for one in self.streams.values()
        ]
        self._use(checked)
        for change in changes:
            change(now)
        self.archive.capacity = size_in_bytes(checked.settings.journal_size)
        for stream in (*self.streams.values(), *fresh):
            stream.touched = stream.name not in self.streams
            self._after(stream)
        if limits != self._accepted.limits:
            self._accepted.limits = limits
            self.save(everything=True)

    def change_learning(self, name: str, learning: Learning) -> None:
        """For one stream, as an export says. Raises `SettingsError`, or `Rejected` for a new stream."""
        if stream := self.streams.get(name):
            stream.prepare(self.checked, self.seed, learning)(self.archive.now)
        else:
            stream = self._new_stream(name, self.checked, learning)
        stream.touched = True
        self._after(stream)

    def rebuild(self, pause: Callable[[], bool]) -> None:
        """Let the stale streams, in turn, learn of their revisions until `pause` says so."""
        while self.stale and not pause():
            del self.stale[name := next(iter(self.stale))]
            stream = self.streams[name]
            try:
                stream.core.rebuild(pause)
            except StoreError:
                raise
            except Exception:  # its next revision tries again
                logging.getLogger("streamlearn").exception("stream %r could not learn of a revision", name)
                stream.core.set_stale(False)
                stream.core.changes += 1
            self._after(stream)

    def resume(self, now: float) -> None:
        """Carry on after a time away, or a jump of the clock; the ticks missed are skipped."""
        self.archive.now = now
        for stream in self.streams.values():
            stream.assemble_with(self.checked, now)
            if stream.assembly.clock:
                stream.assembly.clock.resume(now)
            self._after(stream)

    def receive(
        self, name: str, payload: bytes, now: float, done: int = 0, heard: list[Message] | None = None
    ) -> int | None:
        """Take one payload from a stream's topic. Its first `done` messages were taken before.

        Returns None or, if it must wait for a compiler or a rebuild, how many of its messages are done.
        If it can be decoded, its messages replace those in `heard`.
        """
        answers, stopped = self.answers, None
        answer: Prediction | list[Prediction] | None = None
        try:
            decoded = self._decode(payload)
        except Rejected as refusal:
            self.refuse(name, refusal, None)
        else:
            if heard is not None:
                heard[:] = decoded if isinstance(decoded, list) else [decoded]
            if isinstance(decoded, list):
                answer, stopped = accept_batch(self, name, decoded, now, done)
                answer = answer if answer or stopped is None else None
            else:
                try:
                    answer = self.accept(name, decoded, now)
                except NotYet:
                    stopped = done
        answers.release(now)
        if answer is not None:
            answers.ready.append((name, answer))
        return stopped

    def accept_block(self, name: str, plain: list[PlainMessage], now: float) -> tuple[int, list[Prediction]]:
        """Take as many as are usual at once; returns how many, and their predictions."""
        self.archive.now, stream = now, self.streams[name]
        try:
            count, predictions = stream.accept_block(plain, now)
        except StoreError:
            raise
        except Exception:  # its messages now go one by one, so only the one at fault is set aside
            logging.getLogger("streamlearn").exception("stream %r tripped a bug in a batch", stream.name)
            self._put_back(stream)
            return 0, []
        self._after(stream)
        return count, predictions

    def accept(self, name: str, message: Message, now: float) -> Prediction | None:
        """Take one message. Its prediction is returned; its rejections join `answers`."""
        self.archive.now = now
        stream, prediction = self.streams.get(name), None
        try:
            try:
                if type(message) is Malformed:
                    raise Rejected("bad_message", message.detail)
                if type(message) is Misspelt:
                    self.refuse(name, Rejected("unknown_field", message.detail), message.round, True)
                if message.delete:
                    self.delete(name)
                    return None
                if stream is None:
                    if len(self.streams) >= self.settings.limits.streams:
                        raise _too_many(self.settings.limits)
                    stream = self._new_stream(name, self.checked)
                prediction = stream.accept(message, now)
            except Rejected as refusal:
                self.refuse(name, refusal, message.round)
            if stream is not None:
                self._after(stream)
        except NotYet:
            if stream is not None:  # it may have taken the message's outcome
                self._after(stream)
            raise
        except StoreError:
            raise
        except Exception as error:
            self.set_aside(name, msgspec.json.encode(message), error, message.round)
            return None
        return prediction

    def _after(self, stream: Stream) -> None:
        if stream.core.changes != stream.saved_changes or (
            stream.touched and stream.name not in self.streams
        ):
            stream.save()
            self.streams[stream.name], stream.touched = stream, True
        if stream.touched:
            self.changed[stream.name], stream.touched = None, False
        if stream.core.stale:
            self.stale[stream.name] = None
        assembly = stream.assembly
        if assembly.active and stream.name in self.streams and (when := assembly.due()) < assembly.wake:
            assembly.wake = when
            heapq.heappush(self._wakes, (when, stream.name))

    def delete(self, name: str) -> None:
        if stream := self.streams.pop(name, None):
            stream.delete()
        self.stale.pop(name, None)
        self.changed[name] = None
        if name in self.checked.mapped_streams:  # the settings still ask for it
            stream = self._new_stream(name, self.checked)
            stream.touched = True
            self._after(stream)

    def observe(self, topic: str, payload: bytes, now: float, retained: bool = False) -> None:
        """Take a value from a mapped topic. One that is `retained` was sent at some earlier time."""
        self.advance(now)
        for feed, expert in self.checked.router.route(topic):
            clock = self.streams[feed.stream].assembly.clock
            assert clock is not None
            try:
                self._decode.check(payload)
                clock.hear(expert, feed.read(payload), now, retained)
            except Rejected as refusal:
                clock.hear_unusable(expert, now, retained)
                self.answers.reject(feed.stream, Rejection(refusal.reason, refusal.detail, None, expert))
            except Exception as error:
                self.set_aside(feed.stream, payload, error, None)

    def due(self) -> float:
        """When `advance` may next have something to do."""
        return min(self._wakes[0][0] if self._wakes else inf, self.answers.due())

    def advance(self, now: float) -> None:
        """Meet every deadline and tick before `now`."""
        while self._wakes and self._wakes[0][0] < now:
            when, name = heapq.heappop(self._wakes)
            stream = self.streams.get(name)
            if stream is not None and stream.assembly.wake == when:
                stream.assembly.wake = inf
                self.archive.now = when if when > -inf else now
                self._step(stream, when, now)
        self.answers.release(now)

    def close_gatherings(self) -> None:
        """No more senders will speak: predict the rounds that wait for them."""
        for name in list(self.streams):
            while (gatherer := (stream := self.streams[name]).assembly.gatherer) and gatherer.open:
                self._step(stream, None, self.archive.now)
                self.answers.release(self.archive.now)

    def _step(self, stream: Stream, when: float | None, now: float) -> None:
        try:
            stream.assembly.step(when, now)
            self._after(stream)
        except StoreError:
            raise
        except Exception as error:
            self.set_aside(stream.name, b"", error, None)

    def set_aside(self, name: str, message: bytes, error: Exception, round: RoundId | None) -> None:
        """Keep a message that tripped a bug, and put its stream back as the journal has it."""
        self.archive.set_aside(name, message, error)
        if stream := self.streams.get(name):
            self._put_back(stream)
        detail = f"a bug in streamlearn ({type(error).__name__}); the message is set aside in the store"
        self.answers.reject(name, Rejection("internal_error", detail, round))

    def _put_back(self, stream: Stream) -> None:
        stream = self._recover(stream.archive)
        stream.assemble_with(self.checked, self.archive.now)
        self._after(stream)

    def refuse(self, name: str, refusal: Rejected, round: RoundId | None, accepted: bool = False) -> None:
        too_long = round is not None and len(str(round)) > self.settings.limits.name_length
        round = None if too_long else round
        self.answers.reject(name, Rejection(refusal.reason, refusal.detail, round, accepted=accepted))

    def save(self, everything: bool = False) -> None:
        """Renew the snapshots that are due. A stream that cannot be saved still has its journal."""
        room = inf if everything else _SAVED_AT_ONCE
        for name in self.archive.snapshots_due(everything):
            try:
                if (room := room - self.streams[name].save()) < 0:
                    break
            except Exception:
                logging.getLogger("streamlearn").exception("stream %r could not be saved", name)

    def commit(self) -> None:
        self.save()
        self.archive.commit()


def _too_many(limits: Limits) -> Rejected:
    detail = f"there would be more than limits.streams = {limits.streams} streams; delete some, or raise it"
    return Rejected("too_many_streams", detail)
