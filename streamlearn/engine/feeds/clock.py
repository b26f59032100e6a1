"""Rounds made by the clock: at each tick the experts' last words are the advice.

A moment belongs to the tick that ends it. So a value stamped exactly at a tick is advice for that tick, and
an outcome is about a time after it: no expert can have seen it. Where an expert gives a series, a round is a
curve, and each of its targets is scored on the step that ends there.
"""

import logging
import math
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from streamlearn.engine.archive import StreamArchive
from streamlearn.engine.feeds.last_words import SERIES_SLOT, VALUES_SLOT, LastWords, Values
from streamlearn.engine.feeds.meter import Meter, Readings, Step
from streamlearn.engine.feeds.readings import Said
from streamlearn.engine.feeds.series import Series
from streamlearn.engine.feeds.timetable import Timetable, time_id
from streamlearn.engine.feeds.words import is_word, shows_labels
from streamlearn.errors import Rejected
from streamlearn.kinds.inference import measured
from streamlearn.learner.core import Core
from streamlearn.learner.events import Cancel, Event, Result
from streamlearn.learner.model.method import possible_kinds
from streamlearn.messages import KindName, Message
from streamlearn.settings import StreamSettings, seconds

_JUMP = 10_000  # milliseconds; a clock that is set back by less, or by less than a tick, is waited for
_BRIEF = 0.1  # of a step
_MOST_WORDY_ROUNDS = 100
_NUMBERS = (0,)  # stands for any advice of numbers
_TICKS_SLOT, _READINGS_SLOT = "ticks", "readings"


class Ticks(Struct, omit_defaults=True):
    """In milliseconds since 1970."""

    last: int = 0
    unscored: list[int] = []  # rounds, until their horizons
    targets: list[int] = []  # of curves, not scored yet
    words: dict[int, dict[str, Any]] = {}  # advice that is played only if the outcome proves to be a label


