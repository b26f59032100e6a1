"""Express a round's numbers as deviations from their median, and set aside any that are wild.

Advice is wild when it is out of reach: much further from the median than the median has lately been from the
outcome. It then counts as if it were the median.
"""

import math

from streamlearn.compiled import Floats, add_up, compiled, highest, lowest, scalar, where, wide
from streamlearn.rules.auto import blend, ceiling
from streamlearn.rules.auto.median import middle_pair


class Screen(ceiling.Ceiling):
    last_outcome: float = scalar()
    # What `survey` finds out about a round:
    low: float = scalar(kept=False)
    high: float = scalar(kept=False)
    lower_middle: float = scalar(kept=False)
    upper_middle: float = scalar(kept=False)
    centre: float = scalar(kept=False)
    reach: float = scalar(kept=False)


@compiled
def survey(screen: Screen, advice: Floats, awake: Floats, deviations: Floats) -> float:
    """Fill `deviations`, which are 0 for sleepers and wild advice. Returns the mean deviation."""
    count, low, high = 0, math.inf, -math.inf
    for i in range(len(advice)):
        deviations[count] = advice[i]
        count += awake[i] > 0
    values, speaks, tame = wide(advice), wide(awake), wide(deviations)
    for i in range(len(values)):
        low = min(low, where(speaks[i] > 0, values[i], math.inf))
        high = max(high, where(speaks[i] > 0, values[i], -math.inf))
    lower, upper = middle_pair(deviations[:count])
    centre = (lower + upper) / 2
    reach = ceiling.WILD * screen.peak if screen.peak else math.inf
    if upper - centre > reach:  # an even split, as of two experts, of which one half is wild
        centre = lower if screen.last_outcome <= centre else upper
    screen.low, screen.high, screen.lower_middle, screen.upper_middle = (
        lowest(low),
        highest(high),
        lower,
        upper,
    )
    screen.centre, screen.reach = centre, reach
    total = 0.0
    for i in range(len(values)):
        deviation = values[i] - centre
        tame[i] = where(abs(deviation) <= reach, speaks[i] * deviation, 0.0)
        total += tame[i]
    return add_up(total) / count


@compiled
def blame(screen: Screen, advice: Floats, awake: Floats, regrets: Floats, loss: float) -> None:
    """Give wild advice the worst regret of the round. Once does little harm; a habit costs all trust."""
    centre, reach = screen.centre, screen.reach
    if max(screen.high - centre, centre - screen.low) <= reach:
        return
    worst = blend.LEAST_SIZE * loss
    for i in range(len(advice)):
        worst = max(worst, abs(regrets[i]))
    for i in range(len(advice)):
        if awake[i] and abs(advice[i] - centre) > reach:
            regrets[i] = -worst


@compiled
def learn(screen: Screen, outcome: float, first: bool) -> None:
    lower, upper = screen.lower_middle - outcome, screen.upper_middle - outcome
    # In an even split the median is itself wild, and the sane half gives the scale. The outcome's step keeps
    # the reach wide enough for the last outcome to tell the halves apart.
    step = 0.0 if first else abs(outcome - screen.last_outcome)
    sane_error = max(min(abs(lower), abs(upper)), step)
    ceiling.admit(screen, min(abs(lower + upper) / 2, sane_error))
    screen.last_outcome = outcome
