"""One stream in the engine: its learner, and the ways its rounds are put together."""

from collections.abc import Mapping
from math import inf
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.engine import clock, gathering
from streamlearn.engine.archive import StreamArchive
from streamlearn.engine.counters import Carried, Totals
from streamlearn.errors import Rejected
from streamlearn.learner.book import Book, Notify
from streamlearn.learner.history import History, Trace
from streamlearn.learner.learner import Learner
from streamlearn.learner.snapshot import LearnerState
from streamlearn.learner.values import brief, name_experts
from streamlearn.messages import Message, Prediction, Rejection
from streamlearn.pac.models import Model
from streamlearn.settings import Learning, Limits, StreamSettings


class Snapshot(Struct):
    learner: LearnerState
    carried: Carried
    last_input: float


class Stream:
    def __init__(
        self, name: str, archive: StreamArchive, limits: Limits, notify: Notify, points: int
    ) -> None:
        self.name = name
        self.archive = archive
        self.learner = learner = Learner(stream=name, limits=limits)
        learner.journal, learner.notify, learner.history_capacity = archive, notify, points
        learner.on_relearn = self._carry_counters
        self.carried = Carried()
        self.last_input = 0.0  # when it last took advice or an outcome
        self.saved_revision = 0
        self.wake = inf  # when the engine will next look at it
        self.gatherer: gathering.Gatherer | None = None
        self.clock: clock.Clock | None = None
        self.assembles = self._gathers = False
        self._models: dict[str, Model] = {}

    def _learning(self, settings: StreamSettings, seed: int) -> Learning:
        """Unless a seed is set, the stream keeps the one it started with."""
        seeds = settings.seed, self.learner.settings.seed, seed
        return replace(settings.learning(), seed=next(seed for seed in seeds if seed is not None))

    def would_change(self, settings: StreamSettings) -> bool:
        return self._learning(settings, 0) != self.learner.settings

    def learn_with(self, settings: StreamSettings, seed: int) -> None:
        if (learning := self._learning(settings, seed)) != self.learner.settings:
            self.learner.reconfigure(learning)

    def assemble_with(self, settings: StreamSettings, models: Mapping[str, Model], now: float) -> None:
        self._models = {name: models[s.model] for name, s in (settings.experts or {}).items() if s.model}
        self._gathers = settings.wait_for is not None
        if self._gathers or self.gatherer:
            self._gatherer().configure(settings)
        if settings.outcome or self.clock:
            self._clock().configure(settings, now)
        self.assembles = bool(self.gatherer or self.clock)

    def _gatherer(self) -> gathering.Gatherer:
        self.gatherer = self.gatherer or gathering.Gatherer(self.learner, self.archive)
        return self.gatherer

    def _clock(self) -> clock.Clock:
        self.clock = self.clock or clock.Clock(self.learner, self.archive)
        return self.clock

    def takes_as_it_is(self, message: Message) -> bool:
        """Whether a message is just a round for the learner."""
        advice = message.advice
        return (
            (type(advice) is dict or (advice is None and message.outcome is not None))
            and message.round is not None
            and not (self.assembles or message.kind or message.retire or message.delete)
            and message.features is None
        )

    def accept(self, message: Message, now: float) -> Prediction | None:
        """Take a message's round."""
        round, advice, learner = message.round, message.advice, self.learner
        if isinstance(advice, list):
            advice = name_experts(advice)
        if message.features is not None and self._models:
            answers = {name: model.answer(message.features) for name, model in self._models.items()}
            advice = {**answers, **(advice or {})}
        if advice is None and message.outcome is None:
            self._accept_bare(message)
            return None
        if round is None:
            raise Rejected("bad_message", 'advice or an outcome needs a "round": a string or an integer')
        if self._gathers and advice is not None:
            prediction = self._gatherer().add(round, advice, message.outcome, message.kind, now)
        else:
            prediction = learner.submit(round, advice, message.outcome, message.kind)
        self.last_input = now
        return prediction

    def _accept_bare(self, message: Message) -> None:
        if message.kind is not None:
            self.learner.submit("", None, None, message.kind)
        elif message.cancel and message.round is not None:
            self.learner.cancel(message.round)
        elif message.features is not None:
            raise Rejected("no_advice", "features need a fitted model: experts.NAME = { model = FILE }")
        elif message.retire is None and message.round is None:
            raise Rejected("bad_message", 'a message needs a "round", with "advice", an "outcome" or both')
        elif message.retire is None:
            raise Rejected("no_advice", 'the message has neither "advice" nor an "outcome"')

    def retire(self, names: list[str]) -> None:
        book = self.learner.book
        seated = book.model.panel.columns if book else {}
        known = [name for name in names if name in seated]
        if strangers := set(names).difference(known):
            detail = f"the stream has no expert {brief(min(strangers))} to retire"
            self.learner.notify(Rejection("unknown_expert", detail, None, accepted=True))
        if known:
            self.learner.retire(*known)
            self.learner.revision += 1
        for name in known:
            self.carried.experts.pop(name, None)
        if self.clock:
            self.clock.forget(known)

    def due(self) -> float:
        return min(self.gatherer.due() if self.gatherer else inf, self.clock.due() if self.clock else inf)

    def step(self, gathering: bool) -> Prediction | Rejection | None:
        """Do the one thing that is due first, or close the oldest gathering."""
        gatherer = self.gatherer
        try:
            if gatherer and (gathering or gatherer.due() == self.due()):
                key, oldest = next(iter(gatherer.open.items()))
                round = oldest.round
                return gatherer.close(key)
            round = self._clock().next_round()
            return self._clock().step()
        except Rejected as refusal:
            return Rejection(refusal.reason, refusal.detail, round)

    def totals(self) -> Totals:
        return self.carried.stream_totals(self.learner.book)

    def trace(self, points: int) -> Trace | None:
        """The stream's past, for charts. A stream that kept none starts keeping it."""
        book = self.learner.book
        if book is None:
            return None
        book.history = book.history or History(points)
        return book.history.trace(book.model)

    def _carry_counters(self, fresh: Book) -> None:
        self.carried.switch(self.learner.book, fresh)

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(Snapshot(self.learner.state(), self.carried, self.last_input))

    def save(self) -> None:
        self.archive.save(self.snapshot())
        self.saved_revision = self.learner.revision

    def restore(self, snapshot: bytes) -> None:
        state = msgspec.msgpack.decode(snapshot, type=Snapshot)
        self.learner.restore(state.learner)
        self.carried, self.last_input = state.carried, state.last_input

    def restore_slot(self, slot: str, value: Any) -> None:
        """Take back something kept; gatherings must come oldest first."""
        if slot == clock.VALUES_SLOT:
            self._clock().values = msgspec.convert(value, clock.Values)
        elif slot == clock.TICKS_SLOT:
            self._clock().ticks = msgspec.convert(value, clock.Ticks)
        elif slot.startswith(gathering.SLOT):
            self._gatherer().open[slot.removeprefix(gathering.SLOT)] = msgspec.convert(
                value, gathering.Gathering
            )
