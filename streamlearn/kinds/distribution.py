"""Distribution streams: the forecast is a mixture, and the prediction its likeliest label."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from streamlearn.compiled import Floats, compiled, highest, where, wide
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import Cells
from streamlearn.compiled.loop import Slot
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.keyed import keyed_packer
from streamlearn.kinds.kind import Packer, Verdict
from streamlearn.kinds.number import forecast
from streamlearn.kinds.values import as_distribution, as_label, rounding_slack, total_of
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
    y, awake = int(slot.outcome), wide(round.awake)
    for i in range(len(awake)):
        own, regret = awake[i] * (1.0 * (y < 0)), 0.0
        for k in range(len(round.forecast)):
            current, given = round.forecast[k], wide(round.advice[k])[i]
            miss = given - 1.0 * (k == y)
            own += awake[i] * (miss * miss)
            regret += awake[i] * distribution_slope(round, current, k == y) * (current - given)
        wide(round.losses)[i], wide(round.regrets)[i] = own, regret
    if int(round.loss_code) == Loss.LOG:
        for i in range(len(round.awake)):
            round.losses[i] = round.awake[i] * log_loss(round.advice[y, i] if y >= 0 else 0.0)
    loss = distribution_loss(round, slot.forecast, y)
    baseline = distribution_loss(round, round.plain, y)
    return loss, loss, baseline, loss - distribution_loss(round, round.forecast, y)


@compiled
def shares(advice: Floats, ordered: Floats, gaps: bool) -> bool:
    """What `as_distribution` does, to each expert of a table's row. With `gaps`, NaN is a share of 0."""
    labels, groups, faults = len(advice), len(wide(advice[0])), 0.0
    for k in range(labels):
        for i in range(groups):
            share = wide(advice[k])[i]
            wide(ordered[k])[i] = where(share == share, share, 0.0)
    for gap in range(labels - 1, 0, -1):  # Pratt's sorting network: the gaps are products of 2s and 3s
        for k in range(0 if 6**24 % gap else labels - gap):
            low, high = wide(ordered[k]), wide(ordered[k + gap])
            for i in range(groups):
                low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
    for i in range(groups):
        first = wide(advice[0])[i]
        total, given = wide(ordered[0])[i], where(first == first, 1.0, 0.0)
        for k in range(1, labels):
            share = wide(advice[k])[i]
            total += wide(ordered[k])[i]
            given += where(share == share, 1.0, 0.0)
        is_odd = (abs(total - 1.0) > rounding_slack(given)) | (wide(ordered[0])[i] < 0)
        is_odd = is_odd | (given < (0 if gaps else labels))
        faults = max(faults, where(is_odd, given, 0.0))
        for k in range(labels):
            share = wide(advice[k])[i]
            wide(advice[k])[i] = where(share == share, share, 0.0) / total  # a sleeper's is 0 / 0
    return not highest(faults)


class Distribution(Vocabulary):
    name = "distribution"
    plural, has_axis = "distributions", True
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

    def packer(self, experts: int) -> tuple[Packer, Any] | None:
        slack = rounding_slack(self.outputs())

        def normalised(said: Floats) -> Floats | None:
            totals = [total_of(one, slack) if one[0] == one[0] else 1.0 for one in said.tolist()]
            return None if None in totals or (said < 0).any() else said / np.array(totals)[:, None]

        codes = (self.settled_code(as_label(one, self.case_sensitive)) for one in self.spellings)
        is_settled = all(map(operator.eq, codes, count()))
        return keyed_packer(self.spellings, experts, normalised) if is_settled else None

    def places(self, labels: Sequence[Any]) -> list[int]:
        return [self.codes[as_label(label, self.case_sensitive) or ""] for label in labels]

    def cells(self, columns: Columns) -> Cells | None:
        if not columns.labels or columns.spellings is None:
            return None
        places = [-1] * self.outputs()
        for place, spelling in enumerate(columns.labels):
            if (code := self.settled_code(as_label(spelling, self.case_sensitive))) is not None:
                places[code] = place
        unknown = sorted(set(range(len(columns.labels))).difference(places))
        codes, gaps = self.codes_of(columns.spellings)[1], columns.original is not None
        return Cells(columns.advice, columns.outcomes, codes[:0], codes, 0, places, unknown, shares, gaps)

    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        labels, truth = sorted(said), self.label(outcome)
        place = labels.index(truth) if truth in said else -1
        return (self.expected_loss(round, 0.0, [said[label] for label in labels], place, False),)

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        return distribution_loss(round, forecast, int(outcome))

    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        probabilities = dict(zip(self.texts, forecast, strict=False))
        return Prediction(round, self.spellings[int(prediction)], None, probabilities)
