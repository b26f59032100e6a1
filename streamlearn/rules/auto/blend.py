"""The learner that all kinds share: MLpol with forgetting, a ceiling on each round, and a cautious start.

It weighs candidates: experts (in lanes) or members. Each has a discounted sum of its instant regrets, R, and
of their squares, V. With P the recent peak of a round's size, its weight is the positive part of

    R / (P² + V)  +  P / (P² + the mean of V)

The first term is MLpol's. The second credits everyone with one good round, so that weights leave the plain
mean gradually; it fades as evidence grows, and is all that a newcomer has.
"""

from typing import Any

from streamlearn.compiled import EXPERTS, Floats, add_up, array, compiled, highest, scalar, where, wide
from streamlearn.rules.auto.ceiling import TINY, Ceiling, admit
from streamlearn.rules.rule import Round

# What is kept of the past after each round.
LASTING, RECENT, TRUST_MEMORY = 1.0, 0.99, 0.999

# A round's size is at least this share of its loss, or rounding errors between candidates that agree would
# be scaled up into evidence.
LEAST_SIZE = 0.1


class Blend(Ceiling):
    """Of the experts. A blend of members overrides the arrays."""

    mean_squares: float = scalar()
    sums: Floats = array(EXPERTS)
    squares: Floats = array(EXPERTS)
    weights: Floats = array(EXPERTS, kept=False)


@compiled
def presence(awake: Floats | None, candidate: int) -> Any:
    """Members have no `awake`: they never sleep."""
    if awake is None:
        return 1.0
    return awake[candidate]


@compiled
def weigh(blend: Blend, sums: Floats, squares: Floats, awake: Floats | None, weights: Floats) -> None:
    """Fill `weights`, which then sum to 1."""
    peak = blend.peak
    damping = max(peak * peak, TINY)
    credit = peak / (damping + blend.mean_squares)
    total = 0.0
    for i in range(len(weights)):
        weights[i] = presence(awake, i) * max(sums[i] / (damping + squares[i]) + credit, 0.0)
        total += weights[i]
    if add_up(total) < TINY:
        for i in range(len(weights)):
            weights[i] = presence(awake, i)
            total += weights[i]
    scale = 1.0 / add_up(total)
    for i in range(len(weights)):
        weights[i] *= scale


@compiled
def learn(
    blend: Blend,
    sums: Floats,
    squares: Floats,
    awake: Floats | None,
    regrets: Floats,
    loss: float,
    memory: float,
    bounded: bool = False,
) -> None:
    """Add a round's instant regrets (0 for sleepers, who forget nothing). `loss` is the blend's own."""
    sizes = LEAST_SIZE * loss
    for i in range(len(regrets)):
        sizes = max(sizes, abs(regrets[i]))
    size = highest(sizes)
    if size == 0:
        return
    now, past = admit(blend, size, bounded)
    added, count = 0.0, 0.0
    for i in range(len(regrets)):
        regret = now * regrets[i]
        kept = past * where(presence(awake, i) > 0, memory, 1.0)
        sums[i] = kept * sums[i] + regret
        squares[i] = kept * kept * squares[i] + regret * regret
        added += regret * regret
        count += presence(awake, i)
    blend.mean_squares = (past * memory) ** 2 * blend.mean_squares + add_up(added) / add_up(count)


@compiled
def weigh_experts(round: Round, blend: Blend) -> None:
    weigh(blend, wide(blend.sums), wide(blend.squares), wide(round.awake), wide(blend.weights))


@compiled
def learn_experts(
    round: Round, blend: Blend, regrets: Floats, loss: float, memory: float, bounded: bool = False
) -> None:
    learn(
        blend, wide(blend.sums), wide(blend.squares), wide(round.awake), wide(regrets), loss, memory, bounded
    )
