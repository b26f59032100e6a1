"""Halving: follow the vote of the experts that were never wrong, and start over once all have been.

While some expert is perfect, we make at most log2 n mistakes. Littlestone, 1988.
"""

import math
from typing import Any

from streamlearn.compiled import EXPERTS, Floats, add_up, array, compiled, where, wide
from streamlearn.rules.rule import Round, Rule, State


class Perfect(State):
    weights: Floats = array(EXPERTS, start=1.0)  # 0 once wrong


@compiled
def weigh(round: Round, state: Perfect) -> float:
    own, awake, weights, total = wide(state.weights), wide(round.awake), wide(round.weights), 0.0
    for i in range(len(weights)):
        weights[i] = awake[i] * own[i]
        total += weights[i]
    return add_up(total)


@compiled
def update(round: Round, state: Perfect, outcome: float) -> None:
    weights, awake, wrong = wide(state.weights), wide(round.awake), wide(round.losses)
    before, after, left = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        before += weights[i] * awake[i]
        after += weights[i] * (awake[i] - wrong[i])
    rescale = add_up(before) / add_up(after) if add_up(after) > 0 else 0.0
    for i in range(len(weights)):
        weights[i] *= where(awake[i] > 0, rescale * (1.0 - wrong[i]), 1.0)
        left += weights[i]
    if add_up(left) == 0:
        for i in range(int(round.seated)):
            state.weights[i] = 1.0


def reseat(old: Perfect, new: Perfect, before: int, kept: Any, after: int) -> None:
    if not old.weights[kept].any():  # the last perfect expert has retired
        new.weights[:after] = 1.0


def bound(state: Perfect, experts: float, mistakes: float) -> float | None:
    return math.log2(experts) if mistakes == 0 else None


RULE = Rule("halving", ("label",), Perfect, weigh, update, reseat=reseat, bound=bound)
