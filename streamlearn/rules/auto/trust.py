"""How far to trust each member of `auto` for numbers: Hedge, on their linearised regrets.

A member's weight falls exponentially with the standard errors by which it trails the best one.
"""

import math

from streamlearn.compiled import Floats, array, compiled, scalar
from streamlearn.rules.auto.ceiling import TINY, Ceiling, admit
from streamlearn.rules.losses import Loss, Shape, number_loss, slope_at
from streamlearn.rules.rule import Round

MEAN, MEDIAN, SKILL, MLPOL, MEMBERS = range(5)
PRIORS = (1.0, 0.5, 1.0, 1.0)
MEMORY = 0.999
RATE, RATE_UNDER_LOG = 0.8, 0.25  # the slope of log loss is unbounded, so a lead may rest on a few rounds
LEAST_SIZE = 0.5  # of a round's loss: differences that are small beside it are weak evidence


class Trust(Ceiling):
    sums: Floats = array(MEMBERS)  # of each member's regrets
    mean_squares: float = scalar()
    weights: Floats = array(MEMBERS, kept=False)


@compiled
def decay(x: float) -> float:
    """Close to exp(−x), and much quicker."""
    power = 32.0 / (32.0 + x)
    for _ in range(5):
        power *= power
    return power


@compiled
def weigh(round: Round, trust: Trust) -> None:
    """Fill `weights`, which then sum to 1."""
    best, total = -math.inf, 0.0
    for member in range(MEMBERS):
        best = max(best, trust.sums[member])
    rate = RATE_UNDER_LOG if int(round.loss_code) == Loss.LOG else RATE
    rate /= math.sqrt(trust.peak + trust.mean_squares + TINY)
    for member in range(MEMBERS):
        trust.weights[member] = PRIORS[member] * decay(rate * (best - trust.sums[member]))
        total += trust.weights[member]
    for member in range(MEMBERS):
        trust.weights[member] /= total


@compiled
def mix(trust: Trust, shifts: Floats) -> float:
    total = 0.0
    for member in range(MEMBERS):
        total += trust.weights[member] * shifts[member]
    return total


@compiled
def learn(
    round: Round, trust: Trust, median: float, shifts: Floats, shape: Shape, outcome: float, bounded: bool
) -> None:
    """Each member said `median` plus its shift."""
    mixed = mix(trust, shifts)
    slope = slope_at(round, shape, median + mixed, outcome)
    size = LEAST_SIZE * number_loss(shape, median + mixed - outcome)
    for member in range(MEMBERS):
        size = max(size, abs(slope * (mixed - shifts[member])))
    if size < TINY:
        return
    now, past = admit(trust, size, bounded)
    # Halfway between counting rounds by size, where one storm decides for ever, and counting them alike.
    now /= math.sqrt(trust.peak)
    kept, added = past * MEMORY, 0.0
    for member in range(MEMBERS):
        regret = now * slope * (mixed - shifts[member])
        trust.sums[member] = kept * trust.sums[member] + regret
        added += regret * regret
    trust.mean_squares = kept * kept * trust.mean_squares + added / MEMBERS
