"""A model's shadows: what they said in the rounds that are not scored yet, and their records."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from streamlearn.compiled import Floats
from streamlearn.kinds.kind import Kind
from streamlearn.learner.shadows.advantage import Differences
from streamlearn.messages import ExpertSummary
from streamlearn.settings import Limits, size_in_bytes

if TYPE_CHECKING:
    from streamlearn.learner.model.combiner import Combiner


class Record(Struct, gc=False):
    first_round: str
    sums: list[float]  # of what the kind's `score_shadow` gives, which starts with the loss
    differences: Differences

    @property
    def rounds(self) -> int:
        return self.differences.rounds

    @property
    def loss(self) -> float:
        return self.sums[0] if self.sums else 0.0

    def add_all(self, our_losses: Floats, scores: tuple[Floats, ...]) -> None:
        """To the same bits as one by one."""
        for difference in (our_losses - scores[0]).tolist():
            self.differences.add(difference)
        before = self.sums or [0.0] * len(scores)
        self.sums = np.column_stack([before, scores]).cumsum(axis=1)[:, -1].tolist()

    def summary(self, kind: Kind) -> ExpertSummary:
        loss, differences = int(self.loss) if kind.counts_mistakes else self.loss, self.differences
        figures: Any = kind.shadow_figures(self.rounds, self.sums[1:])
        advantage = differences.advantage(kind.surprise)
        usual = ExpertSummary(0.0, self.rounds, loss, differences.total, *figures)
        return replace(usual, shadow=True, advantage=advantage)


class Said(Struct, gc=False, array_like=True):
    value: Any
    targets: list[str] | None  # the keys of those that came with its curve
    size: int  # about its bytes

    def at(self, step: int, target: str | None) -> Any:
        if self.targets is not None and self.targets[step : step + 1] != [target]:
            step = self.targets.index(target) if target in self.targets else len(self.targets)
        return self.value[step] if type(self.value) is list and step < len(self.value) else None


SavedShadows = tuple[dict[str, Record], dict[str, dict[str, Said]]]


class Shadows:
    def __init__(self, saved: SavedShadows | None = None) -> None:
        self.records, waiting = saved or ({}, {})
        self.waiting = OrderedDict(waiting)  # by round, oldest first
        self._bytes = sum(one.size for said in waiting.values() for one in said.values())

    def save(self) -> SavedShadows | None:
        return (self.records, dict(self.waiting)) if self.records else None

    def enrol(self, name: str, key: str) -> None:
        if name not in self.records:
            self.records[name] = Record(key, [], Differences())

    def hear(self, key: str, advice: Mapping[str, Any], targets: list[str] | None) -> None:
        said = self.waiting.setdefault(key, {})
        for name, value in advice.items():
            self.enrol(name, key)
            size = len(repr(value)) + sum(map(len, targets or ()))
            self._bytes += size - (said[name].size if name in said else 0)
            said[name] = Said(value, targets, size)

    def overflow(self, limits: Limits) -> Iterator[str]:
        """Forget the oldest rounds past the limits. There is room for as many again as may be open."""
        while len(self.waiting) > 2 * limits.open_rounds or self._bytes > size_in_bytes(limits.open_bytes):
            self.forget(key := next(iter(self.waiting)))
            yield key

    def forget(self, key: str) -> dict[str, Said]:
        said = self.waiting.pop(key, {})
        self._bytes -= sum(one.size for one in said.values())
        return said

    def remove(self, names: Collection[str]) -> dict[str, Record]:
        removed = {name: self.records.pop(name) for name in sorted(self.records.keys() & names)}
        for said in self.waiting.values() if removed else ():
            self._bytes -= sum(said.pop(name).size for name in said.keys() & removed)
        return removed

    def seat(self, combiner: "Combiner", names: Collection[str]) -> None:
        """Make voters of them, with their records as their scores."""
        promoted = self.remove(names)
        if newcomers := [name for name in promoted if name not in combiner.roster.columns]:
            combiner.seat(newcomers)
        for name, record in promoted.items():
            column, scores = combiner.roster.columns[name], combiner.memory.scores
            scores.expert_rounds[column] += record.rounds
            scores.expert_loss[column] += record.loss
            scores.expert_regret[column] += record.differences.total
            scores.expert_drift[column] += record.differences.total  # no theorem covers those rounds
            combiner.kind.credit(combiner.memory.round, column, record.sums[1:])

    def summaries(self, kind: Kind) -> dict[str, ExpertSummary]:
        return {name: self.records[name].summary(kind) for name in sorted(self.records)}

    def score_slot(self, combiner: "Combiner", advice: Mapping[str, Any], outcome: Any) -> None:
        """Score the round that the combiner has just learnt from. Whoever voted in it is scored already."""
        slot, seats, memory = combiner.window.slots, combiner.roster.columns, combiner.memory
        if not seats.keys().isdisjoint(advice):
            votes = slot.advice[0]
            advice = {
                n: one for n, one in advice.items() if n not in seats or votes[seats[n]] != votes[seats[n]]
            }
        published = slot.prediction, slot.forecast, slot.outcome, memory.rule.draws
        self.score(combiner.kind, memory.round, published, advice, outcome)

    def score(self, kind: Kind, round: Any, published: Any, advice: Mapping[str, Any], outcome: Any) -> None:
        for name, value in advice.items():
            if (said := kind.read(value)) is not None and (scores := kind.score_shadow(round, said, outcome)):
                record = self.records[name]
                record.differences.add(float(kind.expected_loss(round, *published) - scores[0]))
                record.sums = [float(a + b) for a, b in zip_longest(record.sums, scores, fillvalue=0.0)]
