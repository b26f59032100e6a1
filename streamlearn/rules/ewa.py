"""Exponentially weighted average: weight exp(`eta` × regret).

Without `eta`, it is tuned online as in AdaHedge: de Rooij, van Erven, Grünwald and Koolen, 2014.
"""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import ETA, JOINED
from streamlearn.rules.rule import Rule, View

REGRET = 0
GAP = 0  # the sum of the rounds' mixability gaps


@compiled
def learning_rate(view: View, hypotheses: float) -> float:
    """`eta` if it is set; else ln(hypotheses) over the gap so far, or 0 until experts first differ."""
    if view.head[ETA] > 0 or view.cells[GAP] == 0:
        return float(view.head[ETA])
    return float(math.log(max(hypotheses, 2.0)) / view.cells[GAP])


@compiled
def best_regret(view: View) -> float:
    best = -math.inf
    for i in range(len(view.regrets)):
        best = max(best, view.regrets[i] if view.weights[i] > 0 else -math.inf)
    return best


@compiled
def widen_gap(view: View, rate: float) -> None:
    if view.head[ETA] > 0:
        return
    gap = best = best_regret(view)
    if rate > 0:
        mixed = 0.0
        for i in range(len(view.regrets)):
            mixed += view.weights[i] * math.exp(rate * min(view.regrets[i] - best, 0.0))
        gap += math.log(mixed) / rate
    view.cells[GAP] += max(gap, 0.0)


@compiled
def weigh(view: View) -> float:
    regrets, rate = view.rows[REGRET], learning_rate(view, view.head[JOINED])
    top = -math.inf
    for i in range(len(regrets)):
        top = max(top, regrets[i] if view.awake[i] > 0 else -math.inf)
    total = 0.0
    for i in range(len(regrets)):
        view.weights[i] = math.exp(rate * (regrets[i] - top)) if view.awake[i] > 0 else 0.0
        total += view.weights[i]
    return total


@compiled
def update(view: View, outcome: float) -> None:
    widen_gap(view, learning_rate(view, view.head[JOINED]))
    for i in range(len(view.regrets)):
        view.rows[REGRET, i] += view.regrets[i]


RULE = Rule(
    "ewa",
    ("label", "number", "distribution"),
    weigh,
    update,
    draws=True,
    parameters={"eta": None},
    newcomer=(0.0,),
    cells=1,
)
