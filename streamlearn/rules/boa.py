"""Bernstein online aggregation: exponential weights with a second-order correction. No parameters.

Wintenberger, 2017.
"""

import math

from streamlearn.compiled import EXPERTS, Floats, array, compiled
from streamlearn.rules.rule import Round, Rule, State


class Rates(State):
    """An expert's weight is rate × exp(rate × score). Its rate is 0 until it has differed from us."""

    score: Floats = array(EXPERTS)
    variance: Floats = array(EXPERTS)
    rate: Floats = array(EXPERTS)


@compiled
def weigh(round: Round, state: Rates) -> float:
    scores, rates = state.score, state.rate
    top, known = -math.inf, 0.0
    for i in range(len(rates)):
        if round.awake[i] * rates[i] > 0:
            top = max(top, scores[i] * rates[i])
            known += 1.0
    if known == 0:
        return 0.0
    total = 0.0
    for i in range(len(rates)):
        counts = round.awake[i] * rates[i] > 0
        round.weights[i] = rates[i] * math.exp(scores[i] * rates[i] - top) if counts else 0.0
        total += round.weights[i]
    # An expert without a rate gets an equal share, and the others divide what is left.
    everyone = 0.0
    for i in range(len(rates)):
        round.weights[i] = round.weights[i] / total * known if rates[i] > 0 else round.awake[i]
        everyone += round.awake[i]
    return everyone


@compiled
def update(round: Round, state: Rates, outcome: float) -> None:
    for i in range(len(round.regrets)):
        regret = round.regrets[i]
        variance = state.variance[i] + 2.2 * regret * regret
        rate = 1.0 / math.sqrt(variance) if variance > 0 else 0.0
        state.variance[i] = variance
        state.rate[i] = rate
        state.score[i] += regret - regret * regret * rate


RULE = Rule("boa", ("number", "distribution", "quantiles"), Rates, weigh, update)
