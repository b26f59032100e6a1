"""Label streams: advice is a label's code, and the forecast is each label's share of the weight."""

from streamlearn.rules.jit import compiled
from streamlearn.rules.lanes import add_up, where, wide
from streamlearn.rules.rule import Floats, View

TIE = 1e-12  # rescaling leaves rounding errors in shares that are equal in exact arithmetic
FEW_LABELS = 8  # up to here, a pass in lanes for each label beats one pass over single experts


@compiled
def pool(view: View, weights: Floats, out: Floats) -> None:
    """Each label's total weight."""
    if len(out) <= FEW_LABELS:
        codes, mass = wide(view.advice[0]), wide(weights)
        for k in range(len(out)):
            share = 0.0
            for i in range(len(codes)):
                share += where(codes[i] == k, mass[i], 0.0)
            out[k] = add_up(share)
    else:
        for k in range(len(out)):
            out[k] = 0.0
        for i in range(len(weights)):
            out[int(view.advice[0, i])] += weights[i]


@compiled
def forecast(view: View) -> None:
    vote(view, view.weights, view.forecast)


@compiled
def vote(view: View, weights: Floats, shares: Floats) -> None:
    """Each label's share of the weight."""
    pool(view, weights, shares)
    total = 0.0
    for k in range(len(shares)):
        total += shares[k]
    for k in range(len(shares)):
        shares[k] /= total


@compiled
def largest(shares: Floats) -> float:
    top = 0.0
    for k in range(len(shares)):
        top = max(top, shares[k])
    return top


@compiled
def decide(view: View, rank: Floats) -> float:
    """The label with the largest share; a tie goes to the one that sorts first."""
    enough = largest(view.forecast) - TIE
    best, best_rank = 0, float(len(rank))
    for k in range(len(rank)):
        if view.forecast[k] >= enough and rank[k] < best_rank:
            best, best_rank = k, rank[k]
    return float(best)


@compiled
def scorable(view: View, outcome: float) -> bool:
    return True


@compiled
def plain_vote_loss(plain: Floats, outcome: int) -> float:
    """Ties are split evenly."""
    if outcome < 0:
        return 1.0
    ahead, level = 0, 0
    for k in range(len(plain)):
        ahead += plain[k] > plain[outcome]
        level += plain[k] == plain[outcome]
    return 1.0 - (ahead == 0) / level


@compiled
def judge(
    view: View, outcome: float, prediction: float, draws: bool, rank: Floats
) -> tuple[float, float, float, float]:
    y = int(outcome)
    wrong_share = 1.0 - view.forecast[y] if y >= 0 else 1.0
    codes, awake, losses, regrets = (
        wide(view.advice[0]),
        wide(view.awake),
        wide(view.losses),
        wide(view.regrets),
    )
    for i in range(len(codes)):
        losses[i] = wrong = where(codes[i] == outcome, 0.0, awake[i])
        regrets[i] = awake[i] * wrong_share - wrong
    loss = 1.0 * (prediction != outcome)
    if draws:
        expected, current = (1.0 - view.published[y] if y >= 0 else 1.0), wrong_share
    else:
        expected, current = loss, 1.0 * (decide(view, rank) != outcome)
    return loss, expected, plain_vote_loss(view.plain, y), expected - current
