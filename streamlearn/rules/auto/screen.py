"""Express a round's numbers as deviations from their median, and set aside any that are wild.

Advice is wild when it is out of reach: much further from the median than the median has lately been from the
outcome. It then counts as if it were the median.
"""

import math

from streamlearn.rules.auto import blend, ceiling
from streamlearn.rules.auto.median import middle_pair
from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, highest, lowest, where, wide
from streamlearn.rules.rule import Floats

LAST_OUTCOME = ceiling.CELLS
CELLS = LAST_OUTCOME + 1

# What `survey` finds out about a round.
LOW, HIGH, LOWER_MIDDLE, UPPER_MIDDLE, CENTRE, REACH, FACTS = range(7)


@compiled
def survey(cells: Floats, advice: Floats, awake: Floats, facts: Floats, deviations: Floats) -> float:
    """Fill `facts` and `deviations`, which are 0 for sleepers and wild advice. Returns the mean deviation."""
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
    reach = ceiling.WILD * cells[ceiling.PEAK] if cells[ceiling.PEAK] else math.inf
    if upper - centre > reach:  # an even split, as of two experts, of which one half is wild
        centre = lower if cells[LAST_OUTCOME] <= centre else upper
    facts[LOW], facts[HIGH], facts[LOWER_MIDDLE], facts[UPPER_MIDDLE] = (
        lowest(low),
        highest(high),
        lower,
        upper,
    )
    facts[CENTRE], facts[REACH] = centre, reach
    total = 0.0
    for i in range(len(values)):
        deviation = values[i] - centre
        tame[i] = where(abs(deviation) <= reach, speaks[i] * deviation, 0.0)
        total += tame[i]
    return add_up(total) / count


@compiled
def blame(advice: Floats, awake: Floats, facts: Floats, regrets: Floats, loss: float) -> None:
    """Give wild advice the worst regret of the round. Once does little harm; a habit costs all trust."""
    centre, reach = facts[CENTRE], facts[REACH]
    if max(facts[HIGH] - centre, centre - facts[LOW]) <= reach:
        return
    worst = blend.LEAST_SIZE * loss
    for i in range(len(advice)):
        worst = max(worst, abs(regrets[i]))
    for i in range(len(advice)):
        if awake[i] and abs(advice[i] - centre) > reach:
            regrets[i] = -worst


@compiled
def learn(cells: Floats, facts: Floats, outcome: float, first: bool) -> None:
    lower, upper = facts[LOWER_MIDDLE] - outcome, facts[UPPER_MIDDLE] - outcome
    # In an even split the median is itself wild, and the sane half gives the scale. The outcome's step keeps
    # the reach wide enough for the last outcome to tell the halves apart.
    step = 0.0 if first else abs(outcome - cells[LAST_OUTCOME])
    sane_error = max(min(abs(lower), abs(upper)), step)
    ceiling.admit(cells, min(abs(lower + upper) / 2, sane_error))
    cells[LAST_OUTCOME] = outcome
