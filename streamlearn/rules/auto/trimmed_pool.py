"""Pools quantiles level by level: the weighted mean of half the weight, with wild advice fenced in."""

import math
from typing import Any

import numpy as np

from streamlearn.compiled import EXPERTS, OUTPUTS, Fields, Floats, array, compiled, group, where, wide
from streamlearn.compiled.lanes import LANES
from streamlearn.rules.band import clip

TRIM = 0.25  # of the weight, on each side of the median
FENCE = 3.0
FENCE_SHARE = 0.4  # under a half, so that of two equal experts the tamer sets the fence
ROUNDING = 1e-9  # keeps equal weights from hanging on their last bits


class Row(Fields):
    """Its `cells` have room for each level and one more, in whole lanes."""

    levels: Floats = array(OUTPUTS)
    spare: Floats = array(LANES)


class Rows(Fields):
    """The same for each expert."""

    levels: Floats = array(OUTPUTS, EXPERTS)
    spare: Floats = array(LANES, EXPERTS)


class Scratch(Fields):
    values: Rows = group(Rows)
    shares: Rows = group(Rows)
    pooled: Row = group(Row)


@compiled
def lay_rows(round: Any, values: Floats, shares: Floats, width: int, last_outcome: float) -> int:
    """A row for each awake expert, which ends with how far it reaches from the last outcome. Counts them."""
    levels, count = len(round.advice), 0
    for i in range(len(round.awake)):
        if round.awake[i]:
            row, share = values[count * width :], wide(shares[count * width :])
            for k in range(levels):
                row[k] = round.advice[k, i]
            row[levels] = max(abs(row[0] - last_outcome), abs(row[levels - 1] - last_outcome))
            for j in range(width // LANES):
                share[j] = 0.0 * wide(row)[j] + round.weights[i]  # in every lane
            count += 1
    return count


@compiled
def sort_columns(values: Floats, shares: Floats, count: int, width: int) -> None:
    """Sort every column at once, and `shares` along: Batcher's merge exchange (Knuth 5.2.2 M).

    It has no branch on the data, so four levels go in a lane, and takes n log² n steps whatever the advice.
    """
    top = 1
    while 2 * top < count:
        top *= 2
    p = top
    while p > 0:
        q, r, d = top, 0, p
        while True:
            for first in range(r, count - d, 2 * p):
                a, b = np.uint64(first * width), np.uint64((first + d) * width)
                for j in range(np.uint64(min(p, count - d - first) * width)):
                    x, y, u, v = values[a + j], values[b + j], shares[a + j], shares[b + j]
                    values[a + j], values[b + j] = min(x, y), max(x, y)
                    shares[a + j], shares[b + j] = where(y < x, v, u), where(y < x, u, v)
            if q == p:
                break
            d, q, r = q - p, q // 2, p
        p //= 2


@compiled
def pool(round: Any, scratch: Scratch, tilt: float, last_outcome: float, usual_error: float) -> None:
    """Fill the first cells of `scratch.pooled`, one for each level. The round's weights must sum to 1."""
    values, shares, pooled = scratch.values.cells, scratch.shares.cells, scratch.pooled.cells
    levels, lanes = len(round.advice), len(wide(pooled))
    width = lanes * LANES
    count = lay_rows(round, values, shares, width, last_outcome)
    sort_columns(wide(values), wide(shares), count, lanes)

    # Trimming fails when a wild expert holds much weight, as one of three does. So the tamest set a fence.
    at, tame = levels, shares[levels]
    while tame < FENCE_SHARE - ROUNDING:
        at += width
        tame += shares[at]
    reach = FENCE * (values[at] + usual_error)

    # The middle half of the weight at the median, a higher half at higher levels. Averaging quantiles ignores
    # that the experts disagree, and is too narrow; the tilt widens by just that.
    for k in range(levels):
        pooled[k] = TRIM * (1.0 + tilt * (2.0 * round.levels.level[k] - 1.0))
    for j in range(lanes):
        start = wide(pooled)[j]
        stop, passed, total, mass = start + (1.0 - 2.0 * TRIM), 0.0, 0.0, 0.0
        least, most = math.inf, -math.inf
        for i in range(count):
            value = clip(wide(values)[i * lanes + j], last_outcome - reach, last_outcome + reach)
            share = wide(shares)[i * lanes + j]
            part = min(passed + share, stop) - max(passed, start)
            passed += share
            inside = part > ROUNDING
            total += where(inside, part * value, 0.0)
            mass += where(inside, part, 0.0)
            least, most = where(inside, min(least, value), least), where(inside, value, most)
        wide(pooled)[j] = clip(total / mass, least, most)  # so equal advice comes out exactly
