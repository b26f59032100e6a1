"""Exponentially weighted average: weight exp(`eta` × regret).

Without `eta`, it is tuned online as in AdaHedge: de Rooij, van Erven, Grünwald and Koolen, 2014.
"""

import math

from streamlearn.compiled import EXPERTS, Floats, array, compiled, parameter, scalar
from streamlearn.rules.rule import Round, Rule, State


class Tuning(State):
    eta: float = parameter(None)
    gap: float = scalar()  # the sum of the rounds' mixability gaps


class Regrets(Tuning):
    sums: Floats = array(EXPERTS)


@compiled
def learning_rate(state: Tuning, hypotheses: float) -> float:
    """`eta` if it is set; else ln(hypotheses) over the gap so far, or 0 until experts first differ."""
    if state.eta > 0 or state.gap == 0:
        return state.eta
    return math.log(max(hypotheses, 2.0)) / state.gap


@compiled
def best_regret(round: Round) -> float:
    best = -math.inf
    for i in range(len(round.regrets)):
        best = max(best, round.regrets[i] if round.weights[i] > 0 else -math.inf)
    return best


@compiled
def widen_gap(round: Round, state: Tuning, rate: float) -> None:
    if state.eta > 0:
        return
    gap = best = best_regret(round)
    if rate > 0:
        mixed = 0.0
        for i in range(len(round.regrets)):
            mixed += round.weights[i] * math.exp(rate * min(round.regrets[i] - best, 0.0))
        gap += math.log(mixed) / rate
    state.gap += max(gap, 0.0)


@compiled
def weigh(round: Round, state: Regrets) -> float:
    regrets, rate = state.sums, learning_rate(state, round.joined)
    top = -math.inf
    for i in range(len(regrets)):
        top = max(top, regrets[i] if round.awake[i] > 0 else -math.inf)
    total = 0.0
    for i in range(len(regrets)):
        round.weights[i] = math.exp(rate * (regrets[i] - top)) if round.awake[i] > 0 else 0.0
        total += round.weights[i]
    return total


@compiled
def update(round: Round, state: Regrets, outcome: float) -> None:
    widen_gap(round, state, learning_rate(state, round.joined))
    for i in range(len(round.regrets)):
        state.sums[i] += round.regrets[i]


RULE = Rule("ewa", ("label", "number", "distribution"), Regrets, weigh, update, draws=True)
