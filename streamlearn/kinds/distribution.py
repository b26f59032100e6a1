"""Distribution streams: the forecast is a mixture, and the prediction its likeliest label."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from streamlearn.compiled import Floats, compiled
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import ODD, Cells
from streamlearn.compiled.loop import Slot
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.kind import Verdict
from streamlearn.kinds.number import forecast
from streamlearn.kinds.values import as_distribution, as_label, rounding_slack
from streamlearn.kinds.vocabulary import Vocabulary
from streamlearn.messages import Prediction, RoundId
from streamlearn.rules.losses import Loss, distribution_loss, distribution_slope, log_loss
from streamlearn.rules.pooling import mix
from streamlearn.rules.rule import Round


@compiled
def shape(experts: int, outputs: int) -> Shape:
    return experts, outputs, max(outputs, 1)


@compiled
def judge(round: Round, slot: Slot, draws: bool) -> Verdict:
    y, experts = int(slot.outcome), len(round.awake)
    for i in range(experts):
        round.losses[i] = 0.0 if y >= 0 else round.awake[i]
        round.regrets[i] = 0.0
    for k in range(len(round.forecast)):
        current, given = round.forecast[k], round.advice[k]
        slope = distribution_slope(round, current, k == y)
        for i in range(experts):
            round.losses[i] += round.awake[i] * (given[i] - (k == y)) ** 2
            round.regrets[i] += round.awake[i] * slope * (current - given[i])
    if int(round.loss_code) == Loss.LOG:
        for i in range(experts):
            round.losses[i] = round.awake[i] * log_loss(round.advice[y, i] if y >= 0 else 0.0)
    loss = distribution_loss(round, slot.forecast, y)
    baseline = distribution_loss(round, round.plain, y)
    return loss, loss, baseline, loss - distribution_loss(round, round.forecast, y)


class Distribution(Vocabulary):
    name = "distribution"
    plural = "distributions"
    expected = "a distribution (probabilities by label that sum to 1)"
    default_rule = "auto"
    losses = ("brier", "log")
    shape, pool, forecast, judge = shape, mix, forecast, judge

    @staticmethod
    def recognises(value: Any) -> bool:
        return as_distribution(value, True) is not None

    def read(self, value: Any) -> dict[str, float] | None:
        return as_distribution(value, self.case_sensitive)

    def labels_in(self, said: dict[str, float]) -> Iterable[str]:
        return said

    def spellings_in(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> Iterable[Any]:
        """Sorted, so that the order of a message's keys changes no sum."""
        return sorted({key for name in usable for key in advice[name]}, key=str)

    def encode(self, said: Sequence[dict[str, float]], advice: Floats, columns: list[int]) -> None:
        cells, codes, stride = advice.reshape(-1).data, self.codes, advice.shape[1]
        for column, shares in zip(columns, said, strict=True):
            cells[column] = 0.0  # type: ignore[call-overload]
            for label, probability in shares.items():
                cells[codes[label] * stride + column] = probability  # type: ignore[call-overload]

    def prepare(self, columns: Columns) -> Columns:
        """Each distribution as `as_distribution` gives it; odd for any that it would refuse."""
        if not columns.labels:
            return columns
        shares = columns.advice.astype(np.float64)
        with np.errstate(all="ignore"):
            totals = np.sort(shares).cumsum(axis=2)[:, :, -1:]
            usable = np.abs(totals - 1.0) <= rounding_slack(shares.shape[2])
            usable &= (shares >= 0).all(2, keepdims=True)
            odd = np.where(np.isnan(shares).all(2, keepdims=True), nan, ODD)
            return replace(columns, advice=np.where(usable, shares / totals, odd))

    def places(self, labels: Sequence[Any]) -> list[int]:
        return [self.codes[as_label(label, self.case_sensitive) or ""] for label in labels]

    def cells(self, columns: Columns) -> Cells | None:
        if not 0 < len(columns.labels) <= self.settled():
            return None
        codes = np.array(self.places(columns.labels), np.float64)
        return Cells(columns.advice, columns.outcomes, codes[:0], codes, places=np.argsort(codes).tolist())

    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        labels, truth = sorted(said), self.label(outcome)
        place = labels.index(truth) if truth in said else -1
        return (self.expected_loss(round, 0.0, [said[label] for label in labels], place, False),)

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        return distribution_loss(round, forecast, int(outcome))

    def describe(self, round: RoundId, prediction: float, expert: str | None, forecast: Any) -> Prediction:
        probabilities = dict(zip(self.texts, forecast.tolist(), strict=False))
        return Prediction(round, self.spellings[int(prediction)], None, probabilities)
