"""Weigh the experts by their recent record.

Each round is a match between each expert and the average expert, and the two split it by their losses. One
match is all that a wild round can cost. An expert's weight is the fourth power of matches won over lost.
"""

from streamlearn.compiled import EXPERTS, Fields, Floats, add_up, array, compiled, where, wide
from streamlearn.rules.auto.ceiling import TINY
from streamlearn.rules.auto.screen import Screen
from streamlearn.rules.losses import Loss, Shape, number_loss
from streamlearn.rules.rule import Round

MEMORY = 0.97
# Between probabilities, a match with less square loss at stake counts for less. Otherwise an expert who says
# 0 or 1 would win nearly all of them. Log loss has more to fear from such an expert.
LEAST_STAKE, LEAST_STAKE_UNDER_LOG = 0.05, 0.2


class Skill(Fields):
    won: Floats = array(EXPERTS)
    lost: Floats = array(EXPERTS)
    weights: Floats = array(EXPERTS, kept=False)


@compiled
def weigh(round: Round, skill: Skill) -> None:
    """Fill `weights`, which then sum to 1."""
    won, lost, awake, weights = wide(skill.won), wide(skill.lost), wide(round.awake), wide(skill.weights)
    total = 0.0
    for i in range(len(weights)):
        odds = (won[i] + 1.0) / (lost[i] + 1.0)
        weights[i] = awake[i] * (odds * odds) * (odds * odds)
        total += weights[i]
    scale = 1.0 / add_up(total)
    for i in range(len(weights)):
        weights[i] *= scale


@compiled
def learn(round: Round, skill: Skill, screen: Screen, shape: Shape, outcome: float, bounded: bool) -> None:
    advice, awake, deviations = wide(round.advice[0]), wide(round.awake), wide(screen.deviations)
    total = 0.0
    for i in range(len(advice)):
        total += awake[i] * number_loss(shape, screen.median + deviations[i] - outcome)
    average = add_up(total) / screen.count
    if average < TINY or screen.low == screen.high:
        return
    least_stake = bounded * (LEAST_STAKE_UNDER_LOG if int(round.loss_code) == Loss.LOG else LEAST_STAKE)
    won, lost = wide(skill.won), wide(skill.lost)
    for i in range(len(advice)):
        own = number_loss(shape, advice[i] - outcome)  # unscreened, so wild advice loses its match
        per_stake = awake[i] / max(average + own, least_stake)
        kept = where(awake[i] > 0, MEMORY, 1.0)
        won[i] = kept * won[i] + average * per_stake
        lost[i] = kept * lost[i] + own * per_stake
