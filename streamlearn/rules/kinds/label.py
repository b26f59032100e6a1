"""Label streams: advice is a label's code, and the forecast is each label's share of the weight."""

from streamlearn.rules.jit import compiled, compiled_strictly
from streamlearn.rules.rule import Floats, View

TIE = 1e-12  # rescaling leaves rounding errors in shares that are equal in exact arithmetic


@compiled
def pool(view: View, weights: Floats, out: Floats) -> None:
    codes = view.advice[0]
    for k in range(len(out)):
        out[k] = 0.0
    for i in range(len(codes)):
        out[int(codes[i])] += weights[i]
    normalise(out)


@compiled
def forecast(view: View) -> None:
    pool(view, view.weights, view.forecast)


@compiled_strictly
def normalise(shares: Floats) -> None:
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
    top = largest(plain)
    if outcome < 0 or plain[outcome] < top:
        return 1.0
    tied = 0.0
    for k in range(len(plain)):
        tied += plain[k] == top
    return 1.0 - 1.0 / tied


@compiled
def judge(
    view: View, outcome: float, prediction: float, draws: bool, rank: Floats
) -> tuple[float, float, float, float]:
    y = int(outcome)
    wrong_share = 1.0 - view.forecast[y] if y >= 0 else 1.0
    codes = view.advice[0]
    for i in range(len(codes)):
        wrong = view.awake[i] if codes[i] != outcome else 0.0
        view.losses[i] = wrong
        view.regrets[i] = view.awake[i] * wrong_share - wrong
    loss = 1.0 * (prediction != outcome)
    if draws:
        expected, current = (1.0 - view.published[y] if y >= 0 else 1.0), wrong_share
    else:
        expected, current = loss, 1.0 * (decide(view, rank) != outcome)
    return loss, expected, plain_vote_loss(view.plain, y), expected - current
