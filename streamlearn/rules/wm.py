"""Weighted majority: follow the weighted vote, and halve the weight of whoever was wrong.

Against every expert, with m its mistakes, ours are at most (m + log2 n) / log2(4/3).
Littlestone and Warmuth, 1994.
"""

import math

from streamlearn.rules import multiplicative
from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import JOINED
from streamlearn.rules.multiplicative import penalise
from streamlearn.rules.rule import Floats, Rule, View


@compiled
def update(view: View, outcome: float) -> None:
    penalise(view, outcome, 0.5)


def bound(head: Floats, mistakes: float) -> float:
    return (mistakes + math.log2(head[JOINED])) / math.log2(4 / 3) - mistakes


RULE = Rule("wm", ("label",), multiplicative.weigh, update, newcomer=multiplicative.NEWCOMER, bound=bound)
