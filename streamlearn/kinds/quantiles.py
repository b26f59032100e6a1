"""Quantile streams: advice and forecast have a value for each level, and the prediction is the median."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from streamlearn.compiled import Floats, compiled, group, wide
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loader import ODD, Cells
from streamlearn.compiled.loop import Slot
from streamlearn.kinds import coverage
from streamlearn.kinds.columns import Columns
from streamlearn.kinds.coverage import Calibration, Coverage
from streamlearn.kinds.keyed import keyed_packer
from streamlearn.kinds.kind import Excuses, Kind, Packer, Verdict
from streamlearn.kinds.number import Number
from streamlearn.kinds.values import as_level, as_number, as_quantiles, brief
from streamlearn.messages import LARGEST, MOST_LEVELS, Prediction, RoundId
from streamlearn.rules.levels import Levels, mean_pinball, median_of, pinball
from streamlearn.rules.rule import Round
from streamlearn.settings import Learning, Limits

Said = tuple[tuple[float, ...], list[float]]  # one expert's levels and values, both ascending


class QuantileRound(Round):
    levels: Levels = group(Levels, kept=False)
    coverage: Coverage = group(Coverage)


@compiled
def shape(experts: int, outputs: int) -> Shape:
    return experts, outputs, max(outputs, 1)


@compiled
def decide(round: Any) -> float:
    return median_of(round.levels.level, round.forecast)


@compiled
def judge(round: Any, slot: Slot, draws: bool) -> Verdict:
    outcome, levels, current = slot.outcome, round.levels.level, round.forecast
    awake, losses, regrets = wide(round.awake), wide(round.losses), wide(round.regrets)
    for i in range(len(awake)):
        own, regret = 0.0, 0.0
        for k in range(len(levels)):
            value = wide(round.advice[k])[i]
            own += pinball(levels[k], value, outcome)
            regret += ((outcome < current[k]) - levels[k]) * (current[k] - value)
        losses[i], regrets[i] = awake[i] * own / len(levels), awake[i] * regret / len(levels)
    coverage.count(round.coverage, slot.forecast, outcome)
    loss = mean_pinball(levels, slot.forecast, outcome)
    baseline = mean_pinball(levels, round.plain, outcome)
    return loss, loss, baseline, loss - mean_pinball(levels, current, outcome)


class Quantiles(Number):
    name = "quantiles"
    plural, has_axis = "quantiles", True
    losses = ("pinball",)
    round_type, extras = QuantileRound, ()
    shape, decide, judge = shape, decide, judge
    figures = Kind.figures
    _keys: Sequence[Any] = ()  # the levels as some expert spells them

    @classmethod
    def complete(cls, settings: Learning) -> dict[str, Any]:
        return {"loss": settings.loss or cls.losses[0], "quantiles": settings.quantiles or None}

    @staticmethod
    def recognises(value: Any) -> bool:
        return isinstance(value, Mapping) and bool(value) and all(map(as_level, value))

    def read(self, value: Any) -> Any:
        """Values that cross are sorted."""
        given = as_quantiles(value)
        if given is None or not 2 <= len(given) <= MOST_LEVELS:
            return None
        return tuple(sorted(given)), sorted(given.values())

    def complaint(self, value: Any) -> str:
        if not isinstance(value, Mapping):
            return (
                f'{brief(value)} is not quantiles such as {{"0.1": 35, "0.9": 50}}, which this stream takes'
            )
        for key, one in value.items():
            if as_level(key) is None:
                return f'{brief(key)} is not a level: write one strictly between 0 and 1, or as "p10"'
            if one is not None and as_number(one) is None:
                return f"{brief(one)}, at level {key}, is not {Number.expected}"
        if (given := as_quantiles(value)) is None:
            return f"{brief(value)} gives a level twice"
        return f"quantiles need from 2 to {MOST_LEVELS} levels, and {brief(value)} has {len(given):,}"

    def _levels_with(self, usable: Mapping[str, Said] | None) -> tuple[float, ...]:
        """At first, those that most experts give; in a tie, those that most can cover, then the finest."""
        if self.levels or not usable:
            return self.levels
        counts = Counter(levels for levels, _ in usable.values())
        most = max(counts.values())
        tied = [levels for levels, count in counts.items() if count == most]
        ends = np.array([(levels[0], levels[-1]) for levels, _ in usable.values()])
        return max(
            tied, key=lambda one: (((ends[:, 0] <= one[0]) & (ends[:, 1] >= one[-1])).sum(), len(one), one)
        )

    def vet(self, usable: Mapping[str, Said], limits: Limits) -> Excuses:
        ours = self._levels_with(usable)
        detail = "its levels, {} to {}, do not cover the stream's, {} to {}"
        return {
            name: ("unusable_value", detail.format(its[0], its[-1], ours[0], ours[-1]))
            for name, (its, _) in usable.items()
            if its[0] > ours[0] or its[-1] < ours[-1]
        }

    def outputs(self, usable: Mapping[str, Said] | None = None) -> int:
        return len(self._levels_with(usable))

    def admit(self, advice: Mapping[str, Any], usable: Mapping[str, Said], limits: Limits) -> None:
        if not self.levels:
            self.restore(self._levels_with(usable))
        for name in () if self._keys else usable:
            if usable[name][0] == self.levels and len(advice[name]) == len(self.levels):
                self._keys = sorted(advice[name], key=lambda key: as_level(key) or 0.0)
                break

    def packer(self, experts: int) -> tuple[Packer, Any] | None:
        return keyed_packer(
            self._keys, experts, lambda said: np.where(said[:, :1] == said[:, :1], np.sort(said), said)
        )

    def encode(self, said: Sequence[Said], advice: Floats, columns: list[int]) -> None:
        advice.T[columns] = [self._at_our_levels(*one) for one in said]

    def _at_our_levels(self, its: tuple[float, ...], values: list[float]) -> Any:
        """Sorted again, because interpolation may round a value past its neighbour."""
        return values if its == self.levels else np.sort(np.interp(self.levels, its, values))

    def shadow_complaint(self, value: Any) -> str | None:
        if (said := self.read(value)) is None:
            return self.complaint(value)
        return next((detail for _, detail in self.vet({"": said}, Limits()).values()), None)

    def score_shadow(self, round: Round, said: Any, outcome: Any) -> tuple[float, ...]:
        if said[0][0] > self.levels[0] or said[0][-1] < self.levels[-1]:
            return ()
        return (
            self.expected_loss(round, 0.0, self._at_our_levels(*said), self.read_outcome(outcome), False),
        )

    def expected_loss(
        self, round: Round, prediction: float, forecast: Any, outcome: float, draws: bool
    ) -> float:
        return mean_pinball(self.levels, forecast, outcome)  # type: ignore[arg-type]

    def prepare(self, columns: Columns) -> Columns:
        """Each expert's values in order; odd for one that lacks some level or has an unusable value."""
        if not columns.levels:
            return columns
        advice = columns.advice
        usual = (advice[..., 1:] >= advice[..., :-1]).all(2) & (2 <= len(columns.levels) <= MOST_LEVELS)
        usual &= (advice[..., 0] >= -LARGEST) & (advice[..., -1] <= LARGEST)
        others = np.nonzero(~usual)
        speaks = ~np.isnan(advice[others]).all(1)
        if speaks.any():
            if not (used := ~np.isnan(advice).all((0, 1))).all():  # the levels of a file's other streams
                levels = list(compress(columns.levels, used))
                return self.prepare(replace(columns, advice=advice[..., used], levels=levels))
            advice, others = advice.astype(np.float64), tuple(axis[speaks] for axis in others)
            values = np.sort(advice[others])
            whole = (np.abs(values) <= LARGEST).all(1, keepdims=True) & (2 <= values.shape[1] <= MOST_LEVELS)
            advice[others] = np.where(whole, values, ODD)
        return replace(columns, advice=advice)

    def cells(self, columns: Columns) -> Cells | None:  # type: ignore[override]
        if not set(self.levels) <= set(columns.levels):
            return None
        places = [columns.levels.index(level) for level in self.levels]
        return super().cells(columns)._replace(advice_codes=np.zeros(0), places=places)

    def furnish(self, round: Any) -> None:
        round.levels.fill(self.levels)

    def save(self) -> Any:
        return self.levels

    def restore(self, saved: Any) -> None:
        self.use_levels(saved)

    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        return Prediction(round, prediction, None, None, self.by_level(forecast))

    def republish(self, published: Any, slot: Slot) -> None:
        if published.quantiles and list(published.quantiles) == self.level_names:
            slot.prediction, slot.forecast[:] = (
                float(published.prediction),
                list(published.quantiles.values()),
            )

    def quantiles(self, forecasts: Floats) -> Floats:
        return forecasts

    def calibration(self, round: Any) -> Calibration:
        return round.coverage.calibration(self.levels)  # type: ignore[no-any-return]
