"""MLpol: weight in proportion to positive regret, with a learning rate for each expert. No parameters.

Gaillard, Stoltz and van Erven, 2014.
"""

from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, highest, wide
from streamlearn.rules.rule import Rule, View

REGRET, SQUARES = range(2)
LARGEST_SQUARE = 0


@compiled
def weigh(view: View) -> float:
    sums, squares = wide(view.rows[REGRET]), wide(view.rows[SQUARES])
    awake, weights = wide(view.awake), wide(view.weights)
    largest, total = max(view.cells[LARGEST_SQUARE], 1e-300), 0.0
    for i in range(len(weights)):
        weights[i] = awake[i] * max(sums[i], 0.0) / (largest + squares[i])
        total += weights[i]
    return add_up(total)


@compiled
def update(view: View, outcome: float) -> None:
    sums, squares, regrets = wide(view.rows[REGRET]), wide(view.rows[SQUARES]), wide(view.regrets)
    largest = view.cells[LARGEST_SQUARE]
    for i in range(len(regrets)):
        square = regrets[i] * regrets[i]
        sums[i] += regrets[i]
        squares[i] += square
        largest = max(largest, square)
    if highest(largest) > view.cells[LARGEST_SQUARE]:  # rare, so the next round need not wait for it
        view.cells[LARGEST_SQUARE] = highest(largest)


RULE = Rule(
    "mlpol", ("label", "number", "distribution"), weigh, update, draws=True, newcomer=(0.0, 0.0), cells=1
)
