"""The two layers that numbers and distributions share: blends of the experts, and trust in the members.

The first two members are blends of the experts, one that never forgets and one that does. The rest differ by
kind. Trust is one more blend, whose candidates are the members.
"""

from streamlearn.rules.auto import blend
from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, wide
from streamlearn.rules.rule import Floats, View

LASTING, RECENT = range(2)
BLENDS = 2
MOST_MEMBERS = 5

# `rows` holds each blend's sums, then each blend's squares; `spare` holds each blend's weights.
NEWCOMER = (0.0,) * (2 * BLENDS)
INSTANT_REGRETS = BLENDS
SPARE = BLENDS + 1

# `cells` opens with each blend's own.
TRUST_CELLS = BLENDS * blend.CELLS
TRUST_SUMS = TRUST_CELLS + blend.CELLS
TRUST_SQUARES = TRUST_SUMS + MOST_MEMBERS
CELLS = TRUST_SQUARES + MOST_MEMBERS

# Rows of `spare_labels`. Its first column opens with the trust in each member, then each member's regret.
MEMBER_REGRETS, BLEND_FORECASTS = MOST_MEMBERS, 2 * MOST_MEMBERS
SPARE_LABELS = BLEND_FORECASTS + BLENDS


@compiled
def weigh_members(view: View, members: int) -> None:
    """Fill the trust in each member, and each blend's weights."""
    cells, rows, trust = view.cells, view.rows, view.spare_labels[:members, 0]
    blend.weigh(cells[TRUST_CELLS:], cells[TRUST_SUMS:], cells[TRUST_SQUARES:], None, trust)
    for b in range(BLENDS):
        sums, squares = wide(rows[b]), wide(rows[BLENDS + b])
        blend.weigh(cells[b * blend.CELLS :], sums, squares, wide(view.awake), wide(view.spare[b]))


@compiled
def mix_weights(view: View, lasting: float, recent: float, equal: float) -> float:
    """Fill the experts' weights from the trust in each blend and in the members that treat all alike."""
    awake, weights, count = wide(view.awake), wide(view.weights), 0.0
    for i in range(len(awake)):
        count += awake[i]
    each, of_lasting, of_recent = equal / add_up(count), wide(view.spare[LASTING]), wide(view.spare[RECENT])
    for i in range(len(awake)):
        weights[i] = lasting * of_lasting[i] + recent * of_recent[i] + each * awake[i]
    return lasting + recent + equal


@compiled
def teach_blend(view: View, b: int, loss: float) -> None:
    """Learn from the experts' regrets in `spare[INSTANT_REGRETS]`."""
    memory = blend.LASTING if b == LASTING else blend.RECENT
    cells, sums, squares = view.cells[b * blend.CELLS :], wide(view.rows[b]), wide(view.rows[BLENDS + b])
    blend.learn(cells, sums, squares, wide(view.awake), wide(view.spare[INSTANT_REGRETS]), loss, memory)


@compiled
def teach_trust(view: View, regrets: Floats, loss: float) -> None:
    cells, sums, squares = view.cells[TRUST_CELLS:], view.cells[TRUST_SUMS:], view.cells[TRUST_SQUARES:]
    blend.learn(cells, sums, squares, None, regrets, loss, blend.TRUST_MEMORY)
