"""Two reasons to stay nearer to the plain mean than the weights would.

In a storm the experts are far further apart than they have been. Weights learnt in calm say little about it,
and that one round may outweigh all the others. And between probabilities, a slight departure from the mean
can save next to nothing, but shuffles the order of the rounds.
"""

from streamlearn.compiled import Fields, add_up, compiled, scalar, wide
from streamlearn.rules.auto.screen import Screen

STORM = 4.0  # times the peak spread
PEAK_MEMORY = 0.999
LEAST_ROUNDS = 10  # before the peak is known
SLIGHT = 0.1  # in log-odds


class Spread(Fields):
    peak: float = scalar()  # that two rounds in a row have reached
    previous: float = scalar()
    rounds: float = scalar()
    now: float = scalar(kept=False)


@compiled
def measure(spread: Spread, screen: Screen) -> None:
    """Only the narrower side of the median counts, since one stray expert is no storm."""
    deviations, above, below = wide(screen.deviations), 0.0, 0.0
    for i in range(len(deviations)):
        above += max(deviations[i], 0.0)
        below += max(0.0 - deviations[i], 0.0)
    spread.now = min(add_up(above), add_up(below)) / screen.count


@compiled
def in_storm(spread: Spread, screen: Screen, departure: float) -> float:
    """What is left of a departure from the mean. Of two experts far apart, one may just have strayed."""
    limit = STORM * spread.peak
    if 0 < limit < spread.now and spread.rounds >= LEAST_ROUNDS and screen.count > 2:
        return departure * (limit / spread.now) ** 2
    return departure


@compiled
def beyond_slight(mean: float, departure: float) -> float:
    """What is left of a departure from the mean of probabilities: none if slight, nearly all if large."""
    slight = SLIGHT * mean * (1.0 - mean)
    return departure - slight * slight / departure if abs(departure) > slight else 0.0


@compiled
def learn(spread: Spread) -> None:
    spread.peak = max(PEAK_MEMORY * spread.peak, min(spread.now, spread.previous))
    spread.previous = spread.now
    spread.rounds += 1.0
