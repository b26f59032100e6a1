"""A band of quantiles round any point forecast, learnt from that forecast's own errors.

Level k is at  point + shift + scale × (START × its normal quantile + stretches[k]),  within the edges.
The scale is a learnt mix of five guesses at the size of the coming error. The shift is the part of the recent
error that tends to persist. The stretches track what was published, which is what keeps the coverage.
No constant is in the data's units, and a rate is the share that the newest round gets in a running mean.
"""

import math

from streamlearn.compiled import OUTPUTS, Fields, Floats, add_up, array, compiled, group, highest, scalar
from streamlearn.compiled.lanes import where, wide
from streamlearn.rules import edges
from streamlearn.rules.edges import Edges
from streamlearn.rules.levels import Levels

TINY = 1e-200  # below this a scale is 0: its inverse would overflow
ENOUGH = 5.0  # outcomes before anything is published
START = 1.15  # 1.25 would suit normal errors; real ones are more peaked
GUESSES = 5
SLOW, MEDIUM, FAST = 0.003, 0.03, 0.5  # rates
RATIO_CAP = 30.0  # a clue that has long been near 0 widens its guess at most so many times
ADVICE_CAP = 20.0  # in usual errors: one wild expert must not be the spread
ERROR_CAP = 10.0  # in expected errors: one wild outcome must not be the scale
TRUST_RATE, TRUST_SHARE = 0.07, 0.001  # by the share, no guess is ever written off
CARRY_RATE, CARRY_PRIOR = 0.005, 10.0  # the prior is rounds' worth of belief that errors do not persist
FIRST_STEP, LAST_STEP, STEP_ROUNDS = 0.012, 0.001, 2000.0  # of the stretches; halved after so many rounds
PAYBACK_ROUNDS = 50.0  # keeps the first misses from counting as a large debt
STALE_RATIO, STALE_ROUNDS = 1e-3, 20.0
UNSURE, SURE = 1.0, 2.0  # whether outcomes have stayed on the floor when all the advice was there


class Notes(Fields):
    """One round's band, and what it went by."""

    point: float = scalar()
    published: float = scalar()
    scale: float = scalar()
    shift: float = scalar()
    bias: float = scalar()
    spread: float = scalar()
    move: float = scalar()
    quiet: float = scalar()  # 0, UNSURE or SURE
    guesses: Floats = array(GUESSES)
    quantiles: Floats = array(OUTPUTS)


class Band(Fields):
    seen: float = scalar()
    last_outcome: float = scalar()
    # Running means, and the rounds that they cover:
    age: float = scalar()
    stale_rounds: float = scalar()
    slow_error: float = scalar()
    medium_error: float = scalar()
    bias: float = scalar()
    usual_spread: float = scalar()
    usual_size: float = scalar()
    usual_move: float = scalar()
    # A regression of the error on the bias that was known then:
    carry_products: float = scalar()
    carry_squares: float = scalar()
    quiet_rounds: float = scalar()
    quiet_broken: float = scalar()
    edges: Edges = group(Edges)
    trust: Floats = array(GUESSES)  # each guess's weight, less an equal share
    stretches: Floats = array(OUTPUTS)
    debts: Floats = array(OUTPUTS)  # the outcomes that each level is short of


@compiled
def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@compiled
def follow(mean: float, value: float, rate: float) -> float:
    return (1.0 - rate) * mean + rate * value  # this form forgets 1e30 exactly at a rate of 1


@compiled
def survey(band: Band, point: float, advice: Floats, awake: Floats) -> tuple[float, float]:
    """The experts' mean distance from their mean, and the highest advice."""
    cap = ADVICE_CAP * max(band.slow_error, band.medium_error) if band.slow_error > 0 else math.inf
    values, speaks = wide(advice), wide(awake)
    count, total, top, spread = 0.0, 0.0, -math.inf, 0.0
    for i in range(len(values)):
        count += speaks[i]
        total += speaks[i] * clip(values[i] - point, -cap, cap)
        top = max(top, where(speaks[i] > 0.0, values[i], -math.inf))
    mean = add_up(total) / add_up(count)
    for i in range(len(values)):
        spread += speaks[i] * abs(clip(values[i] - point, -cap, cap) - mean)
    return add_up(spread) / add_up(count), highest(top)


@compiled
def relative(clue: float, usual: float) -> float:
    """How many times its usual size a clue is; 1 for a clue that has never said anything."""
    return clue / (usual + clue * (1.0 / RATIO_CAP)) if usual > 0 else 1.0


@compiled
def guess_scale(band: Band, notes: Notes) -> float:
    guesses, scale = notes.guesses, 0.0
    guesses[0] = band.slow_error
    guesses[1] = band.slow_error * relative(notes.spread, band.usual_spread)
    guesses[2] = band.medium_error * relative(abs(notes.point), band.usual_size)
    guesses[3] = band.slow_error * relative(notes.move, band.usual_move)
    guesses[4] = notes.spread if band.usual_spread > 0 else band.medium_error
    for j in range(GUESSES):
        scale += (band.trust[j] + 1.0 / GUESSES) * guesses[j]
    return scale


