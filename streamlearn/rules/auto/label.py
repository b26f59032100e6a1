"""`auto` for labels: the plain vote, until a weighted vote has clearly made fewer mistakes.

There are two challengers. One weighs each expert by the log-odds of its recent record, which is the best vote
when experts err independently. The other is a blend on the Brier loss of the vote's shares, which is not
fooled by experts that copy each other. A challenger takes over while it passes a sign test against the plain
vote. The blend always keeps a small share: it settles ties, and shows in the weights who has been right.
"""

import math

from streamlearn.compiled import EXPERTS, OUTPUTS, Fields, Floats, array, compiled, group
from streamlearn.rules.auto import blend
from streamlearn.rules.auto.blend import Blend
from streamlearn.rules.pooling import TIE, largest, vote
from streamlearn.rules.rule import Round, Rule, State

STANDARD_ERRORS = 2.0  # the lead that a challenger needs
BLEND_SHARE = 0.2
LEAST_LOG_ODDS = 1e-3  # where nobody is right half of the time, this is the plain vote

BLEND, LOG_ODDS, PLAIN = range(3)
CHALLENGERS = 2


class Notes(Fields):
    shares: Floats = array(CHALLENGERS, OUTPUTS)


class Votes(State):
    notes: Notes = group(Notes, kept=False)
    blend: Blend = group(Blend)
    right: Floats = array(EXPERTS)
    wrong: Floats = array(EXPERTS)
    lead: Floats = array(CHALLENGERS)  # mistakes saved against the plain vote
    lead_variance: Floats = array(CHALLENGERS)
    log_odds: Floats = array(EXPERTS, kept=False)
    regrets: Floats = array(EXPERTS, kept=False)  # against the blend
    blend_shares: Floats = array(OUTPUTS, kept=False)  # its vote now


@compiled
def leader(state: Votes) -> int:
    best, best_margin = PLAIN, 0.0
    for c in range(CHALLENGERS):
        margin = state.lead[c] - STANDARD_ERRORS * math.sqrt(state.lead_variance[c])
        if margin > best_margin:
            best, best_margin = c, margin
    return best


@compiled
def weigh(round: Round, state: Votes) -> float:
    awake, blended = round.awake, state.blend.weights
    blend.weigh_experts(round, state.blend)
    for i in range(len(awake)):
        odds = (state.right[i] + 2.0) / (state.wrong[i] + 1.0)  # a newcomer is thought right 2 times in 3
        state.log_odds[i] = max(math.log(odds), LEAST_LOG_ODDS) if awake[i] else 0.0
    chosen = leader(state)
    leading = awake if chosen == PLAIN else blended if chosen == BLEND else state.log_odds
    total = 0.0
    for i in range(len(awake)):
        total += leading[i]
    for i in range(len(awake)):
        round.weights[i] = (1.0 - BLEND_SHARE) / total * leading[i] + BLEND_SHARE * blended[i]
    return 1.0


@compiled
def forecast(round: Round, state: Votes) -> None:
    for c, weights in enumerate((state.blend.weights, state.log_odds)):
        vote(round, weights, state.notes.shares[c])
    for k in range(len(round.forecast)):
        state.blend_shares[k] = state.notes.shares[BLEND, k]
    vote(round, round.weights, round.forecast)


@compiled
def mistake(shares: Floats, outcome: int) -> float:
    """Ties, to rounding, are split evenly."""
    enough = largest(shares) - TIE
    if outcome < 0 or shares[outcome] < enough:
        return 1.0
    tied = 0.0
    for k in range(len(shares)):
        tied += shares[k] >= enough
    return 1.0 - 1.0 / tied


@compiled
def teach_blend(round: Round, state: Votes, outcome: int) -> None:
    shares, regrets = state.blend_shares, state.regrets
    on_outcome = shares[outcome] if outcome >= 0 else 0.0
    agreement = 0.0
    for k in range(len(shares)):
        agreement += shares[k] * shares[k]
    for i in range(len(regrets)):
        said = int(round.advice[0, i])
        regrets[i] = 2.0 * round.awake[i] * ((agreement - on_outcome) - (shares[said] - (said == outcome)))
    brier = agreement - 2.0 * on_outcome + 1.0
    blend.learn_experts(round, state.blend, regrets, brier, blend.RECENT)


@compiled
def update(round: Round, state: Votes, outcome: float) -> None:
    teach_blend(round, state, int(outcome))
    for i in range(len(round.awake)):
        kept = blend.RECENT if round.awake[i] else 1.0
        state.right[i] = kept * state.right[i] + round.awake[i] - round.losses[i]
        state.wrong[i] = kept * state.wrong[i] + round.losses[i]
    plain = mistake(round.plain, int(outcome))
    for c in range(CHALLENGERS):
        saved = plain - mistake(state.notes.shares[c], int(outcome))
        state.lead[c] = blend.TRUST_MEMORY * state.lead[c] + saved
        state.lead_variance[c] = blend.TRUST_MEMORY**2 * state.lead_variance[c] + saved * saved


RULE = Rule("auto", ("label",), Votes, weigh, update, forecast)
