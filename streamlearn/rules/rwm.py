"""Randomized weighted majority: follow one expert, drawn by weight.

A wrong expert's weight is multiplied by 1 − `epsilon`. Against every expert, with m its mistakes, the
expected mistakes are at most (1 + ε) m + ln(n) / ε. Littlestone and Warmuth, 1994.
"""

import math

from streamlearn.compiled import compiled, parameter
from streamlearn.rules.multiplicative import Weights, penalise, weigh
from streamlearn.rules.rule import Round, Rule


class Randomized(Weights):
    epsilon: float = parameter(0.25)


@compiled
def update(round: Round, state: Randomized, outcome: float) -> None:
    penalise(round, state, outcome, state.epsilon)


def bound(state: Randomized, experts: float, mistakes: float) -> float:
    return state.epsilon * mistakes + math.log(experts) / state.epsilon


RULE = Rule("rwm", ("label",), Randomized, weigh, update, draws=True, bound=bound)
