"""Number streams: the forecast is a weighted mean."""

import struct
from contextlib import suppress
from math import hypot, nan, sqrt
from typing import Any, ClassVar

import numpy as np

from streamlearn.compiled import EXPERTS, Fields, Floats, array, compiled, group, scalar, wide
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import ODD, Cells
from streamlearn.compiled.loop import Slot
from streamlearn.errors import Rejected
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.kind import Chart, Kind, Packer, Verdict
from streamlearn.kinds.values import BOOLEAN_TYPES, as_label, as_number
from streamlearn.messages import LARGEST, KindName, Prediction, RoundId
from streamlearn.rules.losses import SMALLEST_PERCENTAGE_BASE, Loss, number_loss, number_shape, number_slope
from streamlearn.rules.pooling import mix
from streamlearn.rules.rule import Round
from streamlearn.settings import Learning

_ROUND_NUMBER = bytes(6)


class Errors(Fields):
    """Sums of errors, of their sizes and of their squares, whatever the loss."""

    ours: Floats = array(3)
    baseline: Floats = array(3)
    experts: Floats = array(3, EXPERTS)
    # The rounds that were scored before the store kept these:
    rounds_before: float = scalar()
    expert_rounds_before: Floats = array(EXPERTS)


class NumberRound(Round):
    errors: Errors = group(Errors)


@compiled
def add_error(sums: Floats, error: float) -> None:
    sums[0] += error
    sums[1] += abs(error)
    sums[2] += error * error


@compiled
def shape(experts: int, outputs: int) -> Shape:
    return experts, 1, 1


@compiled
def forecast(round: Round, state: Any) -> None:
    mix(round, round.weights, round.forecast)


@compiled
def decide(round: Round) -> float:
    return float(round.forecast[0])


@compiled
def scorable(round: Round, outcome: float) -> bool:
    return int(round.loss_code) != Loss.PERCENTAGE or abs(outcome) >= SMALLEST_PERCENTAGE_BASE


@compiled
def judge(round: Any, slot: Slot, draws: bool) -> Verdict:
    outcome, current = slot.outcome, round.forecast[0]
    errors = round.errors
    add_error(errors.ours, slot.prediction - outcome)
    add_error(errors.baseline, round.plain[0] - outcome)
    sums, sizes, squares = wide(errors.experts[0]), wide(errors.experts[1]), wide(errors.experts[2])
    form = number_shape(round, outcome)
    slope = number_slope(form, current - outcome)
    values, awake = wide(round.advice[0]), wide(round.awake)
    losses, regrets = wide(round.losses), wide(round.regrets)
    for i in range(len(values)):
        speaks, value = awake[i], values[i]
        error = speaks * (value - outcome)
        losses[i] = number_loss(form, error)
        regrets[i] = speaks * (current - value) * slope
        sums[i] += error
        sizes[i] += abs(error)
        squares[i] += error * error
    loss = number_loss(form, slot.prediction - outcome)
    baseline = number_loss(form, round.plain[0] - outcome)
    return loss, loss, baseline, loss - number_loss(form, current - outcome)


def number_packer(count: int) -> Packer:
    pack = struct.Struct(f"{count}d").pack

    def packed(given: Any, values: Any) -> bytes | None:
        row = pack(*values)
        # A boolean would pack as 0 or 1, whose low bytes are all zero.
        if _ROUND_NUMBER in row and not BOOLEAN_TYPES.isdisjoint(map(type, given)):
            return None
        return row if hypot(*given) < LARGEST else None

    return packed


class Number(Kind):
    name: ClassVar[KindName] = "number"
    plural = "numbers"
    expected = "a finite number within ±1e30"
    default_rule = "auto"
    losses: ClassVar[tuple[str, ...]] = ("square", "absolute", "percentage", "pinball")
    extras: ClassVar[tuple[str, ...]] = ("quantiles",)
    answers_with_a_number, has_curves = True, True
    surprise = 0.0
    chart: ClassVar[Chart] = "line"
    round_type: ClassVar[type[Round]] = NumberRound
    shape, pool, forecast, decide, scorable, judge = shape, mix, forecast, decide, scorable, judge

    @classmethod
    def complete(cls, settings: Learning) -> dict[str, Any]:
        loss = settings.loss or ("square" if settings.quantile is None else "pinball")
        quantile = (settings.quantile or 0.5) if loss == "pinball" else None
        return {"loss": loss, "quantile": quantile, "quantiles": settings.quantiles or None}

    @staticmethod
    def recognises(value: Any) -> bool:
        return as_number(value) is not None

    def read(self, value: Any) -> float | None:
        return as_number(value)

    def read_outcome(self, value: Any) -> float:
        if type(value) is float and -LARGEST <= value <= LARGEST:
            return value
        # By way of its label, true is 1.
        if (number := as_number(value)) is None and (number := as_number(as_label(value, True))) is None:
            raise Rejected("unusable_outcome", f"the outcome {Kind.complaint(self, value)}")
        return number

    def packer(self, experts: int) -> tuple[Packer, Any] | None:
        return number_packer(experts), nan

    def cells(self, columns: Columns) -> Cells:
        codes = np.full((2, len(columns.spellings or ())), ODD)
        for index, value in enumerate(columns.spellings or ()):
            if (number := self.read(value)) is not None:
                codes[0, index] = number
            with suppress(Rejected):
                codes[1, index] = self.read_outcome(value)
        return Cells(columns.advice, columns.outcomes, *codes)

    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        truth = self.read_outcome(outcome)
        return self.shadow_scores(round, said, truth) if scorable(round, truth) else ()

    def shadow_scores(self, round: Round, said: Any, truth: Any) -> tuple[Any, ...]:
        """Of single numbers or, where it `scores_arrays`, of many."""
        error = said - truth
        return self.expected_loss(round, said, None, truth, False), error, abs(error), error * error

    def scores_arrays(self, round: Round) -> bool:
        return not self.has_axis and int(round.loss_code) != Loss.LOG

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        return number_loss(number_shape(round, outcome), prediction - outcome)

    def shadow_figures(self, rounds: int, sums: list[float]) -> tuple[float, ...]:
        return _means(rounds, *sums) if sums else ()

    def credit(self, round: Any, column: int, sums: list[float]) -> None:
        if sums:
            round.errors.experts[:, column] += sums

    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        return Prediction(round, prediction)

    def figures(self, round: Any, experts: int) -> tuple[dict[str, Any], list[tuple[Any, ...]]]:
        errors, scores = round.errors, round.scores
        rounds, (bias, size, square) = (
            scores.rounds - errors.rounds_before,
            errors.experts[:, :experts].tolist(),
        )
        ours = {"": errors.ours.tolist(), "baseline_": errors.baseline.tolist()}
        named = {
            whose + name: figure
            for whose, sums in ours.items()
            for name, figure in zip(("rmse", "mae", "bias"), _means(rounds, *sums), strict=False)
        }
        counts = (scores.expert_rounds - errors.expert_rounds_before).tolist()
        return named, list(map(_means, counts, bias, size, square))

    def republish(self, published: Prediction, slot: Slot) -> None:
        if (number := as_number(published.prediction)) is not None:
            slot.prediction = slot.forecast[0] = number


def _means(rounds: float, error: float, size: float, square: float) -> tuple[float, ...]:
    """RMSE, MAE and bias."""
    return (sqrt(square / rounds), size / rounds, error / rounds) if rounds else ()
