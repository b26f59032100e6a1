"""The book of rounds: a model, the rounds that wait for an outcome, and the outcomes that wait for advice.

It trusts that each input is new. `Learner` sees to that, and replaces the book when a stream relearns.
"""

import struct
from collections import OrderedDict
from collections.abc import Callable, Mapping
from math import nan
from typing import Any

from streamlearn.errors import Rejected
from streamlearn.learner.history import History
from streamlearn.learner.journal import Entry
from streamlearn.learner.model import Model, OpenRound
from streamlearn.messages import Prediction, Rejection, RoundId, Value
from streamlearn.rules.layout import ROUNDS, UNSCORED
from streamlearn.settings import Limits

Notify = Callable[[Rejection], None]


def ignore(_: Rejection) -> None:
    pass


class Book:
    def __init__(self, model: Model, limits: Limits, history: History | None) -> None:
        self.model = model
        self.limits = limits
        self.history = history
        self.notify: Notify = ignore
        self.open: OrderedDict[str, OpenRound] = OrderedDict()
        self.waiting: OrderedDict[str, Value] = OrderedDict()
        self._awake: Mapping[str, Any] = {}

    def advise(
        self,
        key: str,
        round: RoundId,
        advice: Mapping[str, Any],
        outcome: Any,
        staged: Mapping[str, Any] | None,
    ) -> Prediction:
        """Predict, and learn if the outcome is here. `staged` is what `Model.stage_usual` returned."""
        model = self.model
        awake = staged or self.stage(round, advice, outcome)
        code = None if outcome is None else model.read_outcome(outcome)
        if self.waiting and (early := self.waiting.pop(key, None)) is not None and code is None:
            code = model.read_outcome(early)
        self._awake = awake
        unscored = model.head[UNSCORED]
        prediction = model.predict(round, code)
        if code is not None:
            if model.head[UNSCORED] != unscored or (self.history and model.head[ROUNDS] >= self.history.due):
                self._scored(round, unscored)
        else:
            self.open[key] = model.hold(len(awake))
            if len(self.open) > self.limits.open_rounds:
                self._expire(self.open, "open_rounds", "its outcome")
        return prediction

    def stage(self, round: RoundId, advice: Mapping[str, Any], outcome: Any) -> Mapping[str, Any]:
        """Vet a round and put it in the model's window; return the usable advice."""
        awake = self.model.panel.vet(advice)
        if outcome is not None:
            self.model.read_outcome(outcome)  # refuse it before anything changes
        self.model.stage(advice, awake)
        if len(awake) < len(advice):
            self._report_unusable(round, advice, awake)
        return awake

    def settle(self, key: str, round: RoundId, outcome: Value) -> None:
        """Learn from an outcome, or keep it until its advice comes."""
        model = self.model
        code = model.read_outcome(outcome)
        held = self.open.pop(key, None)
        if held is not None:
            unscored = model.head[UNSCORED]
            model.learn(held, code)
            if model.head[UNSCORED] != unscored or (self.history and model.head[ROUNDS] >= self.history.due):
                self._scored(round, unscored)
        else:
            self.waiting[key] = outcome
            if len(self.waiting) > self.limits.waiting_outcomes:
                self._expire(self.waiting, "waiting_outcomes", "its advice")

    def cancel(self, key: str) -> None:
        if self.open.pop(key, None):
            self.model.head[UNSCORED] += 1

    def retire(self, names: list[str]) -> None:
        if not self.model.panel.columns.keys().isdisjoint(names):
            kept = self.model.retire(names, self.open)
            if self.history:
                self.history.keep_columns(kept)

    def replay(self, entry: Entry) -> Prediction | None:
        """Apply a journal's entry. Under other settings than it first met, only what is usable counts."""
        if entry.retire:
            self.retire(entry.retire)
        if entry.round is None:
            return None
        key, outcome = str(entry.round), entry.outcome
        if entry.cancel:
            self.cancel(key)
        try:
            if outcome is not None:
                self.model.read_outcome(outcome)
        except Rejected:
            outcome = None
        if entry.advice is not None and key not in self.open:
            try:
                return self.advise(
                    key, entry.round, entry.advice, outcome, self.model.stage_usual(entry.advice)
                )
            except Rejected as refusal:
                if refusal.reason != "no_advice":
                    raise
        elif outcome is not None:
            self.settle(key, entry.round, outcome)
        return None

    def weights_used(self, advice: Mapping[str, Any]) -> bytes:
        """The weights behind the last prediction, as `Entry.weights`."""
        weights = self.model.weights_used(len(self._awake))
        if len(self._awake) == len(advice):
            return weights
        awake = iter(struct.unpack(f"{len(self._awake)}d", weights))
        return struct.pack(
            f"{len(advice)}d", *(next(awake) if n in self._awake else nan for n in sorted(advice))
        )

    def _scored(self, round: RoundId, unscored_before: float) -> None:
        head = self.model.head
        if head[UNSCORED] != unscored_before:
            cause = "a percentage of an outcome of 0 is undefined"
            if self.model.recipe.loss != "percentage":
                cause = "its experts have all retired"
            self.notify(Rejection("unscored", f"the round is not scored: {cause}", round, accepted=True))
        elif self.history is not None and head[ROUNDS] >= self.history.due:
            self.history.sample(self.model)

    def _report_unusable(self, round: RoundId, advice: Mapping[str, Any], awake: Mapping[str, Any]) -> None:
        for name, value in advice.items():
            if value is not None and name not in awake:
                detail = f"{self.model.panel.complaint(value)}; the expert sleeps this round"
                self.notify(Rejection("unusable_value", detail, round, name[: self.limits.name_length], True))

    def _expire(self, rounds: OrderedDict[str, Any], limit: str, missing: str) -> None:
        most = getattr(self.limits, limit)
        while len(rounds) > most:
            key, _ = rounds.popitem(last=False)
            self.model.head[UNSCORED] += rounds is self.open
            detail = f"the oldest round is dropped without {missing}: more than limits.{limit} = {most} wait"
            self.notify(Rejection("expired", detail, key, accepted=True))
