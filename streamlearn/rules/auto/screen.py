"""Express a round's numbers as deviations from their median, and set aside any that are wild.

Advice is wild when it is out of reach: much further from the median than the median has lately been from the
outcome. It then counts as if it were the median.
"""

import math

from streamlearn.compiled import (
    EXPERTS,
    Floats,
    add_up,
    array,
    compiled,
    highest,
    lowest,
    scalar,
    where,
    wide,
)
from streamlearn.rules.auto.ceiling import WILD, Ceiling, admit
from streamlearn.rules.auto.median import middle_pair
from streamlearn.rules.rule import Round


class Screen(Ceiling):
    has_learnt: float = scalar()
    last_outcome: float = scalar()
    set_aside: Floats = array(EXPERTS)  # 1 if the expert's latest advice was wild
    # About the round at hand:
    count: float = scalar(kept=False)
    low: float = scalar(kept=False)
    high: float = scalar(kept=False)
    lower_middle: float = scalar(kept=False)
    upper_middle: float = scalar(kept=False)
    median: float = scalar(kept=False)
    reach: float = scalar(kept=False)
    deviations: Floats = array(EXPERTS, kept=False)  # 0 for sleepers and wild advice


@compiled
def survey(round: Round, screen: Screen) -> None:
    """Find the count, the ends and the middle of the advice."""
    count, low, high = 0, math.inf, -math.inf
    for i in range(len(round.awake)):
        screen.deviations[count] = round.advice[0, i]
        count += round.awake[i] > 0
    advice, awake = wide(round.advice[0]), wide(round.awake)
    for i in range(len(advice)):
        low = min(low, where(awake[i] > 0, advice[i], math.inf))
        high = max(high, where(awake[i] > 0, advice[i], -math.inf))
    screen.count, screen.low, screen.high = count, lowest(low), highest(high)
    screen.lower_middle, screen.upper_middle = middle_pair(screen.deviations[:count])


@compiled
def tame(round: Round, screen: Screen, bounded: bool) -> None:
    """Fill `median` and `deviations`. Advice that is `bounded` is never wild."""
    median = (screen.lower_middle + screen.upper_middle) / 2
    reach = WILD * screen.peak if screen.peak and not bounded else math.inf
    if screen.upper_middle - median > reach:  # an even split, as of two experts, of which one half is wild
        median = screen.lower_middle if screen.last_outcome <= median else screen.upper_middle
    screen.median, screen.reach = median, reach
    advice, awake, deviations = wide(round.advice[0]), wide(round.awake), wide(screen.deviations)
    for i in range(len(advice)):
        deviation = advice[i] - median
        deviations[i] = where(abs(deviation) <= reach, awake[i] * deviation, 0.0)


@compiled
def shift(screen: Screen, weights: Floats) -> float:
    """The weighted sum of the deviations."""
    deviations, total = wide(screen.deviations), 0.0
    for i in range(len(deviations)):
        total += wide(weights)[i] * deviations[i]
    return add_up(total)


@compiled
def learn(round: Round, screen: Screen, outcome: float) -> None:
    advice, awake, set_aside = wide(round.advice[0]), wide(round.awake), wide(screen.set_aside)
    for i in range(len(advice)):
        wild = where(abs(advice[i] - screen.median) > screen.reach, 1.0, 0.0)
        set_aside[i] = where(awake[i] > 0, wild, set_aside[i])
    lower, upper = screen.lower_middle - outcome, screen.upper_middle - outcome
    # In an even split the median is itself wild, and the sane half gives the scale. The outcome's step keeps
    # the reach wide enough for the last outcome to tell the halves apart.
    step = screen.has_learnt * abs(outcome - screen.last_outcome)
    sane_error = max(min(abs(lower), abs(upper)), step)
    admit(screen, min(abs(lower + upper) / 2, sane_error))
    screen.last_outcome, screen.has_learnt = outcome, 1.0
