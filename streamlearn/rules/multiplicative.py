"""Weights that are multiplied down on every mistake and never reach zero; `wm` and `rwm` share them.

A weight is mantissa × STEP^depth. That is exact, has the range of logarithms, and needs no exp.
"""

import math

from streamlearn.compiled import EXPERTS, Floats, add_up, array, compiled, highest, lowest, where, wide
from streamlearn.rules.rule import Round, State

STEP = 2.0**-256


class Weights(State):
    mantissa: Floats = array(EXPERTS, start=1.0)
    depth: Floats = array(EXPERTS)


@compiled
def weigh(round: Round, state: Weights) -> float:
    mantissas, depths = wide(state.mantissa), wide(state.depth)
    awake, weights, top = wide(round.awake), wide(round.weights), 0.0
    while True:  # once, unless all who are awake lie deeper than 0
        shallowest, total = math.inf, 0.0
        for i in range(len(awake)):
            shallowest = min(shallowest, where(awake[i] > 0, depths[i], math.inf))
            scale = where(depths[i] == top, 1.0, where(depths[i] == top + 1, STEP, 0.0))
            weights[i] = awake[i] * scale * mantissas[i]
            total += weights[i]
        if lowest(shallowest) == top:
            return add_up(total)
        top = lowest(shallowest)


@compiled
def penalise(round: Round, state: Weights, outcome: float, share: float) -> None:
    """Take `share` of each wrong expert's weight, then give the awake their total weight back."""
    wrong_share = 1.0 - round.forecast[int(outcome)] if outcome >= 0 else 1.0
    rescale = 1.0 / (1.0 - share * wrong_share)
    mantissas, depths = wide(state.mantissa), wide(state.depth)
    awake, wrong, strays = wide(round.awake), wide(round.losses), 0.0
    for i in range(len(awake)):
        mantissas[i] *= where(awake[i] > 0, rescale * (1.0 - share * wrong[i]), 1.0)
        strays += where((mantissas[i] < STEP) | ((mantissas[i] > 1.0) & (depths[i] > 0)), awake[i], 0.0)
    if highest(strays):
        for i in range(len(awake)):
            sinks, rises = (mantissas[i] < STEP) & (awake[i] > 0), (mantissas[i] > 1.0) & (depths[i] > 0)
            mantissas[i] *= where(sinks, 1.0 / STEP, where(rises, STEP, 1.0))
            depths[i] += where(sinks, 1.0, where(rises, -1.0, 0.0))
