"""Rounds made by the clock: at each tick the experts' latest values are the advice.

A moment belongs to the tick that ends it. So a value stamped exactly at a tick is advice for that tick, and a
round's outcome is the latest reading in (tick, tick + horizon]: no expert can have seen it.
"""

import logging
import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from streamlearn.engine.archive import StreamArchive
from streamlearn.errors import Rejected
from streamlearn.kinds.inference import measured
from streamlearn.learner.core import Core
from streamlearn.learner.events import Cancel, Event, Result
from streamlearn.learner.method import possible_kinds
from streamlearn.learner.roster import check_experts, check_name
from streamlearn.messages import Message
from streamlearn.settings import StreamSettings, seconds, size_in_bytes

_JUMP = 10_000  # milliseconds; a clock that is set back by less, or by less than a tick, is waited for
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
    def __init__(self, core: Core, take: Callable[[Event], Result], archive: StreamArchive) -> None:
        self._core, self._take, self._archive = core, take, archive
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
        if self.ticks.last > now * 1000 + max(self._every, _JUMP):
            self._set_back(now)
        self._forget_the_future(now)
        start = max(now * 1000, self.ticks.last + 1)
        self._next = math.ceil(start / self._every) * self._every if self._every else math.inf

    def _set_back(self, now: float) -> None:
        """Rounds made while the clock was ahead are about no real time, so no reading may score them."""
        message = "stream %r: the clock went back from %s; it carries on from now, and repeats no round"
        logging.getLogger("streamlearn").warning(message, self._archive.name, round_id(self.ticks.last))
        while self.ticks.unscored and self.ticks.unscored[-1] > now * 1000:
            self._take(Cancel(round_id(self.ticks.unscored.pop())))
        self.ticks.last = 0
        self._archive.keep(TICKS_SLOT, self.ticks)

    def _forget_the_future(self, now: float) -> None:
        """Or a value stamped ahead would stay fresh until then."""
        values = self.values
        experts = {name: (value, min(received, now)) for name, (value, received) in values.experts.items()}
        reading = None if values.reading and values.reading[1] > now else values.reading
        if Values(experts, reading) != values:
            self.values = Values(experts, reading)
            self._archive.keep(VALUES_SLOT, self.values)

    def restore(self, slot: str, kept: Any) -> None:
        if slot == VALUES_SLOT:
            self.values = msgspec.convert(kept, Values)
        elif slot == TICKS_SLOT:
            self.ticks = msgspec.convert(kept, Ticks)

    def forget(self, experts: list[str]) -> None:
        for name in experts:
            if self.values.experts.pop(name, None):
                self._archive.keep(VALUES_SLOT, self.values)

    def hear(self, expert: str | None, value: Any, now: float) -> None:
        limits, known = self._core.limits, self.values.experts
        if expert is None:
            if value is None:
                return
            self._core.check_outcome(value)  # an unusable reading must not displace a good one
            self.values.reading = value, now
        elif value is None:
            known.pop(expert, None)
        else:
            if expert not in known:
                check_name(expert, "an expert's name", limits)
                check_experts(len(known) + 1, limits)
            if len(msgspec.json.encode(value)) * (len(known) + 1) > size_in_bytes(limits.round_bytes):
                raise Rejected(
                    "too_large", f"a round of such values passes limits.round_bytes = {limits.round_bytes}"
                )
            known[expert] = value, now
        self._archive.keep(VALUES_SLOT, self.values)

    def due(self) -> float:
        return min(self._next, self._scoring_due()) / 1000

    def _scoring_due(self) -> float:
        return self.ticks.unscored[0] + self._horizon if self.ticks.unscored else math.inf

    def step(self) -> Message | None:
        """The one thing that is due first: a round's advice, or its outcome, which may be missing."""
        self._archive.keep(TICKS_SLOT, self.ticks)
        if self._scoring_due() <= self._next:
            tick, reading = self.ticks.unscored.pop(0), self.values.reading
            return Message(
                round_id(tick), outcome=reading[0] if reading and reading[1] > tick / 1000 else None
            )
        tick = self.ticks.last = int(self._next)
        self._next += self._every
        if (
            past := self._archive.recall(round := round_id(tick))
        ) and past.advice:  # the clock has been here before
            return None
        oldest, core = tick / 1000 - self._max_age, self._core
        advice = {
            name: value for name, (value, received) in self.values.experts.items() if received >= oldest
        }
        self.ticks.unscored.append(tick)
        kind = None if core.kind() else measured(advice.values(), possible_kinds(core.settings))
        return Message(round, advice, kind=kind.name if kind else None)
