"""`auto` for labels: the plain vote, until a weighted vote has clearly made fewer mistakes.

There are two challengers. One weighs each expert by the log-odds of its recent record, which is the best vote
when experts err independently. The other is a blend on the Brier loss of the vote's shares, which is not
fooled by experts that copy each other. A challenger takes over while it passes a sign test against the plain
vote. The blend always keeps a small share: it settles ties, and shows in the weights who has been right.
"""

import math

from streamlearn.rules.auto import blend
from streamlearn.rules.jit import compiled
from streamlearn.rules.kinds.label import TIE, largest, vote
from streamlearn.rules.lanes import wide
from streamlearn.rules.rule import Floats, Rule, View

STANDARD_ERRORS = 2.0  # the lead that a challenger needs
BLEND_SHARE = 0.2
LEAST_LOG_ODDS = 1e-3  # where nobody is right half of the time, this is the plain vote

BLEND, LOG_ODDS, PLAIN = range(3)  # rows of `spare` (weights) and of `label_notes` (shares of the vote)
CHALLENGERS = 2
INSTANT_REGRETS = CHALLENGERS  # a row of `spare`
SUMS, SQUARES, RIGHT, WRONG = range(4)  # `rows`

# `cells`: the blend's, then each challenger's mistakes saved against the plain vote, and their variance.
LEAD, LEAD_VARIANCE, CELLS = (blend.CELLS + k * CHALLENGERS for k in range(3))


@compiled
def leader(cells: Floats) -> int:
    best, best_margin = PLAIN, 0.0
    for c in range(CHALLENGERS):
        margin = cells[LEAD + c] - STANDARD_ERRORS * math.sqrt(cells[LEAD_VARIANCE + c])
        if margin > best_margin:
            best, best_margin = c, margin
    return best


@compiled
def weigh(view: View) -> float:
    rows, awake = view.rows, view.awake
    blend.weigh(view.cells, wide(rows[SUMS]), wide(rows[SQUARES]), wide(awake), wide(view.spare[BLEND]))
    for i in range(len(awake)):
        odds = (rows[RIGHT, i] + 2.0) / (rows[WRONG, i] + 1.0)  # a newcomer is thought right 2 times in 3
        view.spare[LOG_ODDS, i] = max(math.log(odds), LEAST_LOG_ODDS) if awake[i] else 0.0
    chosen = leader(view.cells)
    leading = awake if chosen == PLAIN else view.spare[chosen]
    total = 0.0
    for i in range(len(awake)):
        total += leading[i]
    for i in range(len(awake)):
        view.weights[i] = (1.0 - BLEND_SHARE) / total * leading[i] + BLEND_SHARE * view.spare[BLEND, i]
    return 1.0


@compiled
def forecast(view: View) -> None:
    for c in range(CHALLENGERS):
        vote(view, view.spare[c], view.label_notes[c])
    for k in range(len(view.forecast)):
        view.spare_labels[BLEND, k] = view.label_notes[BLEND, k]
    vote(view, view.weights, view.forecast)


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
def teach_blend(view: View, outcome: int) -> None:
    shares, regrets = view.spare_labels[BLEND], view.spare[INSTANT_REGRETS]
    on_outcome = shares[outcome] if outcome >= 0 else 0.0
    agreement = 0.0
    for k in range(len(shares)):
        agreement += shares[k] * shares[k]
    for i in range(len(regrets)):
        said = int(view.advice[0, i])
        regrets[i] = 2.0 * view.awake[i] * ((agreement - on_outcome) - (shares[said] - (said == outcome)))
    brier = agreement - 2.0 * on_outcome + 1.0
    sums, squares = wide(view.rows[SUMS]), wide(view.rows[SQUARES])
    blend.learn(view.cells, sums, squares, wide(view.awake), wide(regrets), brier, blend.RECENT)


@compiled
def update(view: View, outcome: float) -> None:
    teach_blend(view, int(outcome))
    rows, cells = view.rows, view.cells
    for i in range(len(view.awake)):
        kept = blend.RECENT if view.awake[i] else 1.0
        rows[RIGHT, i] = kept * rows[RIGHT, i] + view.awake[i] - view.losses[i]
        rows[WRONG, i] = kept * rows[WRONG, i] + view.losses[i]
    plain = mistake(view.plain, int(outcome))
    for c in range(CHALLENGERS):
        saved = plain - mistake(view.label_notes[c], int(outcome))
        cells[LEAD + c] = blend.TRUST_MEMORY * cells[LEAD + c] + saved
        cells[LEAD_VARIANCE + c] = blend.TRUST_MEMORY**2 * cells[LEAD_VARIANCE + c] + saved * saved


RULE = Rule(
    "auto",
    ("label",),
    weigh,
    update,
    forecast,
    newcomer=(0.0,) * 4,
    cells=CELLS,
    label_notes=CHALLENGERS,
    spare=CHALLENGERS + 1,
    spare_labels=1,
)
