"""Ridge: the linear weights that fit the past best, pulled towards the plain mean by `penalty`.

A sleeper is given the awake mean as its advice. The fit is of the weights' departure from uniform, kept as
a triangular factor and updated by rotations, which stays accurate where an inverse would not. A second
factor, without the penalty, lets experts join and retire. Azoury and Warmuth, 2001.
"""

import math

import numpy as np

from streamlearn.rules.jit import compiled
from streamlearn.rules.layout import PENALTY, SEATED
from streamlearn.rules.rule import Floats, Rule, View

# Rows: the departure; then for each factor (penalised, bare) its right-hand side and its n rows.
DEPARTURE = 0


@compiled
def weigh(view: View) -> float:
    for i in range(int(view.head[SEATED])):
        view.weights[i] = 1.0 / view.head[SEATED] + view.rows[DEPARTURE, i]
    return 1.0


@compiled
def filled(view: View, i: int) -> float:
    return float(view.advice[0, i] if view.awake[i] > 0 else view.plain[0])


@compiled
def forecast(view: View) -> None:
    total = 0.0
    for i in range(len(view.weights)):
        total += view.rows[DEPARTURE, i] * filled(view, i)
    view.forecast[0] = view.plain[0] + total


@compiled
def rotate_in(view: View, first: int, target: float) -> None:
    """Add this round to the factor that starts at row `first`."""
    sides, row = view.rows[first], view.spare[0, : int(view.head[SEATED])]
    for i in range(len(row)):
        row[i] = filled(view, i)
    for j in range(len(row)):
        upper = view.rows[first + 1 + j]
        length = math.sqrt(upper[j] ** 2 + row[j] ** 2)
        if length > 0:
            cos, sin = upper[j] / length, row[j] / length
            for i in range(j, len(row)):
                upper[i], row[i] = cos * upper[i] + sin * row[i], cos * row[i] - sin * upper[i]
            sides[j], target = cos * sides[j] + sin * target, cos * target - sin * sides[j]


@compiled
def update(view: View, outcome: float) -> None:
    departure = view.rows[DEPARTURE]
    n = int(view.head[SEATED])
    for first in (1, n + 2):
        rotate_in(view, first, outcome - view.plain[0])
    for j in range(n - 1, -1, -1):
        left = view.rows[1, j]
        for i in range(j + 1, n):
            left -= view.rows[2 + j, i] * departure[i]
        departure[j] = left / view.rows[2 + j, j]


def reshape(head: Floats, rows: Floats, kept: list[int], newcomers: int) -> Floats:
    old, n = rows.shape[1], len(kept) + newcomers
    past = np.zeros((old + n, n + 1))
    if old:
        bare = rows[old + 3 :]
        past[:old, : len(kept)] = bare[:, kept]
        past[:old, len(kept) : n] = bare.mean(axis=1, keepdims=True)  # a newcomer has slept so far
        past[:old, n] = rows[old + 2]
    bare = np.linalg.qr(past).R[:n]
    past[old:, :n] = math.sqrt(head[PENALTY]) * np.eye(n)
    penalised = np.linalg.qr(past).R[:n]
    departure = np.linalg.solve(penalised[:, :n], penalised[:, n])
    return np.vstack([departure, penalised[:, n], penalised[:, :n], bare[:, n], bare[:, :n]])


RULE = Rule(
    "ridge",
    ("number",),
    weigh,
    update,
    forecast,
    parameters={"penalty": 1.0},
    spare=1,
    reshape=reshape,
    losses=("square",),
    max_experts=200,
    exempt={
        "weights_sum_to_one": "its weights are linear, not convex",
        "lone_expert_is_followed": "it rescales even a lone expert",
        "units_do_not_matter": "its penalty is in the data's units",
    },
)
