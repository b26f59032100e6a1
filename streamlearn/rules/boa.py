"""Bernstein online aggregation: exponential weights with a second-order correction. No parameters.

Wintenberger, 2017.
"""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Rule, View

SCORE, VARIANCE, RATE = range(3)  # the rate is 1 / √variance, or 0 for an expert not yet told apart


@compiled
def weigh(view: View) -> float:
    scores, rates = view.rows[SCORE], view.rows[RATE]
    top, known = -math.inf, 0.0
    for i in range(len(rates)):
        if view.awake[i] * rates[i] > 0:
            top = max(top, scores[i] * rates[i])
            known += 1.0
    if known == 0:
        return 0.0
    total = 0.0
    for i in range(len(rates)):
        counts = view.awake[i] * rates[i] > 0
        view.weights[i] = rates[i] * math.exp(scores[i] * rates[i] - top) if counts else 0.0
        total += view.weights[i]
    # An expert without a rate gets an equal share, and the others divide what is left.
    everyone = 0.0
    for i in range(len(rates)):
        view.weights[i] = view.weights[i] / total * known if rates[i] > 0 else view.awake[i]
        everyone += view.awake[i]
    return everyone


@compiled
def update(view: View, outcome: float) -> None:
    for i in range(len(view.regrets)):
        regret = view.regrets[i]
        variance = view.rows[VARIANCE, i] + 2.2 * regret * regret
        rate = 1.0 / math.sqrt(variance) if variance > 0 else 0.0
        view.rows[VARIANCE, i] = variance
        view.rows[RATE, i] = rate
        view.rows[SCORE, i] += regret - regret * regret * rate


RULE = Rule("boa", ("number", "distribution"), weigh, update, newcomer=(0.0, 0.0, 0.0))
