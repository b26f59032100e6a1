"""How often outcomes fell at or below the quantile of each level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamlearn.compiled import OUTPUTS, Fields, Floats, array, compiled, scalar

GAP_MEMORY = 500  # rounds
GAP_ROUNDS = 100  # with fewer, chance alone makes a wide gap


class Calibration(NamedTuple):
    coverage: dict[str, float] | None = None  # by level
    gap: float | None = None  # how far the worst level has lately been from its share


class Coverage(Fields):
    rounds: float = scalar()
    covered: Floats = array(OUTPUTS)
    recently_covered: Floats = array(OUTPUTS)  # running means
    recently_below: Floats = array(OUTPUTS)

    def calibration(self, levels: Sequence[float]) -> Calibration:
        if not self.rounds:
            return Calibration()
        shares = dict(zip(map(repr, levels), (self.covered / self.rounds).tolist(), strict=False))
        # Where outcomes tie with a quantile, as dry days do with 0, any level between these two is right.
        right = np.clip(levels, self.recently_below[: len(levels)], self.recently_covered[: len(levels)])
        return Calibration(shares, float(np.abs(right - levels).max()) if self.rounds >= GAP_ROUNDS else None)


@compiled
def count(coverage: Coverage, quantiles: Floats, outcome: float) -> None:
    coverage.rounds += 1.0
    rate = 1.0 / min(coverage.rounds, GAP_MEMORY)
    covered, lately, below = coverage.covered, coverage.recently_covered, coverage.recently_below
    for k in range(len(quantiles)):
        covered[k] += outcome <= quantiles[k]
        lately[k] += rate * ((outcome <= quantiles[k]) - lately[k])
        below[k] += rate * ((outcome < quantiles[k]) - below[k])
