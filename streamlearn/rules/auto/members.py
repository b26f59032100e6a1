"""The two layers that numbers and distributions share: blends of the experts, and trust in the members.

The first two members are blends of the experts, one that never forgets and one that does. The rest differ by
kind. Trust is one more blend, whose candidates are the members.
"""

from streamlearn.compiled import EXPERTS, Floats, add_up, array, compiled, group, wide
from streamlearn.rules.auto import blend
from streamlearn.rules.auto.blend import Blend
from streamlearn.rules.rule import Round, State

LASTING, RECENT = range(2)
BLENDS, MOST_MEMBERS = 2, 5


class Trust(Blend):
    sums: Floats = array(MOST_MEMBERS)
    squares: Floats = array(MOST_MEMBERS)
    weights: Floats = array(MOST_MEMBERS, kept=False)
    regrets: Floats = array(MOST_MEMBERS, kept=False)


class Members(State):
    blends: tuple[Blend, ...] = group(Blend, BLENDS)
    trust: Trust = group(Trust)
    regrets: Floats = array(EXPERTS, kept=False)  # against one blend


@compiled
def weigh_members(round: Round, state: Members, members: int) -> None:
    """Fill the trust in each member, and each blend's weights."""
    trust = state.trust
    blend.weigh(trust, trust.sums, trust.squares, None, trust.weights[:members])
    for each in state.blends:
        blend.weigh_experts(round, each)


@compiled
def mix_weights(round: Round, state: Members, lasting: float, recent: float, equal: float) -> float:
    """Fill the experts' weights from the trust in each blend and in the members that treat all alike."""
    awake, weights, count = wide(round.awake), wide(round.weights), 0.0
    for i in range(len(awake)):
        count += awake[i]
    of_lasting, of_recent = wide(state.blends[LASTING].weights), wide(state.blends[RECENT].weights)
    each = equal / add_up(count)
    for i in range(len(awake)):
        weights[i] = lasting * of_lasting[i] + recent * of_recent[i] + each * awake[i]
    return lasting + recent + equal


@compiled
def teach_blend(round: Round, state: Members, b: int, loss: float) -> None:
    memory = blend.LASTING if b == LASTING else blend.RECENT
    blend.learn_experts(round, state.blends[b], state.regrets, loss, memory)


@compiled
def teach_trust(trust: Trust, members: int, loss: float) -> None:
    blend.learn(trust, trust.sums, trust.squares, None, trust.regrets[:members], loss, blend.TRUST_MEMORY)
