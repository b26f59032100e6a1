"""Combining the advice under any weights: a mean of numbers or of shares, or a vote among labels."""

import math

from streamlearn.compiled import Floats, add_up, compiled, highest, lowest, where, wide
from streamlearn.rules.rule import Round

TIE = 1e-12  # rescaling leaves rounding errors in shares that are equal in exact arithmetic
FEW_LABELS = 8  # up to here, a pass in lanes for each label beats one pass over single experts


@compiled
def weighted_mean(values: Floats, weights: Floats) -> float:
    """Of floats or lanes. Kept within the values with weight, so experts who agree are followed exactly."""
    total, mass, low, high = 0.0, 0.0, math.inf, -math.inf
    for i in range(len(values)):
        value, weight = values[i], weights[i]
        total += weight * value
        mass += weight
        low = min(low, where(weight > 0, value, math.inf))
        high = max(high, where(weight > 0, value, -math.inf))
    return min(max(add_up(total) / add_up(mass), lowest(low)), highest(high))


@compiled
def mix(round: Round, weights: Floats, out: Floats) -> None:
    """The weighted mean of each value in the advice."""
    for k in range(len(out)):
        out[k] = weighted_mean(wide(round.advice[k]), wide(weights))


@compiled
def tally(round: Round, weights: Floats, out: Floats) -> None:
    """Each label's total weight."""
    if len(out) <= FEW_LABELS:
        codes, mass = wide(round.advice[0]), wide(weights)
        for k in range(len(out)):
            share = 0.0
            for i in range(len(codes)):
                share += where(codes[i] == k, mass[i], 0.0)
            out[k] = add_up(share)
    else:
        for k in range(len(out)):
            out[k] = 0.0
        for i in range(len(weights)):
            out[int(round.advice[0, i])] += weights[i]


@compiled
def vote(round: Round, weights: Floats, shares: Floats) -> None:
    """Each label's share of the weight."""
    tally(round, weights, shares)
    total = 0.0
    for k in range(len(shares)):
        total += shares[k]
    for k in range(len(shares)):
        shares[k] /= total


@compiled
def largest(shares: Floats) -> float:
    top = 0.0
    for k in range(len(shares)):
        top = max(top, shares[k])
    return top
