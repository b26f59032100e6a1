"""A stream of known kind: its combiner, the rounds that wait for an outcome, and the early outcomes.

It trusts that each input is new. The core sees to that, and replaces the model when the stream relearns.
"""

import struct
from collections import OrderedDict
from collections.abc import Mapping
from math import nan
from typing import Any, Self

import msgspec

from streamlearn.compiled.loop import UNSCORED
from streamlearn.errors import Rejected
from streamlearn.kinds import kind_for
from streamlearn.kinds.kind import Certainty
from streamlearn.kinds.values import brief
from streamlearn.learner import open_rounds
from streamlearn.learner.combiner import Combiner
from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.history import History, Trace
from streamlearn.learner.memory import Memory
from streamlearn.learner.method import rule_for
from streamlearn.learner.summary import summarise
from streamlearn.learner.witness import SlotWitness
from streamlearn.messages import Outcomes, Prediction, Rejection, RoundId, Summary
from streamlearn.settings import Learning, Limits, size_in_bytes

# The rounds that wait, oldest first, each on its own. The first byte tells what for.
Rounds = dict[str, bytes]
EARLY = b"e"


class Model:
    curves = False

    def __init__(
        self, stream: str, method: Learning, certainty: Certainty, limits: Limits, lists_weights: bool = False
    ) -> None:
        kind = kind_for(method)
        rule = rule_for(method, kind)
        assert rule is not None
        self.method, self._rule = method, f"{rule.name}/{rule.version}"
        self.kind = kind(stream, method, certainty)
        self.memory = Memory(
            stream, method, rule.for_curves if self.curves else rule, self.kind, lists_weights
        )
        self.combiner = Combiner(self.kind, self.memory, limits)
        self.open: OrderedDict[str, Any] = OrderedDict()  # each has its size in bytes as its length
        self.open_bytes = 0
        self.early: OrderedDict[str, Outcomes] = OrderedDict()
        self.unmatched_outcomes = 0
        self.history: History | None = None
        self.remarks: list[Rejection] = []  # for the caller to take
        self._unknown = self.kind.unknown_outcome
        self._witness: SlotWitness | None = None
        self.limit(limits)

    def limit(self, limits: Limits) -> None:
        self.limits = self.combiner.limits = limits
        self._most_open_bytes = size_in_bytes(limits.open_bytes)

    def take_remarks(self) -> list[Rejection]:
        remarks, self.remarks = self.remarks, []
        return remarks

    def keep_history(self, history: History | None) -> None:
        self.history, self._witness = history, SlotWitness(history, self.combiner) if history else None

    def stage(self, round: RoundId, advice: Mapping[str, Any], outcome: Any) -> Mapping[str, Any]:
        """Vet a round and put it in the combiner's slot; return the usable advice."""
        awake, excuses = self.combiner.vet(advice)
        if outcome is not None:
            self.kind.read_outcome(outcome)  # refuse it before anything changes
        self.combiner.stage(advice, awake)
        for name, (reason, detail) in excuses.items():
            expert = name[: self.limits.name_length]
            self.remarks.append(
                Rejection(reason, f"{detail}; the expert sleeps this round", round, expert, True)
            )
        return awake

    def advise(
        self, key: str, round: RoundId, awake: Mapping[str, Any], outcome: Any, published: Prediction | None
    ) -> Prediction:
        """Predict the staged round, and learn if its outcome is here."""
        code = None if outcome is None else self.kind.read_outcome(outcome)
        if self.early and (early := self.early.pop(key, None)) is not None and code is None:
            code = self.kind.read_outcome(outcome := early)
        if code == self._unknown:
            self._unheard_of(round, outcome)
        if published is None:
            prediction, scored = self.combiner.predict(round, code)
        else:
            prediction, scored = published, self.combiner.predict_as(published, code)
        if code is None:
            self.open[key] = held = self.combiner.hold(len(awake))
            self.open_bytes += len(held)
            if self._witness:
                self._witness.predicted(key)
            if len(self.open) > self.limits.open_rounds or self.open_bytes > self._most_open_bytes:
                self._expire_open()
        elif scored == UNSCORED:
            self._not_scored(round)
        elif self._witness:
            self._witness.scored(round, scored)
        return prediction

    def settle(self, key: str, round: Any, outcome: Any) -> None:
        """Learn from an outcome, or keep it until its advice comes."""
        code = self.kind.read_outcome(outcome)
        if (held := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(held)
            if code == self._unknown:
                self._unheard_of(round, outcome)
            if (scored := self.combiner.learn(held, code)) == UNSCORED:
                self._not_scored(round)
            elif self._witness:
                self._witness.scored(round, scored, key)
        else:
            self._keep_early(key, outcome)

    def _keep_early(self, key: str, outcome: Outcomes) -> None:
        self.early[key] = outcome
        while len(self.early) > self.limits.waiting_outcomes:
            limit = f"waiting_outcomes = {self.limits.waiting_outcomes}"
            self.remarks.append(expired(self.early.popitem(last=False)[0], "its advice", limit))

    def check_outcome(self, given: Entry) -> None:
        self.kind.read_outcome(given.outcome)

    def awaits_outcome(self, key: str, outcome: Any) -> bool:
        """Whether the round is sure to have had none, and can take this one as it is."""
        return key in self.open

    def waits(self, key: str) -> bool:
        return key in self.open or key in self.early

    def pending(self) -> int:
        return len(self.open)

    def cancel(self, key: str) -> None:
        if (held := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(held)
            self.memory.scores.unscored += 1
            self._forget_weights(key)

    def retire(self, names: list[str]) -> None:
        columns, leaving = self.combiner.roster.columns, set(names)
        if not columns.keys().isdisjoint(leaving):
            kept = [column for name, column in columns.items() if name not in leaving]
            self.combiner.keep(kept)
            self.kind.retire(leaving)
            if self.history:
                self.history.keep_columns(kept)

    def replay(self, entry: Entry, as_published: bool = False) -> Prediction | None:
        """Apply a journal's entry. Under other settings than it first met, only what is usable counts.

        One that replaces an outcome does nothing: `Revisions` puts its value in the place of the first.
        """
        prediction, key, outcome = None, key_of(entry), entry.outcome
        if entry.retire:
            self.retire(entry.retire)
        if key is None or entry.replaces is not None:
            return None
        if entry.cancel:
            self.cancel(key)
        try:
            if outcome is not None:
                self.check_outcome(entry)
        except Rejected:
            outcome = None
        if entry.advice is not None and key not in self.open:
            try:
                prediction = self._replay_advice(
                    key, entry, outcome, entry.prediction if as_published else None
                )
            except Rejected as refusal:
                if refusal.reason != "no_advice":
                    raise
        elif outcome is not None and (self.curves or entry.target is None):
            self.settle(key, entry.round, outcome)
        self.remarks.clear()
        return prediction

    def _replay_advice(self, key: str, entry: Any, outcome: Any, published: Prediction | None) -> Prediction:
        awake = self.combiner.stage_usual(entry.advice) or self.stage(key, entry.advice, outcome)
        return self.advise(key, entry.round, awake, outcome, published)

    def hold_again(self, key: str) -> None:
        """Let the combiner's slot stand for this open round."""
        self.open_bytes += len(held := self.combiner.hold_as_it_is()) - len(self.open.get(key, b""))
        self.open[key] = held

    def renew_notes(self, teacher: Self) -> None:
        """Give the open rounds the rule's notes that they have there."""
        for key in self.open:
            self.combiner.renew_notes(self.open[key], teacher.open.get(key))
            self.hold_again(key)

    def waiting_rounds(self) -> Rounds:
        return {**self.open, **{key: EARLY + msgspec.json.encode(one) for key, one in self.early.items()}}

    def restore_round(self, key: str, held: bytes, outdated: bool) -> None:
        if held.startswith(EARLY):
            self.early[key] = msgspec.json.decode(held[len(EARLY) :])
        else:
            self.open[key] = held = self._restored(key, held, outdated)
            self.open_bytes += len(held)

    def _restored(self, key: str, held: bytes, outdated: bool) -> bytes:
        if outdated:
            self.combiner.reopen(held, notes=False)
            return self.combiner.hold_as_it_is()
        if not open_rounds.fits(held, self.memory.rule):
            raise ValueError(f"its open round {key!r} has another size")
        return held

    def explain(self, entry: Entry, awake: Mapping[str, Any]) -> None:
        """Add how the last prediction came about."""
        weights, advice = self.combiner.weights_used(len(awake)), entry.advice or {}
        if len(awake) < len(advice):
            used = iter(struct.unpack(f"{len(awake)}d", weights))
            weights = struct.pack(
                f"{len(advice)}d", *(next(used) if n in awake else nan for n in sorted(advice))
            )
        entry.weights, entry.rule, entry.correction = weights, self._rule, self.combiner.correction[0] or None

    def _unheard_of(self, round: RoundId, outcome: Any) -> None:
        detail = f"no expert has ever advised the outcome {brief(outcome)}; it is scored all the same"
        self.remarks.append(Rejection("unknown_outcome", detail, round, accepted=True))

    def _forget_weights(self, key: str) -> None:
        if self.history:
            self.history.waiting.pop(key, None)

    def _not_scored(self, round: RoundId, key: str = "") -> None:
        self._forget_weights(key or str(round))
        cause = "a percentage of an outcome of 0 is undefined"
        if self.method.loss != "percentage":
            cause = "its experts have all retired"
        self.remarks.append(Rejection("unscored", f"the round is not scored: {cause}", round, accepted=True))

    def sample(self) -> None:
        if self.history and self.memory.scores.rounds >= self.history.due:
            self.history.sample(self.memory)

    def _expire_open(self) -> None:
        limits = self.limits
        while (many := len(self.open) > limits.open_rounds) or self.open_bytes > self._most_open_bytes:
            self.cancel(key := next(iter(self.open)))
            limit = f"open_rounds = {limits.open_rounds}" if many else f"open_bytes = {limits.open_bytes}"
            self.remarks.append(expired(key, "its outcome", limit))

    def trace(self) -> Trace | None:
        experts = self.combiner.roster.names
        return self.history.trace(self.memory, experts, self.kind) if self.history else None

    def summary(self, pending: int | None = None) -> Summary:
        return summarise(self, self.pending() if pending is None else pending)


def expired(key: str, missing: str, limit: str) -> Rejection:
    detail = f"the oldest round is dropped without {missing}: more than limits.{limit} wait"
    return Rejection("expired", detail, key, accepted=True)
