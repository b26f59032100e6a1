"""Weights that are multiplied down on every mistake and never reach zero; `wm` and `rwm` share them.

A weight is mantissa × STEP^depth. That is exact, has the range of logarithms, and needs no exp.
"""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, highest, lowest, where, wide
from streamlearn.rules.rule import View

MANTISSA, DEPTH = range(2)
NEWCOMER = (1.0, 0.0)
STEP = 2.0**-256


@compiled
def weigh(view: View) -> float:
    mantissas, depths = wide(view.rows[MANTISSA]), wide(view.rows[DEPTH])
    awake, weights, top = wide(view.awake), wide(view.weights), 0.0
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
def penalise(view: View, outcome: float, share: float) -> None:
    """Take `share` of each wrong expert's weight, then give the awake their total weight back."""
    wrong_share = 1.0 - view.forecast[int(outcome)] if outcome >= 0 else 1.0
    rescale = 1.0 / (1.0 - share * wrong_share)
    mantissas, depths = wide(view.rows[MANTISSA]), wide(view.rows[DEPTH])
    awake, wrong, strays = wide(view.awake), wide(view.losses), 0.0
    for i in range(len(awake)):
        mantissas[i] *= where(awake[i] > 0, rescale * (1.0 - share * wrong[i]), 1.0)
        strays += where((mantissas[i] < STEP) | ((mantissas[i] > 1.0) & (depths[i] > 0)), awake[i], 0.0)
    if highest(strays):
        for i in range(len(awake)):
            sinks, rises = (mantissas[i] < STEP) & (awake[i] > 0), (mantissas[i] > 1.0) & (depths[i] > 0)
            mantissas[i] *= where(sinks, 1.0 / STEP, where(rises, STEP, 1.0))
            depths[i] += where(sinks, 1.0, where(rises, -1.0, 0.0))
