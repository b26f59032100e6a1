"""The levels of a stream's quantiles, as compiled code sees them."""

from collections.abc import Sequence
from statistics import NormalDist

from streamlearn.compiled import OUTPUTS, Fields, Floats, array, compiled


class Levels(Fields):
    """Ascending, with what depends on them alone."""

    level: Floats = array(OUTPUTS)
    normal: Floats = array(OUTPUTS)  # the standard normal's quantile
    gain: Floats = array(OUTPUTS)  # 1 / the standard deviation of a miss, so that the tails keep up

    def fill(self, levels: Sequence[float]) -> None:
        for k, level in enumerate(levels):
            self.level[k], self.normal[k] = level, NormalDist().inv_cdf(level)
            self.gain[k] = (level * (1 - level)) ** -0.5


@compiled
def pinball(level: float, quantile: float, outcome: float) -> float:
    return max(level * (outcome - quantile), (level - 1.0) * (outcome - quantile))


@compiled
def mean_pinball(levels: Floats, quantiles: Floats, outcome: float) -> float:
    total = 0.0
    for k in range(len(levels)):
        total += pinball(levels[k], quantiles[k], outcome)
    return total / len(levels)


@compiled
def median_of(levels: Floats, quantiles: Floats) -> float:
    """The value at level 0.5, interpolated; the nearest level's if they are all on one side."""
    k = 0
    while k < len(levels) - 1 and levels[k] < 0.5:
        k += 1
    if k == 0 or levels[k] <= 0.5:
        return float(quantiles[k])
    part = (0.5 - levels[k - 1]) / (levels[k] - levels[k - 1])
    return float(quantiles[k - 1] + part * (quantiles[k] - quantiles[k - 1]))
