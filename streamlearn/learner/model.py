"""A stream of known kind: its combiner, the rounds that wait for an outcome, and the early outcomes.

It trusts that each input is new. The core sees to that, and replaces the model when the stream relearns.
"""

import struct
from collections import OrderedDict
from collections.abc import Callable, Mapping
from math import inf, nan
from typing import Any

import numpy as np

from streamlearn.compiled.loop import UNSCORED
from streamlearn.errors import Rejected
from streamlearn.kinds import kind_for
from streamlearn.kinds.kind import Certainty
from streamlearn.learner.combiner import Combiner
from streamlearn.learner.events import Entry
from streamlearn.learner.history import History, Trace
from streamlearn.learner.memory import Memory
from streamlearn.learner.method import rule_for
from streamlearn.messages import ExpertSummary, Prediction, Rejection, RoundId, Summary, Value
from streamlearn.settings import Learning, Limits, size_in_bytes


class Model:
    def __init__(
        self, stream: str, method: Learning, certainty: Certainty, limits: Limits, lists_weights: bool = False
    ) -> None:
        kind = kind_for(method)
        rule = rule_for(method, kind)
        assert rule is not None
        self.method, self._rule = method, f"{rule.name}/{rule.version}"
        self.kind = kind(stream, method, certainty)
        self.memory = Memory(stream, method, rule, self.kind, lists_weights)
        self.combiner = Combiner(self.kind, self.memory, limits)
        self.open: OrderedDict[str, bytes] = OrderedDict()
        self.open_bytes = 0
        self.early: OrderedDict[str, Value] = OrderedDict()
        self.history: History | None = None
        self.remarks: list[Rejection] = []  # for the caller to take
        self._sample_at = inf
        self.limit(limits)

    def limit(self, limits: Limits) -> None:
        self.limits = self.combiner.limits = limits
        self._most_open_bytes = size_in_bytes(limits.open_bytes)

    def keep_history(self, history: History | None) -> None:
        self.history, self._sample_at = history, history.due if history else inf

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

    def advise(self, key: str, round: RoundId, awake: Mapping[str, Any], outcome: Any) -> Prediction:
        """Predict the staged round, and learn if its outcome is here."""
        code = None if outcome is None else self.kind.read_outcome(outcome)
        if self.early and (early := self.early.pop(key, None)) is not None and code is None:
            code = self.kind.read_outcome(early)
        prediction, scored = self.combiner.predict(round, code)
        if code is None:
            self.open[key] = held = self.combiner.hold(len(awake))
            self.open_bytes += len(held)
            if len(self.open) > self.limits.open_rounds or self.open_bytes > self._most_open_bytes:
                self._expire_open()
        elif not 0 <= scored < self._sample_at:
            self._after_scoring(round, scored)
        return prediction

    def settle(self, key: str, round: RoundId, outcome: Value) -> None:
        """Learn from an outcome, or keep it until its advice comes."""
        code = self.kind.read_outcome(outcome)
        if (held := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(held)
            if not 0 <= (scored := self.combiner.learn(held, code)) < self._sample_at:
                self._after_scoring(round, scored)
            return
        self.early[key] = outcome
        while len(self.early) > self.limits.waiting_outcomes:
            limit = f"waiting_outcomes = {self.limits.waiting_outcomes}"
            self.remarks.append(expired(self.early.popitem(last=False)[0], "its advice", limit))

    def cancel(self, key: str) -> None:
        if (held := self.open.pop(key, None)) is not None:
            self.open_bytes -= len(held)
            self.memory.scores.unscored += 1

    def retire(self, names: list[str]) -> None:
        columns, leaving = self.combiner.roster.columns, set(names)
        if not columns.keys().isdisjoint(leaving):
            kept = [column for name, column in columns.items() if name not in leaving]
            self.combiner.keep(kept)
            self.kind.retire(leaving)
            if self.history:
                self.history.keep_columns(kept)

    def replay(self, entry: Entry, as_published: bool = False) -> Prediction | None:
        """Apply a journal's entry. Under other settings than it first met, only what is usable counts."""
        prediction, key, outcome = None, str(entry.round), entry.outcome
        if entry.retire:
            self.retire(entry.retire)
        if entry.round is None:
            return None
        if entry.cancel:
            self.cancel(key)
        try:
            if outcome is not None:
                self.kind.read_outcome(outcome)
        except Rejected:
            outcome = None
        if entry.advice is not None and key not in self.open:
            try:
                awake = self.combiner.stage_usual(entry.advice) or self.stage(key, entry.advice, outcome)
            except Rejected as refusal:
                if refusal.reason != "no_advice":
                    raise
                return None
            if as_published and entry.prediction:
                early = self.early.pop(key, None)
                self.advise(key, entry.round, awake, None)
                self.kind.republish(entry.prediction, self.combiner.window.slots)
                self.hold_again(key)
                outcome = early if outcome is None else outcome
            else:
                prediction, outcome = self.advise(key, entry.round, awake, outcome), None
        if outcome is not None:
            self.settle(key, entry.round, outcome)
        self.remarks.clear()
        return prediction

    def hold_again(self, key: str) -> None:
        """Let the combiner's slot stand for this open round."""
        held = self.combiner.hold(int(np.count_nonzero(~np.isnan(self.combiner.window.slots.advice[0]))))
        self.open_bytes += len(held) - len(self.open.get(key, b""))
        self.open[key] = held

    def explain(self, entry: Entry, awake: Mapping[str, Any]) -> None:
        """Add how the last prediction came about."""
        weights, advice = self.combiner.weights_used(len(awake)), entry.advice or {}
        if len(awake) < len(advice):
            used = iter(struct.unpack(f"{len(awake)}d", weights))
            weights = struct.pack(
                f"{len(advice)}d", *(next(used) if n in awake else nan for n in sorted(advice))
            )
        entry.weights, entry.rule, entry.correction = weights, self._rule, self.combiner.correction[0] or None

    def _after_scoring(self, round: RoundId, scored: int) -> None:
        if scored != UNSCORED:
            self.sample()
            return
        cause = "a percentage of an outcome of 0 is undefined"
        if self.method.loss != "percentage":
            cause = "its experts have all retired"
        self.remarks.append(Rejection("unscored", f"the round is not scored: {cause}", round, accepted=True))

    def sample(self) -> None:
        if self.history and self.memory.scores.rounds >= self.history.due:
            self.history.sample(self.memory)
            self._sample_at = self.history.due

    def _expire_open(self) -> None:
        limits = self.limits
        while (many := len(self.open) > limits.open_rounds) or self.open_bytes > self._most_open_bytes:
            self.cancel(key := next(iter(self.open)))
            limit = f"open_rounds = {limits.open_rounds}" if many else f"open_bytes = {limits.open_bytes}"
            self.remarks.append(expired(key, "its outcome", limit))

    def trace(self) -> Trace | None:
        experts = self.combiner.roster.names
        return self.history.trace(self.memory, experts, self.kind.names()) if self.history else None

    def summary(self, pending: int | None = None) -> Summary:
        memory, scores, names = self.memory, self.memory.scores, self.combiner.roster.names
        count: Callable[[float], float] = int if self.kind.counts_mistakes else float
        columns = memory.weights(), scores.expert_rounds, scores.expert_loss, scores.expert_regret
        weights, rounds, losses, regrets = (column.tolist() for column in columns)
        figures, more = self.kind.figures(memory.round, memory.experts)
        usual = zip(weights, map(int, rounds), map(count, losses), regrets, strict=False)
        standings = (ExpertSummary(*first, *rest) for first, rest in zip(usual, more, strict=True))
        regret, bound = memory.regret_and_bound()
        return Summary(
            kind=self.kind.name,
            rule=self.method.rule,
            loss_name=self.method.loss,
            rounds=int(scores.rounds),
            pending=len(self.open) if pending is None else pending,
            unscored=int(scores.unscored),
            unknown_outcomes=int(scores.unknown_outcomes),
            loss=count(scores.loss),
            expected_loss=scores.expected_loss,
            baseline_loss=scores.baseline_loss,
            regret=regret,
            regret_bound=bound,
            experts=dict(zip(names, standings, strict=True)),
            worst_loss=scores.worst_loss,
            coverage=self.kind.calibration(memory.round).coverage,
            **figures,
        )


def expired(key: str, missing: str, limit: str) -> Rejection:
    detail = f"the oldest round is dropped without {missing}: more than limits.{limit} wait"
    return Rejection("expired", detail, key, accepted=True)
