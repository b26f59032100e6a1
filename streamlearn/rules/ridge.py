"""Ridge: the linear weights that fit the past best, pulled towards the plain mean by `penalty`.

A sleeper is given the awake mean as its advice. The fit is of the weights' departure from uniform, kept as
a triangular factor and updated by rotations, which stays accurate where an inverse would not. A second
factor, without the penalty, lets experts join and retire. Azoury and Warmuth, 2001.
"""

import math
from typing import Any

import numpy as np

from streamlearn.compiled import EXPERTS, Fields, Floats, array, compiled, group, parameter
from streamlearn.rules.rule import Round, Rule, State


class Factor(Fields):
    sides: Floats = array(EXPERTS)
    upper: Floats = array(EXPERTS, EXPERTS)


class Fit(State):
    penalty: float = parameter(1.0)
    departure: Floats = array(EXPERTS)
    penalised: Factor = group(Factor)
    bare: Factor = group(Factor)
    row: Floats = array(EXPERTS, kept=False)


@compiled
def weigh(round: Round, state: Fit) -> float:
    for i in range(int(round.seated)):
        round.weights[i] = 1.0 / round.seated + state.departure[i]
    return 1.0


@compiled
def filled(round: Round, i: int) -> float:
    return float(round.advice[0, i] if round.awake[i] > 0 else round.plain[0])


@compiled
def forecast(round: Round, state: Fit) -> None:
    total = 0.0
    for i in range(len(round.weights)):
        total += state.departure[i] * filled(round, i)
    round.forecast[0] = round.plain[0] + total


@compiled
def rotate_in(round: Round, factor: Factor, row: Floats, target: float) -> None:
    """Add this round to a factor."""
    sides = factor.sides
    for i in range(len(row)):
        row[i] = filled(round, i)
    for j in range(len(row)):
        upper = factor.upper[j]
        length = math.sqrt(upper[j] ** 2 + row[j] ** 2)
        if length > 0:
            cos, sin = upper[j] / length, row[j] / length
            for i in range(j, len(row)):
                upper[i], row[i] = cos * upper[i] + sin * row[i], cos * row[i] - sin * upper[i]
            sides[j], target = cos * sides[j] + sin * target, cos * target - sin * sides[j]


@compiled
def update(round: Round, state: Fit, outcome: float) -> None:
    departure, fitted, n = state.departure, state.penalised, int(round.seated)
    for factor in (fitted, state.bare):
        rotate_in(round, factor, state.row[:n], outcome - round.plain[0])
    for j in range(n - 1, -1, -1):
        left = fitted.sides[j]
        for i in range(j + 1, n):
            left -= fitted.upper[j, i] * departure[i]
        departure[j] = left / fitted.upper[j, j]


def reseat(old: Fit, new: Fit, before: int, kept: Any, n: int) -> None:
    past = np.zeros((before + n, n + 1))
    if before:
        bare = old.bare.upper[:before, :before]
        past[:before, :n] = bare.mean(axis=1, keepdims=True)  # a newcomer has slept so far
        past[:before, : bare[:, kept].shape[1]] = bare[:, kept]
        past[:before, n] = old.bare.sides[:before]
    for factor, penalty in ((new.bare, 0.0), (new.penalised, new.penalty)):
        past[before:, :n] = math.sqrt(penalty) * np.eye(n)
        fitted = np.linalg.qr(past).R[:n]
        factor.upper[:n, :n], factor.sides[:n] = fitted[:, :n], fitted[:, n]
    new.departure[:n] = np.linalg.solve(fitted[:, :n], fitted[:, n])


RULE = Rule(
    "ridge",
    ("number",),
    Fit,
    weigh,
    update,
    forecast,
    reseat=reseat,
    losses=("square",),
    max_experts=200,
    exempt={
        "weights_sum_to_one": "its weights are linear, not convex",
        "lone_expert_is_followed": "it rescales even a lone expert",
        "units_do_not_matter": "its penalty is in the data's units",
    },
)
