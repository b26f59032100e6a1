"""The learner of a threshold on one number: sort the examples, and cut where the fewest are wrong."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streamlearn.errors import InputError, SettingsError
from streamlearn.messages import Value
from streamlearn.pac.bounds import threshold_epsilon
from streamlearn.pac.columns import Answers, Mask, Rows, read_features, read_outcomes
from streamlearn.pac.estimates import Direction, Estimate, place
from streamlearn.pac.models import COMPARISONS, Comparison, Model, ThresholdModel

_SIGNS = {Direction.AUTO: (1, -1), Direction.ABOVE: (1,), Direction.BELOW: (-1,)}
_BY_SIGN_AND_INCLUSION: dict[tuple[int, bool], Comparison] = {
    (1, True): ">=",
    (1, False): ">",
    (-1, True): "<=",
    (-1, False): "<",
}


@dataclass(frozen=True)
class ThresholdSample:
    """Examples with one known number. `labels` spells the negative, then the positive."""

    method: ClassVar[Literal["compression"]] = "compression"
    noun: ClassVar[str] = "threshold"

    feature: str
    values: NDArray[np.float64]
    positive: Mask
    labels: tuple[Value, Value]
    estimate: Estimate
    direction: Direction

    @classmethod
    def read(
        cls, features: Any, outcomes: Any, estimate: str, direction: str, positive: Value | None
    ) -> Self:
        """The rows of a one-column table that have both a number and an outcome."""
        for name, given, choices in (("estimate", estimate, Estimate), ("direction", direction, Direction)):
            if given not in list(choices):
                raise SettingsError(f"{name} must be one of {', '.join(choices)}, not {given!r}")
        column, *others = read_features(features)
        if others:
            raise InputError(f"a threshold reads one feature, and there are {len(others) + 1}; choose one")
        known = read_outcomes(outcomes, len(column.codes), positive)
        values = column.numbers()[known.rows]
        usable = ~np.isnan(values)
        if not usable.any():
            raise InputError(f"no row has both an outcome and a number in column {column.name!r}")
        return cls(
            column.name,
            values[usable],
            known.positive[usable],
            known.labels,
            Estimate(estimate),
            Direction(direction),
        )

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows], positive=self.positive[rows])

    def epsilon(self, delta: float) -> float:
        return threshold_epsilon(len(self), delta)

    def fit_exactly(self) -> Model | None:
        return None if self.errors(self._best) else self._best

    def fit_loosely(self) -> Model:
        return self._best

    def errors(self, model: Model) -> int:
        assert isinstance(model, ThresholdModel)
        return apply_threshold(model, self.values).errors(self.positive, self.labels)

    @cached_property
    def _best(self) -> ThresholdModel:
        return min((self._cut(sign) for sign in _SIGNS[self.direction]), key=self.errors)

    def _cut(self, sign: int) -> ThresholdModel:
        """The best threshold with positives above it, after multiplying the numbers by `sign`."""
        distinct, codes = np.unique(sign * self.values, return_inverse=True)
        # Moving the cut past a value gets its positives wrong and its negatives right.
        changes = np.bincount(codes, weights=np.where(self.positive, 1, -1))
        cut = int(np.concatenate(([0], np.cumsum(changes))).argmin())
        default, positive = self.labels
        if 0 < cut < len(distinct):
            threshold, inclusive = place(self.estimate, float(distinct[cut - 1]), float(distinct[cut]))
        else:
            # No cut beats one answer for every number.
            threshold, inclusive = 0.0, True
            default = positive = self.labels[cut == 0]
        return ThresholdModel(
            columns=(self.feature,),
            feature=self.feature,
            comparison=_BY_SIGN_AND_INCLUSION[sign, inclusive],
            threshold=sign * threshold + 0.0,  # adding zero turns -0.0 into 0.0
            positive=positive,
            default=default,
        )


def apply_threshold(model: ThresholdModel, values: NDArray[np.float64]) -> Answers:
    is_positive = COMPARISONS[model.comparison](values, model.threshold)
    return Answers([model.default, model.positive], is_positive.astype(np.intp))
