"""Halving: follow the vote of the experts that were never wrong, and start over once all have been.

While some expert is perfect, we make at most log2 n mistakes. Littlestone, 1988.
"""

import math

import numpy as np

from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, where, wide
from streamlearn.rules.layout import JOINED, SEATED
from streamlearn.rules.rule import Floats, Rule, View


@compiled
def weigh(view: View) -> float:
    own, awake, weights, total = wide(view.rows[0]), wide(view.awake), wide(view.weights), 0.0
    for i in range(len(weights)):
        weights[i] = awake[i] * own[i]
        total += weights[i]
    return add_up(total)


@compiled
def update(view: View, outcome: float) -> None:
    weights, awake, wrong = wide(view.rows[0]), wide(view.awake), wide(view.losses)
    before, after, left = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        before += weights[i] * awake[i]
        after += weights[i] * (awake[i] - wrong[i])
    rescale = add_up(before) / add_up(after) if add_up(after) > 0 else 0.0
    for i in range(len(weights)):
        weights[i] *= where(awake[i] > 0, rescale * (1.0 - wrong[i]), 1.0)
        left += weights[i]
    if add_up(left) == 0:
        for i in range(int(view.head[SEATED])):
            view.rows[0, i] = 1.0


def reshape(head: Floats, rows: Floats, kept: list[int], newcomers: int) -> Floats:
    weights = rows[0, kept]
    if not weights.any():  # the last perfect expert has retired
        weights[:] = 1.0
    return np.append(weights, np.ones(newcomers))[None]


def bound(head: Floats, mistakes: float) -> float | None:
    return math.log2(head[JOINED]) if mistakes == 0 else None


RULE = Rule("halving", ("label",), weigh, update, newcomer=(1.0,), reshape=reshape, bound=bound)
