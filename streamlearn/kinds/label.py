"""Label streams: advice is a label's code, and the forecast is each label's share of the weight."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from streamlearn.compiled import Floats, compiled, where, wide
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import Cells
from streamlearn.compiled.loop import Slot
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.kind import Certainty, Packer, Verdict
from streamlearn.kinds.values import LARGEST_CLASS_ID, as_label
from streamlearn.kinds.vocabulary import A_LABEL, ASLEEP, Vocabulary, decide
from streamlearn.messages import Prediction, RoundId
from streamlearn.rules.pooling import tally, vote
from streamlearn.rules.rule import Round

_WHOLE_TYPES = frozenset((int, bool, str))


@compiled
def shape(experts: int, outputs: int) -> Shape:
    return experts, outputs, 1


@compiled
def forecast(round: Round, state: Any) -> None:
    vote(round, round.weights, round.forecast)


@compiled
def plain_vote_loss(plain: Floats, outcome: int) -> float:
    """Ties are split evenly."""
    if outcome < 0:
        return 1.0
    ahead, level = 0, 0
    for k in range(len(plain)):
        ahead += plain[k] > plain[outcome]
        level += plain[k] == plain[outcome]
    return 1.0 - (ahead == 0) / level


@compiled
def judge(round: Round, slot: Slot, draws: bool) -> Verdict:
    outcome, y = slot.outcome, int(slot.outcome)
    wrong_share = 1.0 - round.forecast[y] if y >= 0 else 1.0
    codes, awake = wide(round.advice[0]), wide(round.awake)
    losses, regrets = wide(round.losses), wide(round.regrets)
    for i in range(len(codes)):
        losses[i] = wrong = where(codes[i] == outcome, 0.0, awake[i])
        regrets[i] = awake[i] * wrong_share - wrong
    loss = 1.0 * (slot.prediction != outcome)
    if draws:
        expected, current = (1.0 - slot.forecast[y] if y >= 0 else 1.0), wrong_share
    else:
        expected, current = loss, 1.0 * (decide(round) != outcome)
    return loss, expected, plain_vote_loss(round.plain, y), expected - current


class Label(Vocabulary):
    name = "label"
    plural = "labels"
    expected = A_LABEL
    default_rule = "rwm"
    losses = ("zero-one",)
    baseline, counts_mistakes, drawn = "vote", True, True
    shape, pool, forecast, judge = shape, tally, forecast, judge

    @staticmethod
    def recognises(value: Any) -> bool:
        return as_label(value, True) is not None

    def read(self, value: Any) -> str | None:
        return self.label(value)

    def labels_in(self, said: str) -> Iterable[str]:
        return (said,)

    def spellings_in(self, advice: Mapping[str, Any], usable: Mapping[str, Any]) -> Iterable[Any]:
        return map(advice.__getitem__, usable)

    def encode(self, said: Sequence[str], advice: Floats, columns: list[int]) -> None:
        advice[0, columns] = [self.codes[label] for label in said]

    def packer(self, experts: int) -> tuple[Packer, Any] | None:
        pack, seen = struct.Struct(f"{experts}d").pack, self.seen
        # 7.0 equals the label 7, yet it shows that a provisional stream holds numbers.
        types_matter = self.certainty is Certainty.PROVISIONAL and not self.codes.keys() <= {"-1", "0", "1"}

        def packed(given: Any, values: Any) -> bytes | None:
            if types_matter and not _WHOLE_TYPES.issuperset(map(type, given)):
                return None
            return pack(*itemgetter(*values)(seen))

        return packed, ASLEEP

    def prepare(self, columns: Columns) -> Columns:
        return columns if columns.spellings is not None or columns.holds_class_ids() else columns.spelt_out()

    def cells(self, columns: Columns) -> Cells:
        if columns.spellings is not None:
            return Cells(columns.advice, columns.outcomes, *self.codes_of(columns.spellings))
        advice_codes, outcome_codes = self.codes_of(
            [columns.value(float(n)) for n in range(-1, LARGEST_CLASS_ID + 1)]
        )
        return Cells(columns.advice, columns.outcomes, advice_codes, outcome_codes, offset=1)

    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        return (float(said != self.label(outcome)),)

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        return 1.0 - (forecast[int(outcome)] if draws and outcome >= 0 else prediction == outcome)

    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        texts, shares, code = self.texts, forecast, int(prediction)
        if len(shares) == 2 and shares[0] and shares[1]:  # the usual cases, at a third of the cost
            probabilities = {texts[0]: shares[0], texts[1]: shares[1]}
        elif shares.count(0.0) == len(shares) - 1:
            probabilities = {texts[code]: 1.0}
        else:
            probabilities = {text: share for text, share in zip(texts, shares, strict=True) if share}
        return Prediction(round, self.spellings[code], expert, probabilities)
