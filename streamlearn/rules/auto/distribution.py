"""`auto` for distributions.

The members are a blend of the experts that never forgets, one that does, and the mean. Trust is one more
blend, whose candidates are the members.
"""

from streamlearn.compiled import EXPERTS, OUTPUTS, Fields, Floats, add_up, array, compiled, group, wide
from streamlearn.rules.auto import blend
from streamlearn.rules.auto.blend import Blend
from streamlearn.rules.losses import Loss, distribution_loss, distribution_slope
from streamlearn.rules.pooling import mix, weighted_mean
from streamlearn.rules.rule import Round, Rule, State

LASTING, RECENT, MEAN = range(3)
BLENDS, MEMBERS = 2, 3

# Under log loss one confident miss can cost more than all the gains, so the mean always keeps this share.
LEAST_TRUST_IN_MEAN = 0.1


class Notes(Fields):
    said: Floats = array(OUTPUTS, MEMBERS)


class Trust(Blend):
    sums: Floats = array(MEMBERS)
    squares: Floats = array(MEMBERS)
    weights: Floats = array(MEMBERS, kept=False)
    regrets: Floats = array(MEMBERS, kept=False)


class Mixtures(State):
    notes: Notes = group(Notes, kept=False)
    blends: tuple[Blend, ...] = group(Blend, BLENDS)
    trust: Trust = group(Trust)
    regrets: Floats = array(EXPERTS, kept=False)  # against one blend
    blended: Floats = array(BLENDS, OUTPUTS, kept=False)  # what each blend says now
    mixed: Floats = array(OUTPUTS, kept=False)  # what the members said, under today's trust


@compiled
def weigh(round: Round, state: Mixtures) -> float:
    trust = state.trust.weights
    blend.weigh(state.trust, state.trust.sums, state.trust.squares, None, trust)
    if int(round.loss_code) == Loss.LOG:
        for member in range(MEMBERS):
            trust[member] += LEAST_TRUST_IN_MEAN * ((member == MEAN) - trust[member])
    for each in state.blends:
        blend.weigh_experts(round, each)
    awake, weights, count = wide(round.awake), wide(round.weights), 0.0
    for i in range(len(awake)):
        count += awake[i]
    lasting, recent = wide(state.blends[LASTING].weights), wide(state.blends[RECENT].weights)
    equal = trust[MEAN] / add_up(count)
    for i in range(len(awake)):
        weights[i] = trust[LASTING] * lasting[i] + trust[RECENT] * recent[i] + equal * awake[i]
    return float(trust[LASTING] + trust[RECENT] + trust[MEAN])


@compiled
def forecast(round: Round, state: Mixtures) -> None:
    for b in range(BLENDS):
        mix(round, state.blends[b].weights, state.blended[b])
    for k in range(len(round.forecast)):
        said = state.notes.said[k]
        for b in range(BLENDS):
            said[b] = state.blended[b, k]
        said[MEAN] = round.plain[k]
        round.forecast[k] = weighted_mean(said, state.trust.weights)


@compiled
def teach_blend(round: Round, state: Mixtures, b: int, outcome: int) -> None:
    own, regrets = state.blended[b], state.regrets
    for i in range(len(wide(regrets))):
        regret = 0.0
        for k in range(len(own)):
            slope = distribution_slope(round, own[k], k == outcome)
            regret += wide(round.awake)[i] * slope * (own[k] - wide(round.advice[k])[i])
        wide(regrets)[i] = regret
    memory = blend.LASTING if b == LASTING else blend.RECENT
    blend.learn_experts(round, state.blends[b], regrets, distribution_loss(round, own, outcome), memory)


@compiled
def teach_trust(round: Round, state: Mixtures, outcome: int) -> None:
    mixed, said, trust = state.mixed, state.notes.said, state.trust
    for member in range(MEMBERS):
        trust.regrets[member] = 0.0
    for k in range(len(mixed)):
        mixed[k] = weighted_mean(said[k], trust.weights)
        slope = distribution_slope(round, mixed[k], k == outcome)
        for member in range(MEMBERS):
            trust.regrets[member] += slope * (mixed[k] - said[k, member])
    loss = distribution_loss(round, mixed, outcome)
    blend.learn(trust, trust.sums, trust.squares, None, trust.regrets, loss, blend.TRUST_MEMORY)


@compiled
def update(round: Round, state: Mixtures, outcome: float) -> None:
    for b in range(BLENDS):
        teach_blend(round, state, b, int(outcome))
    teach_trust(round, state, int(outcome))


RULE = Rule("auto", ("distribution",), Mixtures, weigh, update, forecast, version=2)
