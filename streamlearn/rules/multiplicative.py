"""Weights that are multiplied down on every mistake and never reach zero; `wm` and `rwm` share them.

A weight is mantissa × STEP^depth. That is exact, has the range of logarithms, and needs no exp.
"""

import math

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import View

MANTISSA, DEPTH = range(2)
NEWCOMER = (1.0, 0.0)
STEP = 2.0**-256


@compiled
def weigh(view: View) -> float:
    mantissas, depths = view.rows[MANTISSA], view.rows[DEPTH]
    top = math.inf
    for i in range(len(depths)):
        top = min(top, depths[i] if view.awake[i] > 0 else math.inf)
    total = 0.0
    for i in range(len(depths)):
        scale = 1.0 if depths[i] == top else STEP if depths[i] == top + 1 else 0.0
        weight = view.awake[i] * mantissas[i] * scale
        view.weights[i] = weight
        total += weight
    return total


@compiled
def penalise(view: View, outcome: float, share: float) -> None:
    """Take `share` of each wrong expert's weight, then give the awake their total weight back."""
    wrong_share = 1.0 - view.forecast[int(outcome)] if outcome >= 0 else 1.0
    rescale = 1.0 / (1.0 - share * wrong_share)
    mantissas, depths = view.rows[MANTISSA], view.rows[DEPTH]
    strays = 0
    for i in range(len(depths)):
        factor = rescale * (1.0 - share * view.losses[i]) if view.awake[i] > 0 else 1.0
        mantissa = mantissas[i] * factor
        mantissas[i] = mantissa
        strays += (mantissa < STEP) | ((mantissa > 1.0) & (depths[i] > 0))
    if strays:
        for i in range(len(depths)):
            if mantissas[i] < STEP:
                mantissas[i] /= STEP
                depths[i] += 1.0
            elif mantissas[i] > 1.0 and depths[i] > 0:
                mantissas[i] *= STEP
                depths[i] -= 1.0