class Clock:
    def __init__(self, core: Core, take: Callable[[Event], Result], archive: StreamArchive) -> None:
        self._core, self._take, self._archive = core, take, archive
        self._ticks, self._experts, self._meter = Ticks(), LastWords(archive), Meter()
        self._timetable = Timetable(StreamSettings(), 0.0)
        self._makes_curves = False
        self._max_age = self._next = math.inf
        self._listened = 0.0  # the last sign that we heard the topics, before the latest start

    def configure(self, settings: StreamSettings, now: float) -> None:
        """Start from the first tick at or after `now`: those missed are not invented."""
        ticks, moment = self._ticks, math.ceil(now * 1000)
        self._timetable = timetable = Timetable(settings, now)
        self._max_age = seconds(settings.max_age) if settings.max_age else math.inf
        self._makes_curves = settings.has_series()
        if ticks.last > now * 1000 + max(timetable.every, _JUMP):
            self._set_back(now)
        # A target that is no tick any more is about a step that nobody measures.
        ticks.targets = [
            one for one in ticks.targets if self._makes_curves and timetable.after(one - 1) == one
        ]
        self._experts.configure(settings.experts or {}, now)
        self._meter.configure(settings, now)
        heard = filter(None, [*self._experts.values.values(), self._meter.readings.latest])
        self._listened = min(max([ticks.last / 1000, *(received for _, received in heard)]), now)
        if ticks.last and min(timetable.after(ticks.last), self._scoring_due()) < moment:
            self._meter.was_away(self._listened, now)
        self._archive.keep(_READINGS_SLOT, self._meter.readings)
        self._next = timetable.after(max(moment - 1, ticks.last)) if settings.outcome else math.inf

    def resume(self, now: float) -> None:
        """Readings may have gone unheard, though no tick was missed. Only a mean can do without a few."""
        is_brief = (now - self._listened) * 1000 <= self._timetable.every * _BRIEF
        if not (is_brief and self._meter.aggregate == "mean"):
            self._meter.readings.unbroken_since = now

    def _set_back(self, now: float) -> None:
        """Rounds made while the clock was ahead are about no real time, so no reading may score them."""
        message = "stream %r: the clock went back from %s; it carries on from now, and repeats no round"
        logging.getLogger("streamlearn").warning(message, self._archive.name, time_id(self._ticks.last))
        while self._ticks.unscored and self._ticks.unscored[-1] > now * 1000:
            self._take(Cancel(time_id(self._ticks.unscored.pop())))
        self._ticks.last = 0
        self._archive.keep(_TICKS_SLOT, self._ticks)

    def restore(self, slot: str, kept: Any) -> None:
        if slot == VALUES_SLOT:
            values = msgspec.convert(kept, Values)
            self._experts.values = values.experts
            self._meter.readings.latest = self._meter.readings.latest or values.reading
        elif slot.startswith(SERIES_SLOT):
            self._experts.series[slot.removeprefix(SERIES_SLOT)] = msgspec.convert(kept, Series)
        elif slot == _READINGS_SLOT:
            self._meter.readings = msgspec.convert(kept, Readings)
        elif slot == _TICKS_SLOT:
            self._ticks = msgspec.convert(kept, Ticks, str_keys=True)

    def forget(self, experts: list[str]) -> None:
        for name in experts:
            self._experts.forget(name)

    def hear(self, expert: str | None, value: Any, now: float, retained: bool) -> None:
        """A value as `Feed.read` gives it. `expert` is None for the outcome."""
        if value is Said.NOTHING:
            return
        if expert is None:
            self._hear_reading(value, now, retained)
        elif value is None:
            self._experts.forget(expert)
        else:
            sent = self._experts.dated(expert, value, self._listened, now) if retained else now
            self._experts.hear(expert, value, sent, self._core.limits)

    def hear_unusable(self, expert: str | None, now: float, retained: bool) -> None:
        """Whatever it meant, the last value is stale. A series is not, since it dates itself."""
        if expert not in self._experts.series:
            self.hear(expert, None, now, retained)

    def _hear_reading(self, value: Any, now: float, retained: bool) -> None:
        if retained:
            self._meter.hear_retained(value, self._listened)
        elif value is None:
            self._meter.end(now)
        else:
            self._core.check_outcome(value)  # an unusable reading must not displace a good one
            self._meter.hear(value, now, self._next_step())
        self._archive.keep(_READINGS_SLOT, self._meter.readings)

    def due(self) -> float:
        return min(self._next, self._scoring_due()) / 1000

    def _scoring_due(self) -> float:
        rounds, targets = self._ticks.unscored, self._ticks.targets
        return min([*map(self._timetable.horizon_of, rounds[:1]), *targets[:1]], default=math.inf)

    def _next_step(self) -> Step | None:
        """The time that the next outcome is about: the last step before its horizon or target."""
        timetable, rounds, targets = self._timetable, self._ticks.unscored, self._ticks.targets
        if targets:
            return timetable.before(targets[0]) / 1000, targets[0] / 1000
        if not rounds or self._makes_curves:
            return None
        start = max(rounds[0], timetable.horizon_of(timetable.before(rounds[0])))
        return start / 1000, timetable.horizon_of(rounds[0]) / 1000

    def step(self) -> Message | None:
        """The one thing that is due first: a round's advice, or an outcome, which may be missing."""
        ticks = self._ticks
        self._archive.keep(_TICKS_SLOT, ticks)
        if ticks.words and self._has_labels():
            tick = min(ticks.words)
            return Message(time_id(tick), ticks.words.pop(tick), cancel=tick not in ticks.unscored)
        if self._scoring_due() <= self._next:
            return self._score()
        tick = ticks.last = int(self._next)
        self._next = self._timetable.after(tick)
        if (past := self._archive.recall(time_id(tick))) and past.advice:  # the clock has been here before
            return None
        ticks.unscored.append(tick)
        return self._curve(tick) if self._makes_curves else self._single(tick)

    def _score(self) -> Message:
        ticks, step = self._ticks, self._next_step()
        self._archive.keep(_READINGS_SLOT, self._meter.readings)
        if step and self._scoring_due() in ticks.targets[:1]:
            return Message(target=time_id(ticks.targets.pop(0)), outcome=self._meter.outcome(step, step[0]))
        tick = ticks.unscored.pop(0)
        # By its horizon a curve has had every outcome that it will get, and is only closed.
        outcome = self._meter.outcome(step, tick / 1000) if step and not self._core.curves else None
        return Message(time_id(tick), outcome=outcome)

    def _single(self, tick: int) -> Message:
        advice = self._experts.fresh_values(tick / 1000 - self._max_age)
        votes = [value for name, value in advice.items() if self._core.settings.votes(name)]
        telling = [value for value in votes if self._has_labels() or not is_word(value)]
        if votes and not telling and self._kind_of(_NUMBERS):
            self._ticks.words = dict([*self._ticks.words.items(), (tick, advice)][-_MOST_WORDY_ROUNDS:])
            detail = 'the experts send words, and the outcome has not; if they are labels, set kind = "label"'
            raise Rejected("no_advice", detail)
        if votes:
            self._ticks.words.clear()
        return Message(time_id(tick), advice, kind=self._kind_of(telling))

    def _curve(self, tick: int) -> Message:
        targets = self._timetable.targets_of(tick)
        advice = self._experts.curves([tick, *targets], self._meter.aggregate, tick / 1000 - self._max_age)
        if advice:
            self._ticks.targets = sorted({*self._ticks.targets, *targets})
        return Message(
            time_id(tick), advice, kind=self._kind_of(_NUMBERS), targets=list(map(time_id, targets))
        )

    def _has_labels(self) -> bool:
        latest = self._meter.readings.latest
        return latest is not None and shows_labels(latest[0])

    def _kind_of(self, advice: Iterable[Any]) -> KindName | None:
        """Numbers, if this advice makes them of a stream that has no kind yet."""
        kind = None if self._core.kind() else measured(advice, possible_kinds(self._core.settings))
        return kind.name if kind else None
