"""MLpol: weight in proportion to positive regret, with a learning rate for each expert. No parameters.

Gaillard, Stoltz and van Erven, 2014.
"""

from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Rule, View

REGRET, SQUARES = range(2)
LARGEST_SQUARE = 0


@compiled
def weigh(view: View) -> float:
    largest = max(view.cells[LARGEST_SQUARE], 1e-300)
    total = 0.0
    for i in range(len(view.weights)):
        weight = view.awake[i] * max(view.rows[REGRET, i], 0.0) / (largest + view.rows[SQUARES, i])
        view.weights[i] = weight
        total += weight
    return total


@compiled
def update(view: View, outcome: float) -> None:
    largest = view.cells[LARGEST_SQUARE]
    for i in range(len(view.regrets)):
        regret = view.regrets[i]
        view.rows[REGRET, i] += regret
        view.rows[SQUARES, i] += regret * regret
        largest = max(largest, regret * regret)
    view.cells[LARGEST_SQUARE] = largest


RULE = Rule(
    "mlpol", ("label", "number", "distribution"), weigh, update, draws=True, newcomer=(0.0, 0.0), cells=1
)
