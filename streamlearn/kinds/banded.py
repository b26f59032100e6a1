"""Number streams with the setting `quantiles`: the same predictions, each with a band round it.

The forecast is laid out as the band's notes, which start with the number. So the rule knows nothing of the
band, and a number stream without one has a loop of its own that pays nothing for it.
"""

from typing import Any

import numpy as np

from streamlearn.compiled import Floats, compiled, group
from streamlearn.compiled.fields import Shape
from streamlearn.compiled.loop import Slot
from streamlearn.kinds import coverage, number
from streamlearn.kinds.coverage import Calibration, Coverage
from streamlearn.kinds.kind import Verdict
from streamlearn.kinds.number import Number, NumberRound
from streamlearn.messages import Prediction, RoundId
from streamlearn.rules import band
from streamlearn.rules.band import Band, Notes
from streamlearn.rules.levels import Levels
from streamlearn.rules.pooling import mix
from streamlearn.rules.rule import Round
from streamlearn.settings import Learning

_PUBLISHED, _QUANTILES = (Notes.start_of(name, (0, 0, 0)) for name in ("published", "quantiles"))


class BandedRound(NumberRound):
    levels: Levels = group(Levels, kept=False)
    band: Band = group(Band)
    coverage: Coverage = group(Coverage)


@compiled
def shape(experts: int, outputs: int) -> Shape:
    return experts, outputs, 1


@compiled
def notes_in(forecast: Floats) -> Notes:
    return Notes(forecast, (0, len(forecast) - _QUANTILES, 0))


@compiled
def pool(round: Round, weights: Floats, out: Floats) -> None:
    mix(round, weights, out[:1])


@compiled
def forecast(round: Round, state: Any) -> None:
    pool(round, round.weights, round.forecast)


@compiled
def decide(round: Any) -> float:
    point = number.decide(round)
    spread, top = band.survey(round.band, point, round.advice[0], round.awake)
    band.predict(round.band, round.levels, point, spread, top, notes_in(round.forecast))
    return point


@compiled
def judge(round: Any, slot: Slot, draws: bool) -> Verdict:
    notes = notes_in(slot.forecast)
    if notes.published:
        coverage.count(round.coverage, notes.quantiles, slot.outcome)
    band.update(round.band, round.levels, notes, slot.outcome)
    return number.judge(round, slot, draws)


@compiled
def band_of(round: Any) -> Any:
    return round.band


class Banded(Number):
    title = "banded number"
    round_type = BandedRound
    shape, pool, forecast, decide, judge = shape, pool, forecast, decide, judge
    step_type, kept_by_step = Band, band_of

    @classmethod
    def serves(cls, method: Learning) -> bool:
        return method.kind == cls.name and bool(method.quantiles)

    def plain(self) -> Number:
        return Number("", Learning(), self.certainty)

    def outputs(self, usable: Any = None) -> int:
        return _QUANTILES + len(self.levels)

    def furnish(self, round: Any) -> None:
        round.levels.fill(self.levels)

    def describe(
        self, round: RoundId, prediction: float, expert: str | None, forecast: list[float]
    ) -> Prediction:
        if not forecast[_PUBLISHED]:
            return Prediction(round, prediction)
        return Prediction(round, prediction, None, None, self.by_level(forecast[_QUANTILES:]))

    def republish(self, published: Any, slot: Slot) -> None:
        super().republish(published, slot)
        if published.quantiles and list(published.quantiles) == self.level_names:
            slot.forecast[_QUANTILES:] = list(published.quantiles.values())

    def quantiles(self, forecasts: Floats) -> Floats:
        published, quantiles = forecasts[:, _PUBLISHED], forecasts[:, _QUANTILES:]
        return quantiles if published.all() else np.where(published[:, None] > 0, quantiles, np.nan)

    def calibration(self, round: Any) -> Calibration:
        return round.coverage.calibration(self.levels)  # type: ignore[no-any-return]
