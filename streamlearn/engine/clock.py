"""Rounds made by the clock: at each tick the experts' latest values are the advice.

A moment belongs to the tick that ends it. So a value stamped exactly at a tick is advice for that tick, and a
round's outcome is the latest reading in (tick, tick + horizon]: no expert can have seen it.
"""

import math
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from streamlearn.engine.archive import StreamArchive
from streamlearn.errors import Rejected
from streamlearn.learner.learner import Learner
from streamlearn.learner.panel import check_length
from streamlearn.learner.values import Looks, looks_like
from streamlearn.messages import Kind, Prediction
from streamlearn.settings import StreamSettings, seconds

VALUES_SLOT, TICKS_SLOT = "values", "ticks"


class Values(Struct):
    """The latest of each, with the time it was received."""

    experts: dict[str, tuple[Any, float]] = {}
    reading: tuple[Any, float] | None = None


class Ticks(Struct):
    """In milliseconds since 1970."""

    last: int = 0
    unscored: list[int] = []


def round_id(tick: int) -> str:
    moment = datetime.fromtimestamp(tick // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    return f"{moment}.{tick % 1000:03}Z" if tick % 1000 else f"{moment}Z"


class Clock:
    def __init__(self, learner: Learner, archive: StreamArchive) -> None:
        self._learner = learner
        self._archive = archive
        self.values = Values()
        self.ticks = Ticks()
        self._every = self._horizon = 0
        self._max_age = self._next = math.inf

    def configure(self, settings: StreamSettings, now: float) -> None:
        """Start from the first tick at or after `now`: those missed are not invented."""
        self._every = round(seconds(settings.every) * 1000) if settings.every and settings.outcome else 0
        self._horizon = round(seconds(settings.horizon) * 1000) if settings.horizon else self._every
        self._max_age = seconds(settings.max_age) if settings.max_age else math.inf
        mapped = [name for name, source in (settings.experts or {}).items() if source.topic]
        self.forget([n for n in self.values.experts if not any(f"{n}/".startswith(f"{m}/") for m in mapped)])
        start = max(now * 1000, self.ticks.last + 1)
        self._next = math.ceil(start / self._every) * self._every if self._every else math.inf

    def forget(self, experts: list[str]) -> None:
        for name in experts:
            if self.values.experts.pop(name, None):
                self._archive.keep(VALUES_SLOT, self.values)

    def hear(self, expert: str | None, value: Any, now: float) -> None:
        learner, known = self._learner, self.values.experts
        if expert is None:
            if value is None:
                return
            if learner.book:
                learner.book.model.read_outcome(value)  # an unusable reading must not displace a good one
            self.values.reading = value, now
        elif value is None:
            known.pop(expert, None)
        else:
            if expert not in known:
                check_length(expert, "an expert's name", learner.limits)
                if len(known) >= learner.limits.experts:
                    raise Rejected("too_many_experts", f"more than limits.experts = {learner.limits.experts}")
            known[expert] = value, now
        self._archive.keep(VALUES_SLOT, self.values)

    def due(self) -> float:
        return min(self._next, self._scoring_due()) / 1000

    def _scoring_due(self) -> float:
        return self.ticks.unscored[0] + self._horizon if self.ticks.unscored else math.inf

    def next_round(self) -> str:
        """The round that `step` will score or predict."""
        return round_id(self.ticks.unscored[0] if self._scoring_due() <= self._next else int(self._next))

    def step(self) -> Prediction | None:
        """Do the one thing that is due first."""
        self._archive.keep(TICKS_SLOT, self.ticks)
        if self._scoring_due() <= self._next:
            self._score(self.ticks.unscored.pop(0))
            return None
        tick = self.ticks.last = int(self._next)
        self._next += self._every
        oldest = tick / 1000 - self._max_age
        advice = {
            name: value for name, (value, received) in self.values.experts.items() if received >= oldest
        }
        if not advice:
            raise Rejected("no_advice", "nobody is awake: no mapped expert has sent a fresh value")
        prediction = self._learner.submit(round_id(tick), advice, None, self._first_kind(advice))
        self.ticks.unscored.append(tick)
        return prediction

    def _first_kind(self, advice: dict[str, Any]) -> Kind | None:
        """Sensors that send 0 or 7 mean quantities."""
        if self._learner.book or "number" not in self._learner.possible_kinds:
            return None
        numeric = looks_like(advice.values()) in (Looks.SIGNS, Looks.SMALL_INTEGERS, Looks.NUMBERS)
        return "number" if numeric else None

    def _score(self, tick: int) -> None:
        round, reading, book = round_id(tick), self.values.reading, self._learner.book
        if book is None or round not in book.open:
            return
        try:
            if reading is None or reading[1] <= tick / 1000:
                raise Rejected("unscored", "no reading came between the prediction and its horizon")
            self._learner.submit(round, None, reading[0])
        except Rejected:
            self._learner.cancel(round)
            raise
