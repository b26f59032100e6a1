"""Fixed share: exponential weights that give `alpha` back to everyone, so a new leader is soon followed.

Without `alpha` it is 1 / (rounds + 1); without `eta`, that is tuned as in `ewa`. Herbster and Warmuth, 1998.
"""

import math
from typing import Any

from streamlearn.compiled import EXPERTS, Floats, array, compiled, parameter
from streamlearn.rules.ewa import Tuning, best_regret, learning_rate, widen_gap
from streamlearn.rules.halving import weigh
from streamlearn.rules.rule import Round, Rule


class Shares(Tuning):
    alpha: float = parameter(None)
    weights: Floats = array(EXPERTS)


@compiled
def update(round: Round, state: Shares, outcome: float) -> None:
    weights, rounds = state.weights, round.scores.rounds
    hypotheses = round.joined * rounds  # a switch names a round and an expert
    widen_gap(round, state, learning_rate(state, hypotheses))
    rate, best = learning_rate(state, hypotheses), best_regret(round)
    alpha = state.alpha if state.alpha > 0 else 1.0 / (rounds + 1.0)
    before, after, count = 0.0, 0.0, 0.0
    for i in range(len(weights)):
        if round.awake[i] > 0:
            before += weights[i]
            weights[i] *= math.exp(rate * min(round.regrets[i] - best, 0.0))
            after += weights[i]
            count += 1.0
    for i in range(len(weights)):
        if round.awake[i] > 0:
            weights[i] = before * ((1.0 - alpha) * (weights[i] / after) + alpha / count)


def reseat(old: Shares, new: Shares, before: int, kept: Any, after: int) -> None:
    stayed = old.weights[kept]
    new.weights[len(stayed) : after] = stayed.mean() if len(stayed) else 1.0


RULE = Rule(
    "fixed-share", ("label", "number", "distribution"), Shares, weigh, update, draws=True, reseat=reseat
)
