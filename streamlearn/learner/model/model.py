"""A stream of known kind: its combiner, the rounds that wait for an outcome, and the early outcomes.

It trusts that each input is new. The core sees to that, and replaces the model when the stream relearns.
"""

import struct
from collections import OrderedDict
from collections.abc import Mapping
from math import nan
from typing import Any, Self

import msgspec

from streamlearn.compiled import Floats
from streamlearn.compiled.loop import UNSCORED
from streamlearn.errors import Rejected
from streamlearn.kinds import kind_for
from streamlearn.kinds.kind import Certainty
from streamlearn.kinds.values import brief
from streamlearn.learner.events import Entry, key_of
from streamlearn.learner.history.history import History, Trace
from streamlearn.learner.history.witness import SlotWitness
from streamlearn.learner.model import open_rounds
from streamlearn.learner.model.combiner import Combiner
from streamlearn.learner.model.memory import Memory
from streamlearn.learner.model.method import rule_for
from streamlearn.learner.model.summary import summarise
from streamlearn.learner.shadows.records import Shadows
from streamlearn.learner.targets import target_key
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
        self.method, self.rule_version = method, f"{rule.name}/{rule.version}"
        self.kind = kind(stream, method, certainty)
        self.memory = Memory(
            stream, method, rule.for_curves if self.curves else rule, self.kind, lists_weights
        )
        self.combiner = Combiner(self.kind, self.memory, limits)
        self.open: OrderedDict[str, Any] = OrderedDict()  # each has its size in bytes as its length
        self.open_bytes = 0
        self.early: OrderedDict[str, Outcomes] = OrderedDict()
        self.unmatched_outcomes = 0
        self.shadows = Shadows()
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
            self.keep_open(key, len(awake))
            if self._witness:
                self._witness.predicted(key)
            if len(self.open) > self.limits.open_rounds or self.open_bytes > self._most_open_bytes:
                self._expire_open()
            return prediction
        if scored == UNSCORED:
            self.not_scored(round)
        elif self._witness:
            self._witness.scored(round, scored)
        if self.shadows.waiting:
            self._score_shadows(key, outcome, scored)
        return prediction

    def keep_open(self, key: str, speaking: int) -> None:
        """The round in the combiner's slot."""
        self.open[key] = held = self.combiner.hold(speaking)
        self.open_bytes += len(held)

    def settle(self, key: str, round: Any, outcome: Any) -> None:
        """Learn from an outcome, or keep it until its advice comes."""
        code = self.kind.read_outcome(outcome)
        if (held := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(held)
            if code == self._unknown:
                self._unheard_of(round, outcome)
            if (scored := self.combiner.learn(held, code)) == UNSCORED:
                self.not_scored(round)
            elif self._witness:
                self._witness.scored(round, scored, key)
            if self.shadows.waiting:
                self._score_shadows(key, outcome, scored)
        else:
            self._keep_early(key, outcome)

    def hear_shadows(self, key: str, entry: Entry) -> None:
        if not entry.shadow:
            return
        targets = [*map(target_key, entry.shadow_targets)] if entry.shadow_targets else None
        self.shadows.hear(key, entry.shadow, targets)
        for name, value in entry.shadow.items():
            if detail := self._shadow_complaint(value):
                self.remarks.append(Rejection("unusable_value", detail, entry.round, name, accepted=True))
        for dropped in self.shadows.overflow(self.limits):
            self.remarks.append(expired(dropped, "scoring its shadows", "open_rounds or open_bytes"))

    def _shadow_complaint(self, value: Any) -> str | None:
        return self.kind.shadow_complaint(value)

    def _score_shadows(self, key: str, outcome: Any, scored: int) -> None:
        if (said := self.shadows.forget(key)) and scored != UNSCORED:
            self.shadows.score_slot(self.combiner, {name: one.value for name, one in said.items()}, outcome)

    def is_decided(self, key: str, predicted: bool) -> bool:
        """Whether the round has had an outcome, or will never have one."""
        return key in self.early or (predicted and key not in self.open)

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
        self.shadows.forget(key)

    def retire(self, names: list[str]) -> None:
        self.shadows.remove(names)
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
        if entry.promote:
            self.shadows.seat(self.combiner, entry.promote)
        if key is None or entry.replaces is not None:
            return None
        if entry.cancel:
            self.cancel(key)
        if entry.shadow:
            self.hear_shadows(key, entry)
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
            weights = with_sleepers(weights, advice, awake)
        entry.weights = weights
        entry.rule = self.rule_version
        entry.correction = self.combiner.correction[0] or None

    def _unheard_of(self, round: RoundId, outcome: Any) -> None:
        detail = f"no expert has ever advised the outcome {brief(outcome)}; it is scored all the same"
        self.remarks.append(Rejection("unknown_outcome", detail, round, accepted=True))

    def _forget_weights(self, key: str) -> None:
        if self.history:
            self.history.waiting.pop(key, None)

    def not_scored(self, round: RoundId, key: str = "") -> None:
        self._forget_weights(key or str(round))
        cause = "a percentage of an outcome of 0 is undefined"
        if self.method.loss != "percentage":
            cause = "its experts have all retired"
        self.remarks.append(Rejection("unscored", f"the round is not scored: {cause}", round, accepted=True))

    def sample(self) -> None:
        if self.history and self.memory.scores.rounds >= self.history.due:
            self.history.sample(self.memory)

    def has_room_for(self, rounds: int) -> bool:
        """Whether so many more can be open at once, whoever is awake in them."""
        size = self.open_bytes + rounds * (len(self.combiner.header()) + len(self.combiner.row))
        return len(self.open) + rounds <= self.limits.open_rounds and size <= self._most_open_bytes

    def _expire_open(self) -> None:
        limits = self.limits
        while (many := len(self.open) > limits.open_rounds) or self.open_bytes > self._most_open_bytes:
            self.cancel(key := next(iter(self.open)))
            limit = f"open_rounds = {limits.open_rounds}" if many else f"open_bytes = {limits.open_bytes}"
            self.remarks.append(expired(key, "its outcome", limit))

    def trace(self) -> Trace | None:
        experts = self.combiner.roster.names
        return self.history.trace(self.memory, experts, self.kind) if self.history else None

    def weights(self) -> Floats:
        """An expert that has become a shadow keeps its seat, asleep."""
        seats = self.combiner.roster.columns
        return self.memory.weights([seats[name] for name in self.shadows.records if name in seats])

    def summary(self, pending: int | None = None) -> Summary:
        return summarise(self, self.pending() if pending is None else pending)


def with_sleepers(weights: bytes, advice: Mapping[str, Any], awake: Mapping[str, Any]) -> bytes:
    """The weights of those awake, as an entry has them."""
    used = iter(struct.unpack(f"{len(awake)}d", weights))
    return struct.pack(f"{len(advice)}d", *(next(used) if name in awake else nan for name in sorted(advice)))


def expired(key: str, missing: str, limit: str) -> Rejection:
    detail = f"the oldest round is dropped without {missing}: more than limits.{limit} wait"
    return Rejection("expired", detail, key, accepted=True)
