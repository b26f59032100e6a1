"""Probability streams: advice is the chance of a yes, and the outcome is yes or no."""

from dataclasses import replace
from math import nan
from typing import Any

import numpy as np

from streamlearn.compiled import compiled
from streamlearn.compiled.loader import ODD
from streamlearn.compiled.loop import Slot
from streamlearn.errors import Rejected
from streamlearn.kinds import number
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.kind import Packer, Verdict
from streamlearn.kinds.number import Number
from streamlearn.kinds.values import as_label, as_number, brief
from streamlearn.rules.losses import Loss, chance_loss, chance_slope
from streamlearn.rules.rule import Round, Rule
from streamlearn.settings import Learning

_OUTCOMES = {"1": 1.0, "0": 0.0, "yes": 1.0, "no": 0.0}  # as labels, of which true is 1


@compiled
def judge(round: Any, slot: Slot, draws: bool) -> Verdict:
    verdict = number.judge(round, slot, draws)
    if int(round.loss_code) != Loss.LOG:
        return verdict
    outcome, current = slot.outcome, round.forecast[0]
    slope = chance_slope(current, outcome)
    for i in range(len(round.awake)):
        round.losses[i] = chance_loss(round.advice[0, i], outcome) if round.awake[i] else 0.0
        round.regrets[i] = round.awake[i] * (current - round.advice[0, i]) * slope
    loss = chance_loss(slot.prediction, outcome)
    return loss, loss, chance_loss(round.plain[0], outcome), loss - chance_loss(current, outcome)


class Probability(Number):
    name = "probability"
    chart = "dots"
    plural = "probabilities"
    expected = "a probability from 0 to 1"
    losses = ("square", "log")
    narrows, surprise = Number, 1.0
    judge = judge

    @classmethod
    def rules(cls, loss: str) -> list[Rule]:
        """Those for numbers that take any loss; least squares could leave the range."""
        return [rule for rule in Number.rules("square") if rule.losses is None and loss in cls.losses]

    @classmethod
    def complete(cls, settings: Learning) -> dict[str, Any]:
        return {"loss": settings.loss or cls.losses[0]}

    def read(self, value: Any) -> float | None:
        chance = as_number(value)
        return chance if chance is not None and 0 <= chance <= 1 else None

    def read_outcome(self, value: Any) -> float:
        if (outcome := _OUTCOMES.get(as_label(value, False) or "")) is None:
            detail = f"the outcome {brief(value)} is not 1, 0, true, false, yes or no"
            raise Rejected("unusable_outcome", f"{detail}, which this probability stream takes")
        return outcome

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        if int(round.loss_code) == Loss.LOG:
            return chance_loss(prediction, outcome)
        return super().expected_loss(round, prediction, forecast, outcome, draws)

    def packer(self, experts: int) -> tuple[Packer, Any]:
        pack = number.number_packer(experts)

        def packed(given: Any, values: Any) -> Any:
            return pack(given, values) if min(given) >= 0 and max(given) <= 1 else None

        return packed, nan

    def prepare(self, columns: Columns) -> Columns:
        if columns.spellings is not None:
            return columns
        advice, outcomes = columns.advice, columns.outcomes
        if (outside := (advice < 0) | (advice > 1)).any():
            advice = np.where(outside, ODD, advice)
        return replace(
            columns, advice=advice, outcomes=np.where(np.abs(outcomes * (outcomes - 1)) > 0, ODD, outcomes)
        )
