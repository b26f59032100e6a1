"""Halving: follow the vote of the experts that were never wrong, and start over once all have been.

While some expert is perfect, we make at most log2 n mistakes. Littlestone, 1988.
"""

import math

import numpy as np

from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import JOINED
from streamlearn.rules.rule import Floats, Rule, View


@compiled
def weigh(view: View) -> float:
    total = 0.0
    for i in range(len(view.weights)):
        view.weights[i] = view.awake[i] * view.rows[0, i]
        total += view.weights[i]
    return total


@compiled
def update(view: View, outcome: float) -> None:
    weights = view.rows[0]
    before, after = 0.0, 0.0
    for i in range(len(weights)):
        before += weights[i] * view.awake[i]
        after += weights[i] * (view.awake[i] - view.losses[i])
    rescale = before / after if after > 0 else 0.0
    left = 0.0
    for i in range(len(weights)):
        weights[i] *= rescale * (1.0 - view.losses[i]) if view.awake[i] > 0 else 1.0
        left += weights[i]
    if left == 0:
        for i in range(len(weights)):
            weights[i] = 1.0


def reshape(head: Floats, rows: Floats, kept: list[int], newcomers: int) -> Floats:
    weights = rows[0, kept]
    if not weights.any():  # the last perfect expert has retired
        weights[:] = 1.0
    return np.append(weights, np.ones(newcomers))[None]


def bound(head: Floats, mistakes: float) -> float | None:
    return math.log2(head[JOINED]) if mistakes == 0 else None


RULE = Rule("halving", ("label",), weigh, update, newcomer=(1.0,), reshape=reshape, bound=bound)
