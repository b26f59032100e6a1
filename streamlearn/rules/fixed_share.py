"""Fixed share: exponential weights that give `alpha` back to everyone, so a new leader is soon followed.

Without `alpha` it is 1 / (rounds + 1); without `eta`, that is tuned as in `ewa`. Herbster and Warmuth, 1998.
"""

import math

import numpy as np

from streamlearn.rules.ewa import best_regret, learning_rate, widen_gap
from streamlearn.rules.halving import weigh
from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import ALPHA, JOINED, ROUNDS
from streamlearn.rules.rule import Floats, Rule, View


@compiled
def update(view: View, outcome: float) -> None:
    weights, head = view.rows[0], view.head
    hypotheses = head[JOINED] * head[ROUNDS]  # a switch names a round and an expert
    widen_gap(view, learning_rate(view, hypotheses))
    rate, best = learning_rate(view, hypotheses), best_regret(view)
    alpha = head[ALPHA] if head[ALPHA] > 0 else 1.0 / (head[ROUNDS] + 1.0)
    before, after, count = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        if view.awake[i] > 0:
            before += weights[i]
            weights[i] *= math.exp(rate * min(view.regrets[i] - best, 0.0))
            after += weights[i]
            count += 1.0
    for i in range(len(weights)):
        if view.awake[i] > 0:
            weights[i] = before * ((1.0 - alpha) * (weights[i] / after) + alpha / count)


def reshape(head: Floats, rows: Floats, kept: list[int], newcomers: int) -> Floats:
    weights = rows[0, kept]
    return np.append(weights, np.full(newcomers, weights.mean() if kept else 1.0))[None]


RULE = Rule(
    "fixed-share",
    ("label", "number", "distribution"),
    weigh,
    update,
    draws=True,
    parameters={"eta": None, "alpha": None},
    newcomer=(1.0,),
    cells=1,
    reshape=reshape,
)
