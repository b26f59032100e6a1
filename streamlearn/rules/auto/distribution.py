"""`auto` for distributions. The members are a lasting blend, a recent blend and the mean."""

from streamlearn.compiled import OUTPUTS, Fields, Floats, array, compiled, group
from streamlearn.rules.auto import members
from streamlearn.rules.auto.members import BLENDS, LASTING, RECENT, Members
from streamlearn.rules.losses import distribution_loss, distribution_slope
from streamlearn.rules.pooling import mix, weighted_mean
from streamlearn.rules.rule import Round, Rule

MEAN, MEMBERS = BLENDS, BLENDS + 1


class Notes(Fields):
    said: Floats = array(OUTPUTS, MEMBERS)


class Mixtures(Members):
    notes: Notes = group(Notes, kept=False)
    blended: Floats = array(BLENDS, OUTPUTS, kept=False)  # what each blend says now
    mixed: Floats = array(OUTPUTS, kept=False)  # what the members said, under today's trust


@compiled
def weigh(round: Round, state: Mixtures) -> float:
    members.weigh_members(round, state, MEMBERS)
    trust = state.trust.weights
    return members.mix_weights(round, state, trust[LASTING], trust[RECENT], trust[MEAN])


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
    for i in range(len(regrets)):
        regrets[i] = 0.0
    for k in range(len(own)):
        slope = distribution_slope(round, own[k], k == outcome)
        for i in range(len(regrets)):
            regrets[i] += round.awake[i] * slope * (own[k] - round.advice[k, i])
    members.teach_blend(round, state, b, distribution_loss(round, own, outcome))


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
    members.teach_trust(trust, MEMBERS, distribution_loss(round, mixed, outcome))


@compiled
def update(round: Round, state: Mixtures, outcome: float) -> None:
    for b in range(BLENDS):
        teach_blend(round, state, b, int(outcome))
    teach_trust(round, state, int(outcome))


RULE = Rule("auto", ("distribution",), Mixtures, weigh, update, forecast)
