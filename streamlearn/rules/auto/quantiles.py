"""`auto` for quantiles.

Experts are weighed by their recent skill and their long record. Their advice is pooled with the extremes
trimmed, nudged towards where recent outcomes fell, and blended with a band round the pool's own median, which
earns its share where the experts are all too wide or too narrow.
"""

import math
from typing import Any

from streamlearn.compiled import EXPERTS, OUTPUTS, Fields, Floats, array, compiled, group, scalar
from streamlearn.rules import band, edges
from streamlearn.rules.auto import by_step, trimmed_pool
from streamlearn.rules.auto.trimmed_pool import Scratch
from streamlearn.rules.band import TINY, Band, clip, follow
from streamlearn.rules.levels import mean_pinball, median_of
from streamlearn.rules.rule import Round, Rule, State

MEMORY, LONG_MEMORY = 0.9, 0.995  # of skill, and of the record by which a lasting best expert takes over
PRIOR_ROUNDS = 3.0  # of average skill, that everyone is credited with
SKILL_CAP, SHARPNESS = 1.5, 3.0
FIRST_TILT, TILT_RATE = 0.5, 4.0  # the tilt stays within 0 to 1
NUDGE, NUDGE_RATE = 0.25, 0.5  # at most that share of the error that the pool implies
BLEND_RATE = 0.03


class Notes(Fields):
    pool: Floats = array(OUTPUTS)
    band: Any = group(band.Notes)


class Quantiles(State):
    notes: Notes = group(Notes, kept=False)
    skill: Floats = array(EXPERTS)  # a discounted sum over `rounds`; lower is better
    rounds: Floats = array(EXPERTS)
    record: Floats = array(EXPERTS)
    tilt: float = scalar()  # less FIRST_TILT
    lean: float = scalar()  # from -1 to 1: where recent outcomes fell in the pool
    band_share: float = scalar()
    band: Band = group(Band)
    log_ratios: Floats = array(EXPERTS, kept=False)
    scratch: Scratch = group(Scratch, kept=False)


@compiled
def weigh(round: Round, state: Quantiles) -> float:
    """The exponent is bounded, so nobody is ever out of the race."""
    weights, total = round.weights, 0.0
    for i in range(len(weights)):
        recent = state.skill[i] / (state.rounds[i] + PRIOR_ROUNDS)
        weights[i] = math.exp(-SHARPNESS * recent - SHARPNESS * state.record[i]) if round.awake[i] else 0.0
        total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total
    return 1.0


@compiled
def forecast(round: Any, state: Quantiles) -> None:
    levels, notes, usual_error = round.levels, state.notes, state.band.slow_error
    tilt = FIRST_TILT + state.tilt if state.band.edges.has_learnt else 0.0  # at first, the plain trimmed mean
    last = len(notes.pool) - 1
    trimmed_pool.pool(round, state.scratch, tilt, state.band.last_outcome, usual_error)
    pool = state.scratch.pooled.cells[: last + 1]
    # The mean absolute error that the pool's width implies, if errors were normal.
    spread = 0.8 * abs(pool[last] - pool[0]) / max(levels.normal[last] - levels.normal[0], 1e-9)
    nudge = NUDGE * state.lean * spread  # experts lag behind a wave together
    middle = median_of(levels.level, pool)
    low, high = edges.limits(state.band.edges, middle, usual_error)
    band.predict(state.band, levels, clip(middle + nudge, low, high), spread, pool[last], notes.band)
    own = notes.band.quantiles
    for k in range(len(pool)):
        notes.pool[k] = pooled = pool[k] + nudge
        own[k] = own[k] if notes.band.published else pooled
        round.forecast[k] = low = clip(pooled + state.band_share * (own[k] - pooled), low, high)
    round.correction = median_of(levels.level, round.forecast) - middle


@compiled
def learn_skill(round: Round, state: Quantiles, pool_loss: float) -> None:
    """A ratio of losses, so a quiet week teaches as much as the peak; centred, so a newcomer is average."""
    ratios, mean, count = state.log_ratios, 0.0, 0.0
    for i in range(len(ratios)):
        if round.awake[i]:
            ratios[i] = clip(math.log((round.losses[i] + TINY) / (pool_loss + TINY)), -SKILL_CAP, SKILL_CAP)
            mean += ratios[i]
            count += 1.0
    mean /= count
    for i in range(len(ratios)):
        if round.awake[i]:
            state.skill[i] = MEMORY * state.skill[i] + (ratios[i] - mean)
            state.record[i] += (1.0 - LONG_MEMORY) * (ratios[i] - mean - state.record[i])
            state.rounds[i] = MEMORY * state.rounds[i] + 1.0


@compiled
def learn_pool(levels: Floats, state: Quantiles, outcome: float) -> None:
    """Outcomes above the pool push it up, and outcomes in its tails tilt it wider. A tie says nothing."""
    pool, above, outside = state.notes.pool, 0.0, 0.0
    for k in range(len(pool)):
        miss = levels[k] - (outcome < pool[k]) if abs(outcome - pool[k]) > 1e-12 * abs(outcome) else 0.0
        above += miss
        outside += miss * (2.0 * levels[k] - 1.0)
    state.lean = follow(state.lean, 2.0 * above / len(pool), NUDGE_RATE)
    state.tilt = clip(state.tilt + TILT_RATE * outside / len(pool), -FIRST_TILT, 1.0 - FIRST_TILT)


@compiled
def learn_band_share(round: Any, state: Quantiles, outcome: float) -> None:
    """The band starts with no say, and earns it by gradient steps on the pinball loss."""
    pool, slope, gap = state.notes.pool, 0.0, 0.0
    for k in range(len(pool)):
        apart = state.notes.band.quantiles[k] - pool[k]
        slope += (round.levels.level[k] - (outcome < pool[k] + state.band_share * apart)) * apart
        gap += abs(apart) / round.levels.gain[k]
    if gap > TINY:
        state.band_share = clip(state.band_share + BLEND_RATE * slope / gap, 0.0, 1.0)


@compiled
def update(round: Any, state: Quantiles, outcome: float) -> None:
    learn_skill(round, state, mean_pinball(round.levels.level, state.notes.pool, outcome))
    learn_pool(round.levels.level, state, outcome)
    learn_band_share(round, state, outcome)
    band.update(state.band, round.levels, state.notes.band, outcome)


@compiled
def output_slope(round: Any, output: int, value: float, outcome: float) -> float:
    return float((outcome < value) - round.levels.level[output])


RULE = Rule(
    "auto",
    ("quantiles",),
    Quantiles,
    weigh,
    update,
    forecast,
    mixer=by_step.mixer(output_slope),
    exempt={"lone_expert_is_followed": "it recalibrates quantiles that miss, even a lone expert's"},
)