@compiled
def predict(band: Band, levels: Levels, point: float, spread: float, top: float, notes: Notes) -> None:
    """Fill the notes. `spread` is the experts' disagreement, and `top` the highest of their advice."""
    notes.point, notes.spread, notes.bias, notes.quiet = point, spread, band.bias, 0.0
    notes.move = abs(point - band.last_outcome) if band.seen > 0 else 0.0
    notes.published = 1.0 if band.seen >= ENOUGH else 0.0
    notes.scale = scale = guess_scale(band, notes)
    # Squared, so that errors must clearly persist before the band leaves the point.
    carry = clip(band.carry_products / (band.carry_squares + CARRY_PRIOR), 0.0, 1.0)
    notes.shift = shift = carry * carry * band.bias
    low, high = edges.limits(band.edges, point, band.slow_error)
    floor, quantiles = band.edges.floor, notes.quantiles
    if top <= low == floor.value and floor.support >= edges.ENOUGH:  # as for solar power at night
        sure = band.quiet_broken < (1.0 - levels.level[len(quantiles) - 1]) * band.quiet_rounds
        notes.quiet, high = (SURE, low) if sure else (UNSURE, high)
    for k in range(len(quantiles)):
        value = point + shift + scale * (START * levels.normal[k] + band.stretches[k])
        quantiles[k] = low = clip(value, low, high)  # each level is the next one's floor, so none cross


@compiled
def learn_trust(band: Band, notes: Notes, size: float) -> None:
    """Exponentiated gradient on the Laplace likelihood: after a surprise, the larger guesses gain."""
    trust, inverse, total = band.trust, 1.0 / notes.scale, 0.0
    push = TRUST_RATE * (size * inverse - 1.0)
    for j in range(GUESSES):
        change = clip(push * (notes.guesses[j] * inverse - 1.0), -0.5, 0.5)
        trust[j] = (trust[j] + 1.0 / GUESSES) * (1.0 + change)
        total += trust[j]
    keep = (1.0 - TRUST_SHARE) / total
    for j in range(GUESSES):
        trust[j] = trust[j] * keep - (1.0 - TRUST_SHARE) / GUESSES


@compiled
def learn_carry(band: Band, notes: Notes, error: float) -> None:
    unit = 1.0 / max(notes.scale, max(abs(notes.bias), abs(error)) * (1.0 / 3.0))  # no round counts much
    known = notes.bias * unit
    band.carry_products += known * (error * unit) - CARRY_RATE * band.carry_products
    band.carry_squares += known * known - CARRY_RATE * band.carry_squares


@compiled
def learn_stretches(band: Band, levels: Levels, quantiles: Floats, outcome: float) -> None:
    """Small steps, as late outcomes make large ones swing; the debt restores the coverage lost meanwhile."""
    step = LAST_STEP + FIRST_STEP * STEP_ROUNDS / (band.seen + STEP_ROUNDS)
    payback = 1.0 / (band.seen + PAYBACK_ROUNDS)
    on_ceiling = outcome == band.edges.ceiling.value  # that is inside a band which reaches the ceiling
    for k in range(len(quantiles)):
        miss = levels.level[k] - ((outcome < quantiles[k]) | (on_ceiling & (outcome == quantiles[k])))
        band.debts[k] += miss
        band.stretches[k] += step * levels.gain[k] * (miss + payback * band.debts[k])


@compiled
def learn_means(band: Band, notes: Notes, error: float, size: float) -> None:
    # The first errors cannot be capped. If one was wild, or the units have changed, start afresh.
    stale = (size < STALE_RATIO * band.slow_error) & (band.last_outcome != band.edges.floor.value)
    band.stale_rounds = band.stale_rounds + 1.0 if stale else 0.0
    band.age = 1.0 if band.stale_rounds >= STALE_ROUNDS else band.age + 1.0
    even = 1.0 / band.age  # plain means at first
    slow, medium = max(SLOW, even), max(MEDIUM, even)
    band.slow_error = follow(band.slow_error, size, slow)
    band.medium_error = follow(band.medium_error, size, medium)
    band.bias = follow(band.bias, error, max(FAST, even))
    cap = ADVICE_CAP * max(band.slow_error, band.medium_error)
    band.usual_spread = follow(band.usual_spread, min(notes.spread, cap), slow)
    band.usual_move = follow(band.usual_move, min(notes.move, 5.0 * cap), slow)
    band.usual_size = follow(band.usual_size, abs(notes.point), medium)


@compiled
def update(band: Band, levels: Levels, notes: Notes, outcome: float) -> None:
    """Learn from the band as it was predicted, however long ago."""
    edges.watch(band.edges, outcome)
    band.last_outcome = outcome
    if notes.quiet > 0:
        band.quiet_rounds += 1.0 - SLOW * band.quiet_rounds
        band.quiet_broken += (outcome > band.edges.floor.value) - SLOW * band.quiet_broken
        if notes.quiet == SURE:
            return  # or sure hits by night would pay for misses by day
    band.seen += 1.0
    error = outcome - notes.point
    size = abs(error - notes.shift)
    if notes.scale > TINY:
        learn_trust(band, notes, size)
        learn_carry(band, notes, error)
        if notes.published:
            learn_stretches(band, levels, notes.quantiles, outcome)
            if band.slow_error > TINY:
                cap = ERROR_CAP * max(notes.scale, max(band.slow_error, band.medium_error))
                size, error = min(size, cap), clip(error, notes.shift - cap, notes.shift + cap)
    learn_means(band, notes, error, size)
