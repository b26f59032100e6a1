"""On curves, learn whether the steps should share their weights or keep them apart.

An expert may be good an hour ahead and poor a day ahead. So the whole rule runs twice: on one state that
learns from every step, and quickly; and on a state for each step, which learns what is special about it.
Half of each is hard to beat, so the mix leaves that only as far as the evidence is clear. The errors of one
curve go together, so a curve's worth of steps is one vote, however large its errors are.
"""

import math
from typing import Any

from streamlearn.compiled import EXPERTS, Fields, Floats, array, compiled, group, scalar, wide
from streamlearn.rules.auto.ceiling import TINY
from streamlearn.rules.rule import Mixer, Round, Said

MEMORY = 0.998  # for each curve
SOME_EVIDENCE, FULL_EVIDENCE = 2.0, 5.0  # standard errors, between which the mix moves to one side
ROUNDING = 1e-12  # forecasts this close are the same


class Mixing(Fields):
    lean: float = scalar()  # from -1, all shared, to 1, all apart
    votes: float = scalar()  # each is from -1 to 1
    vote_squares: float = scalar()
    # Towards the next vote: what keeping apart has saved, the most that it could have, and the steps.
    gain: float = scalar()
    stake: float = scalar()
    steps: float = scalar()
    shared_weights: Floats = array(EXPERTS, kept=False)
    said: Said = group(Said, kept=False)


@compiled
def mix(round: Round, mixing: Mixing, total: float) -> None:
    share = (1.0 + mixing.lean) / 2
    for k in range(len(mixing.said.apart)):
        shared, apart = mixing.said.shared[k], round.forecast[k]
        mixing.said.apart[k], value = apart, (1.0 - share) * shared + share * apart
        round.forecast[k] = min(max(value, min(shared, apart)), max(shared, apart))  # exact where they agree
    weights, shared_weights = wide(round.weights), wide(mixing.shared_weights)
    for i in range(len(weights)):
        weights[i] = share * weights[i] + (1.0 - share) * total * shared_weights[i]


@compiled
def learn(round: Round, mixing: Mixing, slope: Any, outcome: float) -> None:
    for k in range(len(mixing.said.apart)):
        shared, apart = mixing.said.shared[k], mixing.said.apart[k]
        gain = slope(round, k, (shared + apart) / 2, outcome) * (shared - apart)
        if abs(shared - apart) > ROUNDING * abs(shared):
            mixing.gain += gain
            mixing.stake += abs(gain)
    mixing.steps += 1.0
    if mixing.steps >= round.steps:
        vote = mixing.gain / (mixing.stake + TINY)
        mixing.gain = mixing.stake = mixing.steps = 0.0
        mixing.votes = MEMORY * mixing.votes + vote
        mixing.vote_squares = MEMORY**2 * mixing.vote_squares + vote * vote
        evidence = abs(mixing.votes) / math.sqrt(mixing.vote_squares + TINY)
        way = (evidence - SOME_EVIDENCE) / (FULL_EVIDENCE - SOME_EVIDENCE)
        mixing.lean = math.copysign(min(max(way, 0.0), 1.0), mixing.votes)


def mixer(slope: Any) -> Mixer:
    return Mixer(Mixing, mix, learn, slope)
