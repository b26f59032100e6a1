"""Predict a member's next error from its past errors.

The correction is a ridge regression on two signs: the latest known error, and a running mean of the errors.
Each round is fitted to the signs as they stood when it was published, so the regression finds out by itself
how much of an error survives the wait for outcomes. Under the pinball loss, an offset then moves the result
from the centre of the errors to the quantile.
"""

import math

from streamlearn.compiled import compiled, scalar
from streamlearn.rules.auto.ceiling import Ceiling, admit

LEVEL_MEMORY, VARIANCE_MEMORY, FIT_MEMORY = 0.9, 0.95, 0.9999
PRIOR_ROUNDS = 20.0  # the fit starts as if this many rounds had shown no pattern
LEAST_STEP = 0.01  # of the offset, so that it can follow a change


class Correction(Ceiling):
    latest: float = scalar()
    level: float = scalar()
    variance: float = scalar()
    offset: float = scalar()
    offset_rounds: float = scalar()
    # The regression's sums of products:
    latest_latest: float = scalar()
    latest_level: float = scalar()
    level_level: float = scalar()
    latest_error: float = scalar()
    level_error: float = scalar()


@compiled
def expected_error(fit: Correction, latest: float, level: float) -> float:
    """What to add to the member's forecast."""
    if not fit.confirmed:  # the only error so far may be a wild one
        return 0.0
    a, b, c = fit.latest_latest + PRIOR_ROUNDS, fit.latest_level, fit.level_level + PRIOR_ROUNDS
    of_latest = c * fit.latest_error - b * fit.level_error
    of_level = a * fit.level_error - b * fit.latest_error
    centre = float(of_latest * latest + of_level * level) / float(a * c - b * b)
    return centre + float(fit.offset) * math.sqrt(fit.variance) if fit.offset else centre


@compiled
def learn(fit: Correction, latest: float, level: float, error: float) -> None:
    """`error` is the outcome minus the member's forecast; `latest` and `level` were the signs for it."""
    now, past = admit(fit, abs(error))
    error *= now
    fit.variance = VARIANCE_MEMORY * past * past * fit.variance + (1 - VARIANCE_MEMORY) * error * error
    fit.level = LEVEL_MEMORY * past * fit.level + (1 - LEVEL_MEMORY) * error
    fit.latest = error
    # Rounds are weighted to count alike in calm and in storm. The signs' own size bounds their leverage.
    weight = 1.0 / max(fit.variance + (1 - VARIANCE_MEMORY) * (latest * latest + level * level), 1e-300)
    fit.latest_latest = FIT_MEMORY * fit.latest_latest + weight * (latest * latest)
    fit.latest_level = FIT_MEMORY * fit.latest_level + weight * (latest * level)
    fit.level_level = FIT_MEMORY * fit.level_level + weight * (level * level)
    fit.latest_error = FIT_MEMORY * fit.latest_error + weight * (latest * error)
    fit.level_error = FIT_MEMORY * fit.level_error + weight * (level * error)


@compiled
def seek_quantile(fit: Correction, latest: float, level: float, error: float, quantile: float) -> None:
    """One step of gradient descent on the pinball loss. The offset is in standard deviations of the error."""
    if fit.variance == 0:
        return
    fit.offset_rounds += 1.0
    step = max(1.0 / math.sqrt(fit.offset_rounds), LEAST_STEP)
    fit.offset += step * (quantile - (error < expected_error(fit, latest, level)))
