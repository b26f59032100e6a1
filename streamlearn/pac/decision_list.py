"""The greedy learner of decision lists (Rivest 1987).

Take a rule that is right on every remaining example it covers, drop those examples, and repeat until the
rest share a label. Counts are kept for each condition and lowered as examples are dropped. Each example is
dropped once, so the work is examples times features, plus the features for each rule chosen.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.messages import Value
from streamlearn.pac.bounds import decision_list_epsilon
from streamlearn.pac.columns import Answers, Column, Mask, Rows, read_features, read_outcomes
from streamlearn.pac.conditions import Conditions, count, pack
from streamlearn.pac.models import DecisionListModel, Model, Rule

Counts = NDArray[np.int64]


class _Step(NamedTuple):
    """A rule, and how the list would do if it ended after it."""

    rule: Rule
    default: Value
    errors: int


class ListSample:
    """Examples with boolean or categorical features. `labels` spells the negative, then the positive."""

    method: Final = "counting"
    noun: Final = "decision list"

    def __init__(self, columns: Sequence[Column], positive: Mask, labels: tuple[Value, Value]) -> None:
        self._columns, self._positive, self.labels = columns, positive, labels

    @classmethod
    def read(cls, features: Any, outcomes: Any) -> Self:
        """The rows of a table that have an outcome."""
        columns = read_features(features)
        examples = len(columns[0].codes)
        known = read_outcomes(outcomes, examples)
        if len(known.rows) < examples:
            columns = [column.take(known.rows) for column in columns]
        return cls(columns, known.positive, known.labels)

    def __len__(self) -> int:
        return len(self._positive)

    def take(self, rows: Rows) -> Self:
        return type(self)([column.take(rows) for column in self._columns], self._positive[rows], self.labels)

    def epsilon(self, delta: float) -> float:
        features = [condition for condition in self._candidates.conditions if condition.holds]
        return decision_list_epsilon(
            len(self),
            delta,
            features=len(features),
            unknowns=bool(self._candidates.with_unknowns),
            columns=len(self._columns),
            categories=sum(feature.equals is not None for feature in features),
        )

    def fit_exactly(self) -> Model | None:
        steps = self._grow(_coverage_if_faultless)
        errors = steps[-1].errors if steps else self._constant_errors()
        return None if errors else self._model(steps)

    def fit_loosely(self) -> Model:
        steps = self._grow(_assured_accuracy)
        # The last rules fit noise: keep those that save more errors than it costs to name them.
        cost = math.log(2 * len(self._candidates.conditions)) / 2
        errors = [self._constant_errors(), *(step.errors for step in steps)]
        length = min(range(len(errors)), key=lambda length: errors[length] + cost * length)
        return self._model(steps[:length])

    def errors(self, model: Model) -> int:
        assert isinstance(model, DecisionListModel)
        return apply_list(model, self._columns).errors(self._positive, self.labels)

    @cached_property
    def _candidates(self) -> Conditions:
        return Conditions(self._columns)

    def _constant_errors(self) -> int:
        positives = int(np.count_nonzero(self._positive))
        return min(positives, len(self) - positives)

    def _grow(self, merit: Callable[[Counts, Counts], NDArray[Any]]) -> list[_Step]:
        """Append the rule of most merit, until the rest share a label or no rule has any."""
        candidates = self._candidates
        remaining = [pack(~self._positive), pack(self._positive)]
        left = [count(rows) for rows in remaining]
        covered = np.array([candidates.counts(rows) for rows in remaining])  # labels by conditions
        steps: list[_Step] = []
        errors = 0
        while min(left):
            merits = merit(covered, covered[::-1])
            index, label = divmod(int(merits.T.argmax()), 2)
            if merits[label, index] <= 0:
                break
            errors += int(covered[1 - label, index])
            for side, rows in enumerate(remaining):
                dropped = rows & candidates.cover(index)
                rows ^= dropped
                left[side] -= int(covered[side, index])
                covered[side] -= candidates.counts(dropped)
            rule = Rule(**candidates.conditions[index]._asdict(), answer=self.labels[label])
            steps.append(_Step(rule, self.labels[left[1] > left[0]], errors + min(left)))
        return steps

    def _model(self, steps: list[_Step]) -> Model:
        default = steps[-1].default if steps else self.labels[bool(self._positive.mean() > 0.5)]
        rules = [step.rule for step in steps]
        while rules and rules[-1].answer == default:
            rules.pop()
        return DecisionListModel(
            columns=tuple(column.name for column in self._columns),
            rules=tuple(rules),
            default=default,
            may_be_unknown=tuple(sorted(self._candidates.with_unknowns & {rule.feature for rule in rules})),
        )


def apply_list(model: DecisionListModel, columns: Sequence[Column]) -> Answers:
    by_name = {column.name: column for column in columns}
    chosen = np.full(len(columns[0].codes), len(model.rules), dtype=np.intp)
    undecided = np.arange(len(chosen))
    for position, rule in enumerate(model.rules):
        fires = by_name[rule.feature].take(undecided).where(rule.test)
        chosen[undecided[fires]] = position
        undecided = undecided[~fires]
    return Answers([*(rule.answer for rule in model.rules), model.default], chosen)


def _coverage_if_faultless(right: Counts, wrong: Counts) -> Counts:
    return np.where(wrong == 0, right, 0)


def _assured_accuracy(right: Counts, wrong: Counts) -> NDArray[np.float64]:
    """The low end of Wilson's interval at two standard errors, so that a lucky few examples do not win."""
    covered = np.maximum(right + wrong, 1)
    lowest: NDArray[np.float64] = (right + 2 - 2 * np.sqrt(right * wrong / covered + 1)) / (covered + 4)
    return lowest
