"""Weighted majority: follow the weighted vote, and halve the weight of whoever was wrong.

Against every expert, with m its mistakes, ours are at most (m + log2 n) / log2(4/3).
Littlestone and Warmuth, 1994.
"""

import math

from streamlearn.compiled import compiled
from streamlearn.rules.multiplicative import Weights, penalise, weigh
from streamlearn.rules.rule import Round, Rule


@compiled
def update(round: Round, state: Weights, outcome: float) -> None:
    penalise(round, state, outcome, 0.5)


def bound(state: Weights, experts: float, mistakes: float) -> float:
    return (mistakes + math.log2(experts)) / math.log2(4 / 3) - mistakes


RULE = Rule("wm", ("label",), Weights, weigh, update, bound=bound)
