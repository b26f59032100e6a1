"""Randomized weighted majority: follow one expert, drawn by weight.

A wrong expert's weight is multiplied by 1 − `epsilon`. Against every expert, with m its mistakes, the
expected mistakes are at most (1 + ε) m + ln(n) / ε. Littlestone and Warmuth, 1994.
"""

import math

from streamlearn.rules import multiplicative
from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import EPSILON, JOINED
from streamlearn.rules.multiplicative import penalise
from streamlearn.rules.rule import Floats, Rule, View


@compiled
def update(view: View, outcome: float) -> None:
    penalise(view, outcome, view.head[EPSILON])


def bound(head: Floats, mistakes: float) -> float:
    return float(head[EPSILON] * mistakes + math.log(head[JOINED]) / head[EPSILON])


RULE = Rule(
    "rwm",
    ("label",),
    multiplicative.weigh,
    update,
    draws=True,
    parameters={"epsilon": 0.25},
    newcomer=multiplicative.NEWCOMER,
    bound=bound,
)
