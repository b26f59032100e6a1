"""MLpol: weight in proportion to positive regret, with a learning rate for each expert. No parameters.

Gaillard, Stoltz and van Erven, 2014.
"""

from streamlearn.compiled import EXPERTS, Floats, add_up, array, compiled, highest, scalar, wide
from streamlearn.rules.rule import Round, Rule, State


class Regrets(State):
    sums: Floats = array(EXPERTS)
    squares: Floats = array(EXPERTS)
    largest_square: float = scalar()


@compiled
def weigh(round: Round, state: Regrets) -> float:
    sums, squares = wide(state.sums), wide(state.squares)
    awake, weights = wide(round.awake), wide(round.weights)
    largest, total = max(state.largest_square, 1e-300), 0.0
    for i in range(len(weights)):
        weights[i] = weight = awake[i] * max(sums[i], 0.0) / (largest + squares[i])
        total += weight
    return add_up(total)


@compiled
def update(round: Round, state: Regrets, outcome: float) -> None:
    sums, squares, regrets = wide(state.sums), wide(state.squares), wide(round.regrets)
    largest = state.largest_square
    for i in range(len(regrets)):
        regret = regrets[i]
        square = regret * regret
        sums[i] += regret
        squares[i] += square
        largest = max(largest, square)
    if highest(largest) > state.largest_square:  # rare, so the next round need not wait for it
        state.largest_square = highest(largest)


RULE = Rule("mlpol", ("label", "number", "distribution", "quantiles"), Regrets, weigh, update, draws=True)
