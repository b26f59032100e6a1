"""A stream's rounds that no one message holds: those closed by a deadline, or made by a tick."""

import weakref
from math import inf
from typing import TYPE_CHECKING, Any

import msgspec

from streamlearn.engine import gathering
from streamlearn.engine.answers import Answers
from streamlearn.engine.feeds import clock
from streamlearn.errors import NotYet, Rejected
from streamlearn.learner.events import Advice, Cancel, Outcome
from streamlearn.learner.targets import target_key
from streamlearn.messages import Message, Rejection
from streamlearn.settings import StreamSettings

if TYPE_CHECKING:
    from streamlearn.engine.stream import Stream

_OVERDUE_SLOT = "overdue"
_RETRY_PAUSE = 0.2  # seconds


class Assembly:
    def __init__(self, stream: "Stream", answers: Answers) -> None:
        self._stream: Stream = weakref.proxy(stream)  # the daemon freezes its objects, so a cycle would stay
        self._core, self._archive, self._answers = stream.core, stream.archive, answers
        self.gatherer: gathering.Gatherer | None = None
        self.clock: clock.Clock | None = None
        self.active = False  # something may fall due
        self.gathers = False  # new advice goes to the gatherer
        self.wake = inf  # when the engine will next look at it
        self.overdue: list[Message] = []  # rounds that wait for a rule to compile, or for a rebuild
        self._retry_at = -inf

    def configure(self, settings: StreamSettings, now: float) -> None:
        self.gathers = settings.wait_for is not None
        if self.gathers or self.gatherer:
            self._gatherer().configure(settings, now)
        if settings.outcome or self.clock:
            self._clock().configure(settings, now)
        self.active, self._retry_at = bool(self.gatherer or self.clock or self.overdue), -inf

    def _gatherer(self) -> gathering.Gatherer:
        self.gatherer = self.gatherer or gathering.Gatherer(self._core, self._stream.take, self._archive)
        return self.gatherer

    def _clock(self) -> clock.Clock:
        self.clock = self.clock or clock.Clock(self._core, self._stream.take, self._archive)
        return self.clock

    def is_gathering(self, key: str) -> bool:
        return self.gatherer is not None and key in self.gatherer.open

    def restore(self, slot: str, value: Any) -> None:
        if slot == _OVERDUE_SLOT:
            self.overdue += msgspec.convert(value, list[Message])
        elif slot.startswith(gathering.SLOT):
            self._gatherer().restore(value)
        else:
            self._clock().restore(slot, value)

    def due(self) -> float:
        makers = (maker.due() for maker in (self.gatherer, self.clock) if maker)
        return min([*makers, self._retry_at if self.overdue else inf])

    def step(self, when: float | None, now: float) -> None:
        """Do the first thing that is due by `when` or, with None, close the oldest gathering."""
        made = None
        if self.gatherer and (when is None or self.gatherer.due() <= when):
            made = self.gatherer.close_oldest()
        elif self.clock and when is not None and self.clock.due() <= when:
            try:
                made = self.clock.step()
            except Rejected as refusal:
                self._answers.reject(self._stream.name, Rejection(refusal.reason, refusal.detail, None))
        waited = bool(self.overdue)
        self.overdue += filter(None, [made])
        try:
            self.catch_up(now, kept=waited)
        except NotYet:
            self._retry_at = now + _RETRY_PAUSE
            self._archive.keep(_OVERDUE_SLOT, self.overdue)

    def catch_up(self, now: float, kept: bool = True) -> None:
        if kept:
            self._archive.keep(_OVERDUE_SLOT, self.overdue)
        while self.overdue:
            made = self.overdue.pop(0)
            try:
                self._play(made, now)
            except NotYet:
                self.overdue.insert(0, made)
                raise
            except Rejected as refusal:
                self._answers.reject(self._stream.name, Rejection(refusal.reason, refusal.detail, made.round))

    def _play(self, made: Message, now: float) -> None:
        """A round's advice, or the reading that scores it, if there was one."""
        self._stream.now = now
        if made.round is None:
            if made.target and made.outcome is not None and self._core.waits(target_key(made.target)):
                self._stream.take(Outcome(None, made.outcome, target=made.target))
            return
        if made.advice == {} and self.clock:
            raise Rejected("no_advice", "nobody is awake: no mapped expert has sent a fresh value")
        if isinstance(made.advice, dict):
            if prediction := self._stream.take(
                Advice(made.round, made.advice, None, made.kind, made.targets, meta=made.meta)
            ).prediction:
                self._answers.ready.append((self._stream.name, prediction))
                self._stream.last_input = now
            if made.cancel:
                self._stream.take(Cancel(made.round))
        elif self._core.is_open(str(made.round)):
            try:
                if made.outcome is None:
                    curves = self._core.curves
                    when = "for some of its steps" if curves else "between the prediction and its horizon"
                    raise Rejected("unscored", f"no reading came {when}")
                self._stream.take(Outcome(made.round, made.outcome))
            except Rejected:
                self._stream.take(Cancel(made.round))
                raise
