"""Predict a member's next error from its past errors.

The correction is a ridge regression on two signs: the latest known error, and a running mean of the errors.
Each round is fitted to the signs as they stood when it was published, so the regression finds out by itself
how much of an error survives the wait for outcomes. Under the pinball loss, an offset then moves the result
from the centre of the errors to the quantile.
"""

import math

from streamlearn.rules.auto import ceiling
from streamlearn.rules.jit import compiled
from streamlearn.rules.rule import Floats

LEVEL_MEMORY, VARIANCE_MEMORY, FIT_MEMORY = 0.9, 0.95, 0.9999
PRIOR_ROUNDS = 20.0  # the fit starts as if this many rounds had shown no pattern
LEAST_STEP = 0.01  # of the offset, so that it can follow a change

LATEST, LEVEL, VARIANCE, OFFSET, OFFSET_ROUNDS = range(ceiling.CELLS, ceiling.CELLS + 5)
# The regression's sums of products.
LATEST_LATEST, LATEST_LEVEL, LEVEL_LEVEL, LATEST_ERROR, LEVEL_ERROR = range(
    OFFSET_ROUNDS + 1, OFFSET_ROUNDS + 6
)
CELLS = LEVEL_ERROR + 1


@compiled
def expected_error(cells: Floats, latest: float, level: float) -> float:
    """What to add to the member's forecast."""
    if not cells[ceiling.CONFIRMED]:  # the only error so far may be a wild one
        return 0.0
    a, b, c = cells[LATEST_LATEST] + PRIOR_ROUNDS, cells[LATEST_LEVEL], cells[LEVEL_LEVEL] + PRIOR_ROUNDS
    of_latest = c * cells[LATEST_ERROR] - b * cells[LEVEL_ERROR]
    of_level = a * cells[LEVEL_ERROR] - b * cells[LATEST_ERROR]
    centre = float(of_latest * latest + of_level * level) / float(a * c - b * b)
    return centre + float(cells[OFFSET]) * math.sqrt(cells[VARIANCE]) if cells[OFFSET] else centre


@compiled
def learn(cells: Floats, latest: float, level: float, error: float) -> None:
    """`error` is the outcome minus the member's forecast; `latest` and `level` were the signs for it."""
    now, past = ceiling.admit(cells, abs(error))
    error *= now
    cells[VARIANCE] = VARIANCE_MEMORY * past * past * cells[VARIANCE] + (1 - VARIANCE_MEMORY) * error * error
    cells[LEVEL] = LEVEL_MEMORY * past * cells[LEVEL] + (1 - LEVEL_MEMORY) * error
    cells[LATEST] = error
    # Rounds are weighted to count alike in calm and in storm. The signs' own size bounds their leverage.
    weight = 1.0 / max(cells[VARIANCE] + (1 - VARIANCE_MEMORY) * (latest * latest + level * level), 1e-300)
    cells[LATEST_LATEST] = FIT_MEMORY * cells[LATEST_LATEST] + weight * (latest * latest)
    cells[LATEST_LEVEL] = FIT_MEMORY * cells[LATEST_LEVEL] + weight * (latest * level)
    cells[LEVEL_LEVEL] = FIT_MEMORY * cells[LEVEL_LEVEL] + weight * (level * level)
    cells[LATEST_ERROR] = FIT_MEMORY * cells[LATEST_ERROR] + weight * (latest * error)
    cells[LEVEL_ERROR] = FIT_MEMORY * cells[LEVEL_ERROR] + weight * (level * error)


@compiled
def seek_quantile(cells: Floats, latest: float, level: float, error: float, quantile: float) -> None:
    """One step of gradient descent on the pinball loss. The offset is in standard deviations of the error."""
    if cells[VARIANCE] == 0:
        return
    cells[OFFSET_ROUNDS] += 1.0
    step = max(1.0 / math.sqrt(cells[OFFSET_ROUNDS]), LEAST_STEP)
    cells[OFFSET] += step * (quantile - (error < expected_error(cells, latest, level)))
