"""Rounds whose advice comes from separate senders: merged until all have spoken, or the deadline."""

from collections import OrderedDict
from math import inf
from typing import Any

from msgspec import Struct

from streamlearn.engine.archive import StreamArchive
from streamlearn.errors import Rejected
from streamlearn.learner.learner import Learner
from streamlearn.learner.panel import check_length
from streamlearn.learner.values import brief, meaning
from streamlearn.messages import Kind, Prediction, RoundId, Value
from streamlearn.settings import StreamSettings, seconds

SLOT = "gathering/"


class Gathering(Struct, gc=False):
    round: RoundId
    started: float
    advice: dict[str, Any]
    kind: Kind | None = None


class Gatherer:
    def __init__(self, learner: Learner, archive: StreamArchive) -> None:
        self._learner = learner
        self._archive = archive
        self.open: OrderedDict[str, Gathering] = OrderedDict()  # oldest first
        self.configure(StreamSettings())

    def configure(self, settings: StreamSettings) -> None:
        wanted = settings.wait_for
        self._names = frozenset(wanted if isinstance(wanted, list) else ())
        self._count = wanted if isinstance(wanted, int) else len(self._names)
        self._deadline = seconds(settings.deadline) if settings.deadline else inf if wanted else 0.0

    def due(self) -> float:
        if len(self.open) > self._learner.limits.open_rounds:
            return -inf
        return next(iter(self.open.values())).started + self._deadline if self.open else inf

    def add(
        self, round: RoundId, advice: dict[str, Any], outcome: Value | None, kind: Kind | None, now: float
    ) -> Prediction | None:
        """Take one sender's advice; return the prediction once there is one."""
        key, learner = str(round), self._learner
        gathering = self.open.get(key)
        if gathering is None:
            past = self._archive.recall(key)
            if past is not None and past.advice is not None:
                if fresh := self._unheard(advice, past.advice):
                    detail = f"{brief(fresh[0])} spoke after the prediction; raise deadline to wait longer"
                    raise Rejected("late", detail)
                return learner.submit(round, past.advice, outcome, kind)
            check_length(key, "the round's id", learner.limits)
            gathering = Gathering(round, now, {})
        elif not gathering.advice.keys().isdisjoint(advice):
            advice = {name: advice[name] for name in self._unheard(advice, gathering.advice)}
            learner.duplicates += not advice
        for name in advice:
            check_length(name, "an expert's name", learner.limits)
        if len(gathering.advice) + len(advice) > learner.limits.experts:
            raise Rejected("too_many_experts", f"more experts than limits.experts = {learner.limits.experts}")
        if outcome is not None:
            learner.submit(round, None, outcome)
        gathering.advice.update(advice)
        gathering.kind = kind or gathering.kind
        self.open[key] = gathering
        if len(gathering.advice) >= self._count and gathering.advice.keys() >= self._names:
            return self.close(key)
        self._archive.keep(SLOT + key, gathering)
        return None

    def close(self, key: str) -> Prediction | None:
        """Predict from those who have spoken."""
        gathering = self.open.pop(key)
        self._archive.keep(SLOT + key, None)
        return self._learner.submit(gathering.round, gathering.advice, None, gathering.kind)

    def _unheard(self, advice: dict[str, Any], heard: dict[str, Any]) -> list[str]:
        """The experts who speak for the first time. What the others said first stands."""
        cased = bool(self._learner.settings.case_sensitive)
        for name in advice.keys() & heard.keys():
            if meaning(advice[name], cased) != meaning(heard[name], cased):
                raise Rejected(
                    "conflict", f"{brief(name)} already advised {brief(heard[name])} for this round"
                )
        return [name for name in advice if name not in heard]
